"""Chooses the one commit a day whose baseline jobs are read, although they are outside the repository's scope."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from hud.ci.models import Run
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.services import queue
from hud.parity.queries.lane_runs import FamilyRuns, commits_between, on_default_branch, trunk_runs
from hud.sync.services.runs import job_list_work

DAY = timedelta(days=1)
MAX_WAIT = timedelta(hours=6)
"""How long after a day's end its last commits may still be running."""


def choose_daily_baseline(repository: Repository, day: datetime) -> None:
    """Mark the baseline runs of the day's commit on which the most lanes in focus ended, and list their jobs again.

    While the day lasts, it waits for a commit with every lane that ran on that day or the one before.
    """
    shas = commits_between(repository, day, day + DAY)
    runs = Run.objects.filter(on_default_branch(repository), repository=repository, sha__in=shas, id__gt=0)
    if runs.filter(is_baseline=True).exists():
        return
    ended = runs.finished().filter(conclusion__in=("success", "failure"), deleted=False).order_by("id")
    by_commit = group_by((run for run in ended if repository.scope.has_baseline_in(run.workflow)), lambda run: run.sha)
    in_focus = Q(gpu__in=repository.focus) if repository.focus else Q()
    lanes = {
        next(iter(families.values())).sha: {lane for family in families.values() for lane in _ended_lanes(family)}
        for families in trunk_runs(repository, [*commits_between(repository, day - DAY, day), *shas], in_focus)
    }

    def rank(sha: str) -> tuple[int, bool]:
        return len(lanes[sha]), all(run.conclusion == "success" for run in by_commit[sha])

    best = max((sha for sha in reversed(shas) if sha in by_commit and lanes.get(sha)), key=rank, default=None)
    if not best or (timezone.now() < day + DAY + MAX_WAIT and lanes[best] != set().union(*lanes.values())):
        return
    chosen = list({run.workflow_key: run for run in by_commit[best]}.values())
    with transaction.atomic():
        # An empty version makes the next listing count as the first, which asks for the run's artifacts.
        Run.objects.filter(id__in=[run.id for run in chosen]).update(is_baseline=True, listed_version="")
        queue.requeue(job_list_work(repository, run, in_focus=False) for run in chosen)


def _ended_lanes(family: FamilyRuns) -> set[int]:
    """Return the lanes whose shards all ran to their end. Their reports may still be waiting to be read."""
    return {
        run.lane.pk
        for run in family.runs
        if not run.missing_shard
        and all(
            not shard.problem or (shard.job.conclusion == "success" and not shard.has_results) for shard in run.shards
        )
    }
