"""Keeps one comparison a day for each pair of GPU families that ran the same commit."""

from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime, time, timedelta
from itertools import permutations

from django.db import transaction

from hud.ci.models import Commit, Job
from hud.ci.queries.distinct import distinct_values
from hud.ci.queries.results import pruned_until
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.core.queries.batching import batches
from hud.core.services.rollups import mark_inputs_stale, stale_inputs
from hud.parity.models import ParityComparison
from hud.parity.queries.building import ComparisonBuilder
from hud.parity.queries.lane_runs import FamilyRuns, commits_between, on_default_branch, trunk_runs
from hud.parity.queries.stored_results import CommitPair
from hud.parity.services.daily_baseline import choose_daily_baseline
from hud.parity.services.linked_issues import update_linked_issues

DAY = timedelta(days=1)


def mark_days_stale(repository: Repository, job_ids: Collection[int]) -> None:
    """Queue a refresh of the days whose commits these jobs tested on a GPU."""
    if not repository.baseline_jobs and len(distinct_values(repository, "gpu")) < 2:
        return
    days: set[int] = set()
    for batch in batches(job_ids):
        jobs = Job.objects.filter(on_default_branch(repository), id__in=batch, gpu__gt="", lane__mode="")
        commits = Commit.objects.filter(repository=repository, sha__in=jobs.values("sha"))
        days.update(at.toordinal() for at in commits.values_list("committed_at", flat=True))
    mark_inputs_stale(repository, WorkKind.PARITY, {"": days})


def refresh_comparisons(work: Work) -> None:
    """Refresh the stale days and the later ones, oldest first, since a comparison builds on those before it."""
    repository = work.repository
    with stale_inputs(work) as ordinals:
        stale = set(map(date.fromordinal, ordinals))
        if not stale:
            return
        later = ParityComparison.objects.filter(repository=repository, day__gt=min(stale))
        first_day = pruned_until(repository).date() + DAY
        if repository.baseline_jobs:
            for day in sorted(stale | {day - DAY for day in stale}):
                if day >= first_day:
                    choose_daily_baseline(repository, datetime.combine(day, time(), UTC))
        for day in sorted(stale.union(later.values_list("day", flat=True))):
            if day >= first_day:
                refresh_day(repository, day)
        update_linked_issues(repository)


def refresh_day(repository: Repository, day: date) -> None:
    """Store each pair's comparison on the day's most complete commit, unless it is stored as it is."""
    start = datetime.combine(day, time(), UTC)
    stored = ParityComparison.objects.filter(repository=repository, day=day)
    digests = {(gpu, baseline): digest for gpu, baseline, digest in stored.values_list("gpu", "baseline", "digest")}
    best = _best_pairs(repository, trunk_runs(repository, commits_between(repository, start, start + DAY)))
    for (gpu, baseline), pair in best.items():
        builder = ComparisonBuilder(pair, day)
        if builder.digest != digests.get((gpu, baseline)):
            comparison = builder.build()
            with transaction.atomic():
                stored.filter(gpu=gpu, baseline=baseline).delete()
                comparison.save()
    for gpu, baseline in digests.keys() - best.keys():
        stored.filter(gpu=gpu, baseline=baseline).delete()


def _best_pairs(repository: Repository, commits: Sequence[dict[str, FamilyRuns]]) -> dict[tuple[str, str], CommitPair]:
    """Choose, for each candidate and baseline, the last of the commits with the most lanes to compare."""
    best: dict[tuple[str, str], CommitPair] = {}
    for families in commits:
        for gpu, baseline in permutations(families, 2):
            pair = CommitPair(repository, families[baseline], families[gpu])
            other = best.get((gpu, baseline))
            if pair.configs and (not other or len(pair.compared_runs) >= len(other.compared_runs)):
                best[gpu, baseline] = pair
    return best
