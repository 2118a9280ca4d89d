"""The runs of one test in a period; or, for a failure outside any test, the runs of the lanes that had it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from hud.ci.analysis.branch_history import BranchHistory
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import FailureFacts, JobFacts, TimeSpan
from hud.triage.analysis.infrastructure import cannot_flake, has_known_cause
from hud.triage.analysis.presumed_passes import PresumedPasses
from hud.triage.analysis.similar_errors import merge_changing_messages
from hud.triage.analysis.stats import fisher_p_value, streak_probability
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
    """An error that trunk has on one host, with the counts on that host and on the others."""

    host: str
    failing: Sequence[JobFacts]
    runs: int
    other_failures: int
    other_runs: int


class FailureHistory:
    """The failures and passes of one test, and the streaks and flakes that they show.

    `sightings` are failures, `lines` are branch histories by name, and a `digest` identifies one error.
    """

    def __init__(
        self,
        sightings: Iterable[FailureFacts],
        passes: Iterable[JobFacts],
        lines: Mapping[str, BranchHistory],
        presumed: Mapping[int, PresumedPasses] | None = None,
        span: TimeSpan = ALL_TIME,
    ) -> None:
        """Take the failures, and the `passes` that test reports show.

        `presumed` has, by lane, the passing jobs without a report. Only those within `span` are used.
        """
        self.lines = lines
        self._presumed = presumed or {}
        self.span = span
        self.all_sightings = sorted(sightings, key=lambda failure: (failure.job.at, failure.job.id, failure.digest))
        self._passes = passes
        self._tracks: dict[str, dict[Track, list[TrunkResult]]] = {}
        self._unclassified: dict[tuple[str, str], list[Breakage]] = {}
        self._breakages: dict[tuple[str, str], list[tuple[Breakage, Cause]]] = {}

    @cached_property
    def _candidates(self) -> list[FailureFacts]:
        """The failures of jobs that are evidence, without the plain infrastructure errors."""
        return [failure for failure in self.all_sightings if failure.job.is_evidence and not has_known_cause(failure)]

    @cached_property
    def sightings(self) -> list[FailureFacts]:
        """The failures that say something about the code: not those of the infrastructure or of one host."""
        host_failures = {
            (job.id, digest) for digest, specific in self.host_specific.items() for job in specific.failing
        }
        return [
            failure
            for failure in self._candidates
            if not failure.fault and (failure.job.id, failure.digest) not in host_failures
        ]

    @cached_property
    def typical_failures(self) -> list[FailureFacts]:
        """The failures that show in which ways the test fails when nobody has broken it.

        Pull requests bring errors of their own, so theirs count only where trunk runs too seldom to tell.
        """
        failures = [failure for failure in self.sightings if not (failure.generic or failure.edited)]
        if len(self.trunk_runs) < THRESHOLDS.clean_trunk_runs:
            return failures
        return [failure for failure in failures if failure.job.on_trunk or failure.recovered]

    @cached_property
    def _shared_digests(self) -> dict[str, str]:
        return merge_changing_messages(self.typical_failures)

    def error_of(self, digest: str) -> str:
        """Return the digest that stands for an error here. An exception whose message keeps changing has only one."""
        return self._shared_digests.get(digest, digest)

    @cached_property
    def _by_error(self) -> dict[str, list[FailureFacts]]:
        return group_by(self.sightings, lambda failure: self.error_of(failure.digest))

    def failures_with(self, digest: str) -> list[FailureFacts]:
        """Return the failures with an error that say something about the code, oldest first."""
        return self._by_error.get(self.error_of(digest), [])

    @cached_property
    def passes(self) -> list[JobFacts]:
        """The jobs in which the test passed: by their reports, on a retry, or by presumption."""
        failed_jobs = [failure.job for failure in self.all_sightings]
        failing = group_by((failure.job for failure in self._candidates), lambda job: job.lane)
        lanes = sorted(self.unreported_lanes & self._presumed.keys())
        presumed = (
            job for lane in lanes for job in self._presumed[lane].covering(self.span, failed_jobs, failing[lane])
        )
        recovered = [failure.job for failure in self._candidates if failure.recovered]
        return [*self._clean_runs, *recovered, *presumed]

    @cached_property
    def _clean_runs(self) -> list[JobFacts]:
        """The reported passes on trunk, and on the pull requests and commits that had the failure."""
        jobs = [failure.job for failure in self.all_sightings]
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
        """The lanes that never report a pass of this test, so that a passing job must stand for one.

        In other lanes, a job without a report is missing evidence.
        """
        reported = {job.lane for job in self._clean_runs if job.passed}
        return {failure.job.lane for failure in self._candidates} - reported

    @cached_property
    def unreported_shards(self) -> dict[int, set[int | None]]:
        """The shards of each of `unreported_lanes` that had a failure. A commit passes only if they do."""
        failing = group_by((failure.job for failure in self._candidates), lambda job: job.lane)
        return {lane: {job.shard for job in failing[lane]} for lane in self.unreported_lanes}

    @cached_property
    def trunk_runs(self) -> list[JobFacts]:
        """The trunk jobs that ran the test, whether it passed or failed."""
        return [job for job in {*self.passes, *(failure.job for failure in self.sightings)} if job.on_trunk]

    @cached_property
    def _passes_by_sha(self) -> dict[str, list[JobFacts]]:
        """The passes on the commits that also had a failure."""
        commits = {failure.job.sha for failure in self.all_sightings}
        return group_by([job for job in self.passes if job.sha in commits], lambda job: job.sha)

    def pass_on_same_code(self, job: JobFacts) -> JobFacts | None:
        """Return the first job that passed the test on the same code and track as `job`, if any."""
        repeats = (other for other in self._passes_by_sha.get(job.sha, ()) if other.repeats(job))
        return min(repeats, key=lambda other: other.id, default=None)

    @cached_property
    def host_specific(self) -> dict[str, HostSpecificFailure]:
        """The errors, by digest, that trunk has on one host while other hosts pass."""
        failures = [
            failure for failure in self._candidates if failure.test and failure.job.on_trunk and not failure.generic
        ]
        by_digest = {}
        for digest, same_error in group_by(failures, lambda failure: failure.digest).items():
            specific = self._find_specific_host([failure.job for failure in same_error])
            if specific:
                by_digest[digest] = specific
        return by_digest

    def _find_specific_host(self, failed_jobs: Sequence[JobFacts]) -> HostSpecificFailure | None:
        """Return the host with the most of one error's jobs, if it has significantly more than its share."""
        by_host = group_by(failed_jobs, lambda job: job.machine or "")
        host = max(by_host, key=lambda name: (len(by_host[name]), name))
        failing = by_host[host]
        commits = {job.sha for job in failing}
        if not host or len(failing) < THRESHOLDS.host_failures or len(commits) < THRESHOLDS.host_changes:
            return None
        lanes = {job.lane for job in failing}
        jobs_by_id = {job.id: job for job in (*self.passes, *failed_jobs)}
        runs = [job for job in jobs_by_id.values() if job.on_trunk and job.lane in lanes]
        failed_ids = {job.id for job in failed_jobs}
        other_runs = [job for job in runs if job.machine != host]
        # A regression's few runs can all land on one host; then no other host passes among them.
        if not any(failing[0].at < job.at < failing[-1].at and job.id not in failed_ids for job in other_runs):
            return None
        host_runs = len(runs) - len(other_runs)
        other_failures = sum(job.id in failed_ids for job in other_runs)
        p_value = fisher_p_value(len(failing), host_runs, other_failures, len(other_runs))
        host_count = len({job.machine for job in runs})
        if p_value * host_count >= THRESHOLDS.confined_chance:
            return None
        return HostSpecificFailure(host, failing, host_runs, other_failures, len(other_runs))

    def line(self, branch: str) -> BranchHistory:
        """Return a branch's history, which is empty if none of its commits is stored."""
        return self.lines.get(branch) or BranchHistory(branch)

    def tracks(self, branch: str) -> dict[Track, list[TrunkResult]]:
        """Return the results on a branch's commits in commit order, by lane and GPU family."""
        if branch not in self._tracks:
            branch_history = self.line(branch)
            failed = {
                (failure.job, self.error_of(failure.digest)) for failure in self.sightings if not failure.recovered
            }
            results = [
                trunk_result(job, branch_history, digest)
                for job, digest in failed
                if job.sha in branch_history.positions and job.on_trunk
            ]
            results += passing_trunk_results(set(self.passes), branch_history)
            tracks = self._tracks[branch] = {}
            for result in sorted(results):
                tracks.setdefault((result.job.lane, result.job.gpu), []).append(result)
        return self._tracks[branch]

    def proven_flakes(self, digest: str) -> list[FailureFacts]:
        """Return an error's failures that passed on the same code: on a retry, or in a pull request's rerun."""
        return [
            failure
            for failure in self.failures_with(digest)
            if not failure.edited
            and (failure.recovered or (not failure.job.on_trunk and self.pass_on_same_code(failure.job)))
        ]

    @cached_property
    def branches(self) -> list[str]:
        """The trunk branches on which the test failed."""
        return sorted({failure.job.branch for failure in self.sightings if failure.job.on_trunk})

    def breakages(self, branch: str, digest: str) -> list[tuple[Breakage, Cause]]:
        """Return each period in which the branch had this error, marked as a regression, flake or lone failure."""
        key = branch, self.error_of(digest)
        if key not in self._breakages:
            self._breakages[key] = self._classified(*key) if self._find_breakages(*key) else []
        return self._breakages[key]

    def _find_breakages(self, branch: str, error: str) -> list[Breakage]:
        if (branch, error) not in self._unclassified:
            streaks = (streak for results in self.tracks(branch).values() for streak in find_streaks(results, error))
            self._unclassified[branch, error] = merge_breakages(Breakage([streak]) for streak in streaks)
        return self._unclassified[branch, error]

    def _classified(self, branch: str, error: str) -> list[tuple[Breakage, Cause]]:
        """Pair each breakage with its cause, by the error's whole record.

        Without any sign that the error flakes, a streak is a regression. With one, it must be too long for the rate at
        which the error occurs outside regressions. The longest is tested first, since it would hide the others.
        """
        breakages = self._find_breakages(branch, error)
        branch_history = self.line(branch)
        reverted = [breakage for breakage in breakages if breakage.revert(branch_history)]
        unreverted = [breakage for breakage in breakages if breakage not in reverted]
        flake_like = [breakage for breakage in unreverted if is_blip(breakage) or _relapses(breakage, unreverted)]
        elsewhere = self._flakes_outside(branch, error)
        sources = {job.source for job in elsewhere}
        failures = sum(job.on_trunk for job in elsewhere) + sum(breakage.size for breakage in breakages)
        tracks = {failure.job.track for failure in self.failures_with(error) if failure.job.on_trunk}
        branches = {branch, *(job.branch for job in elsewhere if job.on_trunk)}
        # Passes after its last failure may follow a fix, and would understate the rate.
        last = self.failures_with(error)[-1]
        passes = sum(
            job.on_trunk and job.track in tracks and job.branch in branches and job.at <= last.job.at
            for job in self.passes
        )

        causes = {}
        for breakage in sorted(breakages, key=lambda breakage: -breakage.size):
            other_flakes = len(sources) + sum(other is not breakage for other in flake_like) + _alternates(breakage)
            if _passed_on_its_commit(breakage):
                cause = Cause.FLAKE
            elif cannot_flake(last) or (breakage in reverted and other_flakes < THRESHOLDS.flakes):
                cause = Cause.REGRESSION
            elif not other_flakes:
                cause = Cause.LONE if breakage.size == 1 and breakage.ended else Cause.REGRESSION
            else:
                probability = streak_probability(breakage.size, failures - breakage.size, passes)
                too_long = breakage.size >= THRESHOLDS.broken_commits and probability < THRESHOLDS.streak_chance
                cause = Cause.REGRESSION if too_long else Cause.FLAKE
            if cause == Cause.REGRESSION and breakage not in flake_like:
                failures -= breakage.size
            causes[breakage] = cause
        return [(breakage, causes[breakage]) for breakage in breakages]

    def _flakes_outside(self, branch: str, error: str) -> list[JobFacts]:
        """Return the jobs that show an error to flake, other than those of the branch's own breakages.

        They passed on the same code, failed briefly on another branch, or are of several authors' pull requests whose
        merge bases did not have the error.
        """
        branch_history = self.line(branch)
        jobs = [flake.job for flake in self.proven_flakes(error)]
        for other in self.branches:
            for breakage in self._find_breakages(other, error):
                if other != branch and is_blip(breakage) and not breakage.revert(self.line(other)):
                    failing = (result.job for streak in breakage.streaks for result in streak.failing)
                    jobs += [job for job in failing if job.sha not in branch_history.positions]
        breakages = self._find_breakages(branch, error)
        pulls = []
        for failure in self.failures_with(error):
            base = branch_history.positions.get(failure.job.base or "")
            if base is None or failure.edited:
                continue
            if not any(breakage.may_include(base, branch_history) for breakage in breakages):
                pulls.append(failure.job)
        if len({job.source for job in pulls}) >= THRESHOLDS.flakes:
            jobs += pulls
        return jobs


def _relapses(breakage: Breakage, breakages: Sequence[Breakage]) -> bool:
    """Return whether a breakage ended in a single pass, after which the error was back."""
    ends = {streak.fixed for streak in breakage.streaks if streak.fixed}
    return any(streak.good in ends for other in breakages if other is not breakage for streak in other.streaks)


def _alternates(breakage: Breakage) -> bool:
    """Return whether an error came and went, among other errors, in a test that had passed before."""
    return any(streak.good and streak.interruptions >= THRESHOLDS.flakes for streak in breakage.streaks)


def is_blip(breakage: Breakage) -> bool:
    """Return whether a breakage is short and has passes on both sides, or passed on the commit that it failed on."""
    return _passed_on_its_commit(breakage) or (
        breakage.size <= MAX_BLIP_SIZE and breakage.ended and bool(breakage.good)
    )


def _passed_on_its_commit(breakage: Breakage) -> bool:
    """Return whether each streak is one commit long, and that commit also has a pass."""
    return all(
        streak.fixed
        and streak.commits == 1
        and streak.failing[0].position in (streak.fixed.position, streak.good and streak.good.position)
        for streak in breakage.streaks
    )
