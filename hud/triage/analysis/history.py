"""One test's runs in a span of time; or, for a failure outside any test, the runs of the lanes that had it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from hud.ci.analysis.branch_history import BranchHistory
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import FailureFacts, JobFacts, TimeSpan
from hud.triage.analysis.infrastructure import has_known_cause
from hud.triage.analysis.presumed_passes import PresumedPasses
from hud.triage.analysis.stats import fisher_p_value, wilson_interval
from hud.triage.analysis.streaks import (
    Breakage,
    TrunkResult,
    find_streaks,
    merge_breakages,
    passing_trunk_results,
    trunk_result,
)
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause

Track = tuple[int, str | None]
MAX_BLIP_SIZE = 2
ALL_TIME = TimeSpan(datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))


@dataclass(frozen=True)
class HostSpecificFailure:
    host: str
    failing: Sequence[JobFacts]
    runs: int
    other_failures: int
    other_runs: int


class FailureHistory:
    def __init__(
        self,
        sightings: Iterable[FailureFacts],
        passes: Iterable[JobFacts],
        lines: Mapping[str, BranchHistory],
        presumed: Mapping[int, PresumedPasses] | None = None,
        span: TimeSpan = ALL_TIME,
    ) -> None:
        """`passes` are those that reports show. `span` picks among the `presumed` ones, which are by lane."""
        self.lines = lines
        self._presumed = presumed or {}
        self._span = span
        self.all_sightings = sorted(sightings, key=lambda item: (item.job.at, item.job.id, item.digest))
        self._passes = passes
        self._tracks: dict[str, dict[Track, list[TrunkResult]]] = {}
        self._breakages: dict[tuple[str, str], list[tuple[Breakage, Cause]]] = {}

    @cached_property
    def _candidates(self) -> list[FailureFacts]:
        return [item for item in self.all_sightings if item.job.is_evidence and not has_known_cause(item)]

    @cached_property
    def sightings(self) -> list[FailureFacts]:
        """Those that say something about the code."""
        confined = {(job.id, digest) for digest, found in self.host_specific.items() for job in found.failing}
        return [item for item in self._candidates if not item.fault and (item.job.id, item.digest) not in confined]

    @cached_property
    def passes(self) -> list[JobFacts]:
        """A test that passed on a retry has passed."""
        sighted = [item.job for item in self.all_sightings]
        failing = group_by((item.job for item in self._candidates), lambda job: job.lane)
        lanes = sorted(self.unreported_lanes & self._presumed.keys())
        presumed = (job for lane in lanes for job in self._presumed[lane].covering(self._span, sighted, failing[lane]))
        recovered = [item.job for item in self._candidates if item.recovered]
        return [*self._clean_runs, *recovered, *presumed]

    @cached_property
    def _clean_runs(self) -> list[JobFacts]:
        """Trunk's, and those of the changes that showed the failure."""
        jobs = [item.job for item in self.all_sightings]
        seen = {job.id for job in jobs}
        pulls = {job.pull or 0 for job in jobs}
        commits = {job.sha for job in jobs}
        return [
            job
            for job in self._passes
            if job.id not in seen and job.is_evidence and (job.on_trunk or job.pull in pulls or job.sha in commits)
        ]

    @cached_property
    def unreported_lanes(self) -> set[int]:
        """Those in which a passing job must stand for a pass. Elsewhere a job without a report is missing evidence."""
        reported = {job.lane for job in self._clean_runs if job.passed}
        return {item.job.lane for item in self._candidates} - reported

    @cached_property
    def trunk_runs(self) -> list[JobFacts]:
        """Passed or not."""
        return [job for job in {*self.passes, *(item.job for item in self.sightings)} if job.on_trunk]

    @cached_property
    def _passes_by_sha(self) -> dict[str, list[JobFacts]]:
        """On the commits that were seen to fail."""
        commits = {item.job.sha for item in self.all_sightings}
        return group_by([job for job in self.passes if job.sha in commits], lambda job: job.sha)

    def pass_on_same_code(self, job: JobFacts) -> JobFacts | None:
        repeats = (other for other in self._passes_by_sha.get(job.sha, ()) if other.repeats(job))
        return min(repeats, key=lambda other: other.id, default=None)

    @cached_property
    def host_specific(self) -> dict[str, HostSpecificFailure]:
        """By digest, the host on which trunk's runs of a test fail while those on other hosts pass."""
        failures = [item for item in self._candidates if item.test and item.job.on_trunk and not item.generic]
        found = {}
        for digest, alike in group_by(failures, lambda item: item.digest).items():
            by_host = group_by((item.job for item in alike), lambda job: job.machine or "")
            host, failing = max(by_host.items(), key=lambda pair: (len(pair[1]), pair[0]))
            commits = {job.sha for job in failing}
            if not host or len(failing) < THRESHOLDS.host_failures or len(commits) < THRESHOLDS.host_changes:
                continue
            lanes = {job.lane for job in failing}
            every = {job.id: job for job in (*self.passes, *(item.job for item in alike))}
            runs = [job for job in every.values() if job.on_trunk and job.lane in lanes]
            failed = {item.job.id for item in alike}
            others = [job for job in runs if job.machine != host]
            # A regression's few runs can all land on one host; then no other host passes among them.
            if not any(failing[0].at < job.at < failing[-1].at and job.id not in failed for job in others):
                continue
            counts = len(runs) - len(others), sum(job.id in failed for job in others), len(others)
            if fisher_p_value(len(failing), *counts) * len({job.machine for job in runs}) < THRESHOLDS.confined_chance:
                found[digest] = HostSpecificFailure(host, failing, *counts)
        return found

    def line(self, branch: str) -> BranchHistory:
        return self.lines.get(branch) or BranchHistory(branch)

    def tracks(self, branch: str) -> dict[Track, list[TrunkResult]]:
        """The results on a branch's commits, in order."""
        if branch not in self._tracks:
            line = self.line(branch)
            failed = {(item.job, item.digest) for item in self.sightings if not item.recovered}
            points = [
                trunk_result(job, line, digest) for job, digest in failed if job.sha in line.positions and job.on_trunk
            ]
            points += passing_trunk_results(set(self.passes), line)
            tracks = self._tracks[branch] = {}
            for point in sorted(points):
                tracks.setdefault((point.job.lane, point.job.gpu), []).append(point)
        return self._tracks[branch]

    def proven_flakes(self, digest: str) -> list[FailureFacts]:
        """Those that failed and passed on the same code."""
        return [
            item
            for item in self.sightings
            if item.digest == digest
            and not item.job.from_fork
            and (item.recovered or (not item.job.on_trunk and self.pass_on_same_code(item.job)))
        ]

    def breakages(self, branch: str, digest: str) -> list[tuple[Breakage, Cause]]:
        """Every stretch in which the branch had this error, as a regression, a flake or a lone failure."""
        if (branch, digest) not in self._breakages:
            streaks = (streak for points in self.tracks(branch).values() for streak in find_streaks(points, digest))
            found = merge_breakages(Breakage([streak]) for streak in streaks)
            self._breakages[branch, digest] = self._classified(found, branch, digest) if found else []
        return self._breakages[branch, digest]

    def _classified(self, breakages: Sequence[Breakage], branch: str, digest: str) -> list[tuple[Breakage, Cause]]:
        line = self.line(branch)
        proven = self.proven_flakes(digest)
        reverted = [item for item in breakages if item.revert(line)]
        blips = [item for item in breakages if is_blip(item) and item not in reverted]
        on_trunk = [item.job for item in proven if item.job.on_trunk]
        tracks = {job.track for job in on_trunk} | {s.failing[0].job.track for b in breakages for s in b.streaks}
        runs = sum(len(self.tracks(branch).get(track, ())) for track in tracks)
        failures = len(on_trunk) + sum(item.size for item in breakages)

        def cause(item: Breakage) -> Cause:
            if _passed_on_its_commit(item):
                return Cause.FLAKE
            background = len({flake.job.change for flake in proven}) + len(blips) - (item in blips)
            if item in reverted and background < THRESHOLDS.flakes:
                return Cause.REGRESSION
            if not background:
                return Cause.LONE if item.size == 1 and item.ended else Cause.REGRESSION
            rate = wilson_interval(failures - item.size, max(runs, failures) - item.size)[1]
            too_long = item.size >= THRESHOLDS.broken_commits and rate**item.size < THRESHOLDS.streak_chance
            return Cause.REGRESSION if too_long else Cause.FLAKE

        return [(item, cause(item)) for item in breakages]


def is_blip(breakage: Breakage) -> bool:
    return _passed_on_its_commit(breakage) or (
        breakage.size <= MAX_BLIP_SIZE and breakage.ended and bool(breakage.good)
    )


def _passed_on_its_commit(breakage: Breakage) -> bool:
    return all(
        streak.fixed
        and streak.commits == 1
        and streak.failing[0].position in (streak.fixed.position, streak.good and streak.good.position)
        for streak in breakage.streaks
    )
