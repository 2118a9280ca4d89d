"""Finds the commit at which each gap began, by walking back through the candidate's complete runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta

from django.db.models import Q

from hud.core.analysis.grouping import group_by
from hud.parity.analysis.pairing import MergedResults, Status
from hud.parity.analysis.tally import Gap, GapKey
from hud.parity.models import ParityComparison
from hud.parity.queries.lane_runs import FamilyRuns, commits_between, trunk_runs
from hud.parity.queries.stored_results import CommitPair, StoredResults

MAX_HISTORY = timedelta(days=30)
Start = tuple[str, str]
"""A gap's `first_sha` and `previous_sha`."""


def with_starts(gaps: Sequence[Gap], pair: CommitPair, day: date, earlier: Sequence[ParityComparison]) -> list[Gap]:
    """Return the gaps with the commits at which they began. `earlier` has the pair's comparisons, newest first.

    A gap that the last comparison of its config had keeps its start, so only new ones are searched for.
    """
    starts: dict[GapKey, Start] = {}
    history = _History(pair, day)
    for config, of_config in group_by((gap for gap in gaps if gap.disagrees), lambda gap: gap.config).items():
        previous = next((item for item in earlier if config in item.config_counts and item.details), None)
        if previous:
            starts |= {
                gap.key: (gap.first_sha, gap.previous_sha)
                for gap in previous.gaps
                if gap.config == config and gap.disagrees
            }
        new = [gap for gap in of_config if gap.key not in starts]
        for candidate_config, group in group_by(new, lambda gap: gap.candidate_config).items():
            starts |= history.search(group, candidate_config, previous)
    return [
        gap._replace(first_sha=starts[gap.key][0], previous_sha=starts[gap.key][1]) if gap.disagrees else gap
        for gap in gaps
    ]


class _History:
    """The candidate's runs on the default branch before the compared commit."""

    def __init__(self, pair: CommitPair, day: date) -> None:
        self._pair = pair
        self._day = day

    def search(self, gaps: Sequence[Gap], config: str, previous: ParityComparison | None) -> dict[GapKey, Start]:
        """Find where each test last had another status, going back no further than the previous comparison."""
        pair = self._pair
        open_gaps = group_by(gaps, lambda gap: gap.file)
        current = StoredResults(pair.candidate_lanes[config])
        fingerprints = {file: current.fingerprint(file) for file in open_gaps}
        oldest: defaultdict[str, str] = defaultdict(lambda: pair.candidate.sha)
        starts: dict[GapKey, Start] = {}
        for family in self._earlier_runs(previous):
            lanes = family.complete.get(config, ())
            if len(lanes) < len(pair.candidate_lanes[config]):
                continue
            results = StoredResults(lanes)
            crashed = results.crashed_files
            known = [file for file in open_gaps if (config, file) not in crashed]
            changed = [file for file in known if results.fingerprint(file) != fingerprints[file]]
            for file, shards in results.read(changed):
                statuses = MergedResults(shards).statuses
                for gap in open_gaps[file]:
                    if gap.key not in starts and statuses.get(gap.name, Status.MISSED) != gap.status:
                        starts[gap.key] = (oldest[file], family.sha)
                fingerprints[file] = results.fingerprint(file)
            oldest.update(dict.fromkeys(known, family.sha))
            if len(starts) == len(gaps):
                break
        # If the previous comparison had no such gap and the candidate has not changed, the baseline has.
        return {
            gap.key: starts.get(gap.key) or ((pair.candidate.sha, previous.sha) if previous else (oldest[gap.file], ""))
            for gap in gaps
        }

    def _earlier_runs(self, previous: ParityComparison | None) -> Iterator[FamilyRuns]:
        """Yield the candidate's runs on each earlier commit, newest first."""
        candidate = self._pair.candidate
        repository = self._pair.repository
        end = datetime.combine(self._day + timedelta(days=1), time(), UTC)
        since = datetime.combine(previous.day, time(), UTC) if previous else end - MAX_HISTORY
        shas = commits_between(repository, since, end)
        if candidate.sha not in shas:
            return
        first = shas.index(previous.sha) if previous and previous.sha in shas else 0
        before = shas[first : shas.index(candidate.sha)]
        for families in trunk_runs(repository, before[::-1], Q(gpu=candidate.gpu)):
            yield families[candidate.gpu]
