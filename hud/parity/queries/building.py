"""Builds the comparison of two GPU families on a commit. Saving it is left to the services."""

from collections.abc import Sequence
from datetime import date, timedelta

from django.db.models import Q

from hud.ci.models import Commit
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.models.digests import digest_of
from hud.core.services.conventions import conventions
from hud.core.services.garbage_collection import fewer_collections
from hud.parity.analysis.tally import Categories, GapKey, pooled, tally_files
from hud.parity.models import ParityComparison
from hud.parity.queries.gap_starts import MAX_HISTORY, with_starts
from hud.parity.queries.lane_runs import FamilyRuns, family_runs
from hud.parity.queries.stored_results import CommitPair

WEEK = timedelta(days=7)


def commit_pair(repository: Repository, sha: str, gpu: str, baseline: str) -> CommitPair:
    """Return the runs of two GPU families on a commit of any branch or pull request."""
    families = family_runs(repository, Q(sha=sha, gpu__in=[gpu, baseline])).get(sha, {})
    baseline_runs, candidate_runs = (families.get(name) or FamilyRuns(sha, name) for name in (baseline, gpu))
    return CommitPair(repository, baseline_runs, candidate_runs)


def commit_day(repository: Repository, sha: str) -> date | None:
    """Return the UTC day of a stored commit."""
    at = Commit.objects.filter(repository=repository, sha=sha).values_list("committed_at", flat=True).first()
    return at.date() if at else None


class ComparisonBuilder:
    """Builds one comparison, from the commit's results and the pair's earlier comparisons."""

    def __init__(self, pair: CommitPair, day: date) -> None:
        self._pair = pair
        self._day = day
        self._names = {"repository": pair.repository, "gpu": pair.candidate.gpu, "baseline": pair.baseline.gpu}
        stored = ParityComparison.objects.filter(**self._names, day__lt=day, day__gte=day - MAX_HISTORY)
        self._earlier = list(stored.exclude(details__isnull=True).defer("details").order_by("-day"))

    @property
    def digest(self) -> str:
        """A hash of all that the comparison depends on."""
        pair = self._pair
        reports = [
            (shard.job.id, shard.job.report.counts, sorted(shard.crashed_files))
            for side in (pair.baseline, pair.candidate)
            for runs in side.complete.values()
            for run in runs
            for shard in run.shards
        ]
        rules = (conventions().parity, conventions().skip_categories)
        return digest_of(reports, pair.not_compared, rules, [item.digest for item in self._earlier[:1]])

    @fewer_collections()
    def build(self) -> ParityComparison:
        """Compare the results, and return an unsaved comparison."""
        pair = self._pair
        last_week = _last_week(self._earlier, self._day, pair.configs)
        old_gaps = {gap.key for gap in last_week.gaps if gap.disagrees} if last_week else set()
        by_file: dict[str, set[GapKey]] = {
            file: set(keys) for file, keys in group_by(old_gaps, lambda key: key[0]).items()
        }
        tally = tally_files(pair.files(), pair.configs, Categories(conventions().skip_categories), by_file)
        gaps = with_starts(tally.gaps, pair, self._day, self._earlier)
        comparison = ParityComparison(
            **self._names,
            day=self._day,
            sha=pair.candidate.sha,
            digest=self.digest,
            config_counts={config: vars(counts) for config, counts in tally.counts.items()},
            not_compared=pair.not_compared,
            left_out=tally.left_out,
            has_reasons=all(shard.job.report.has_skip_reasons for run in pair.compared_runs for shard in run.shards),
        )
        if last_week:
            shared = tally.counts.keys() & last_week.counts.keys()
            gaps = [
                gap._replace(is_new=True) if gap.disagrees and gap.config in shared and gap.key not in old_gaps else gap
                for gap in gaps
            ]
            now, then = (
                pooled(counts[key] for key in shared).agree_percent for counts in (tally.counts, last_week.counts)
            )
            comparison.earlier_day = last_week.day
            comparison.agree_change = None if now is None or then is None else round(now - then, 2)
            comparison.gained = len(tally.gained)
            comparison.lost = sum(gap.is_new for gap in gaps)
        comparison.details = {
            "gaps": list(map(list, gaps)),
            "gained": tally.gained,
            "file_sizes": list(tally.file_sizes.items()),
        }
        return comparison


def _last_week(earlier: Sequence[ParityComparison], day: date, configs: Sequence[str]) -> ParityComparison | None:
    """Choose among the comparisons that share the most configs: the newest that is a week old, or else the oldest."""
    shared = {item: len(item.config_counts.keys() & set(configs)) for item in earlier if item.day > day - 2 * WEEK}
    best = [item for item, count in shared.items() if count == max(shared.values()) > 0]
    return next((item for item in best if item.day <= day - WEEK), best[-1] if best else None)
