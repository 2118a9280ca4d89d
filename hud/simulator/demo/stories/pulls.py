"""Pull requests with something to show. Each one's number is a landmark under the name of its story."""

from collections.abc import Callable
from datetime import datetime, timedelta

from hud.simulator.demo.ci import JobHook, SimulatedCI
from hud.simulator.demo.execution import (
    BUILD_STEP,
    ExpectedCause,
    Interruption,
    JobPlan,
    PlantedFailure,
    RetryOutcome,
    StepFailure,
)
from hud.simulator.demo.fleet import MI200_DEFAULT
from hud.simulator.demo.stories.flakes import FLAKY
from hud.simulator.demo.stories.routine import harmless_change
from hud.simulator.entities import Pull

NEW = ("new",)


def compile_error(ci: SimulatedCI) -> None:
    """Open a pull request that breaks the build."""
    source = "aten/src/ATen/native/cuda/Reduce.cuh"
    location = "/var/lib/jenkins/workspace/aten/src/ATen/native/hip/Reduce.cuh:412:27"
    output = f"""\x1b[31mFAILED: \x1b[0mcaffe2/CMakeFiles/torch_hip.dir/ReduceSumProdKernel.hip.o
\x1b[1m{location}: \x1b[31merror: \x1b[0muse of undeclared identifier '__reduce_add_sync'
  412 |     const auto total = __reduce_add_sync(mask, value);
      |                        ^
1 error generated when compiling for gfx90a.
ninja: build stopped: subcommand failed."""

    def break_build(job: JobPlan) -> None:
        if job.lane.kind == "build":
            job.halt = StepFailure(BUILD_STEP, output, ExpectedCause("compile_error", NEW))

    _propose(ci, "compile_error", ci.day(12.0), "Use warp intrinsics in reductions", [source], break_build)


def crashing_test(ci: SimulatedCI) -> None:
    """Open a pull request that crashes a test with a GPU memory fault."""
    suite = ci.catalogue.claim()
    test = ci.random.choice(suite.runnable)
    error = "Memory access fault by GPU node-2 (Agent handle: {address}) on address {address}. Reason: Unknown."
    crash = _planted_failures({test: PlantedFailure(error, ExpectedCause("crashing_test", NEW), RetryOutcome.CRASHES)})
    title = f"Drop a redundant bounds check from {suite.subject_of(test)}"
    _propose(ci, "crashing_test", ci.day(12.3), title, [suite.source], crash)


def flaky_test_really_broken(ci: SimulatedCI) -> None:
    """Open a pull request that breaks a known flaky test, with a different error."""
    story = "flaky_test_really_broken"
    test = ci.world.truth.flakes[0].test
    suite = ci.catalogue.suite_of(test)
    subject = suite.subject_of(test)
    error = f"TypeError: {subject}() got an unexpected keyword argument 'dim'"
    fail = _planted_failures({test: PlantedFailure(error, ExpectedCause(story, NEW))})
    _propose(ci, story, ci.day(10.8), f"Rename the arguments of {subject}", [suite.source], fail)


def flake_beside_real_failure(ci: SimulatedCI) -> None:
    """Open a pull request with a known flake and a real failure in the same shard."""
    story = "flake_beside_real_failure"
    flake = ci.world.truth.flakes[0]
    flaky_suite = ci.catalogue.suite_of(flake.test)
    shards = (ci.catalogue.shard("default", shard + 1, MI200_DEFAULT.shards) for shard in range(MI200_DEFAULT.shards))
    neighbours = next(suites for suites in shards if flaky_suite in suites)
    suite = next((suite for suite in neighbours if suite in ci.catalogue.unclaimed), flaky_suite)
    test = ci.random.choice([test for test in suite.runnable if test != flake.test])
    error = "IndexError: Dimension out of range (expected to be in range of [-2, 1], but got 2)"
    fail = _planted_failures(
        {flake.test: PlantedFailure(flake.error, FLAKY), test: PlantedFailure(error, ExpectedCause(story, NEW))}
    )
    _propose(ci, story, ci.day(11.5), f"Accept batched input in {suite.subject_of(test)}", [suite.source], fail)


def partial_rerun(ci: SimulatedCI) -> None:
    """Open a pull request that fails on a flake, and passes when the failed job is re-run."""
    flake = ci.world.truth.flakes[1]

    def fail_only_at_first(job: JobPlan) -> None:
        job.mishaps.clear()
        if job.run.attempt == 1 and job.runs(flake.test):
            job.mishaps[flake.test] = PlantedFailure(flake.error, FLAKY)
            ci.at(ci.now + timedelta(hours=5), lambda: ci.rerun_failed_jobs(job.run))

    _propose(ci, "partial_rerun", ci.day(9.8), *harmless_change(ci), fail_only_at_first)


def superseded_push(ci: SimulatedCI) -> None:
    """Open a pull request whose jobs are cancelled by a second push."""
    opened_at = ci.day(8.8)
    pushed_at = opened_at + timedelta(minutes=65)

    def cancel(job: JobPlan) -> None:
        if job.gpu and job.run.created_at < pushed_at:
            annotation = f"Canceling since a higher priority waiting request for '{job.run.branch}' exists"
            job.interruption = Interruption(pushed_at, annotation)

    def push_again(pull: Pull) -> None:
        ci.at(pushed_at, lambda: ci.amend(pull))

    _propose(ci, "superseded_push", opened_at, *harmless_change(ci), cancel, then=push_again)


def from_a_fork(ci: SimulatedCI) -> None:
    """Open a pull request from a fork. Its branch is called main, and must not be taken for trunk."""

    def propose() -> None:
        pull = ci.propose(*harmless_change(ci), fork=True)
        ci.world.truth.mark("from_a_fork", pull.number)

    ci.at(ci.day(10.1), propose)


def waiting_in_the_queue(ci: SimulatedCI) -> None:
    """Open a pull request whose GPU jobs are still queued at the end."""

    def wait(job: JobPlan) -> None:
        if job.gpu:
            job.started_at = max(job.started_at, ci.end + timedelta(minutes=10 * job.shard))

    _propose(ci, "waiting_in_the_queue", ci.end - timedelta(minutes=45), *harmless_change(ci), wait)


def _planted_failures(failures: dict[str, PlantedFailure]) -> JobHook:
    """Return a hook that plants each failure in the jobs that run its test."""

    def plant(job: JobPlan) -> None:
        for test, failure in failures.items():
            if job.runs(test):
                job.mishaps[test] = failure

    return plant


def _propose(
    ci: SimulatedCI,
    story: str,
    at: datetime,
    title: str,
    files: list[str],
    hook: JobHook,
    then: Callable[[Pull], None] | None = None,
) -> None:
    """Schedule a pull request, and apply the hook to its jobs alone. `then` is called once it is open."""

    def propose() -> None:
        pull = ci.propose(title, files, adds=story)
        ci.world.truth.mark(story, pull.number)
        if then:
            then(pull)

    def edit_job(job: JobPlan) -> None:
        if story in job.traits:
            hook(job)

    ci.at(at, propose)
    ci.on_job(edit_job)
