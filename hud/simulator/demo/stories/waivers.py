"""Issues that excuse a lane or switch a test off."""

from datetime import timedelta
from functools import partial

from hud.simulator.demo.ci import SimulatedCI
from hud.simulator.demo.execution import ExpectedCause, JobPlan, PlantedFailure
from hud.simulator.demo.fleet import MI200_DISTRIBUTED, MI200_RERUN_DISABLED
from hud.simulator.demo.stories.chance import evenly_random


def unstable_lane(ci: SimulatedCI) -> None:
    """Mark the distributed lane unstable with an issue, and time out a quarter of its jobs from then on."""
    lane = MI200_DISTRIBUTED
    since = ci.day(10.4)
    times_out = evenly_random(ci.random, 0.25)
    title = f"UNSTABLE {lane.workflow} / {lane.prefix} / test ({lane.config})"
    body = "Collectives time out in a different test each time. Marking the lane unstable while we look."
    issue = ci.world.add_issue(since, title, body=body, labels=["unstable", "module: rocm"], author=ci.author())
    ci.world.truth.mark("unstable_lane", issue.number)
    error = (
        "torch.distributed.DistBackendError: [Rank 1] Watchdog caught collective operation timeout: "
        "WorkNCCL(OpType=ALLREDUCE, Timeout(ms)=300000)"
    )

    def time_out_sometimes(job: JobPlan) -> None:
        if job.lane == lane and job.run.created_at >= since:
            job.extras.append("unstable")
            if next(times_out) and job.suites:
                test = ci.random.choice(ci.random.choice(job.suites).runnable)
                job.mishaps[test] = PlantedFailure(error, ExpectedCause("unstable_lane", ("unstable",)))

    ci.on_job(time_out_sometimes)


def disabled_tests(ci: SimulatedCI) -> None:
    """Disable three tests with issues.

    One always fails, one sometimes does, and one has passed every repeat since a fix.
    """
    _disable(ci, failures=(50, 50))
    _disable(ci, failures=(2, 9))
    repaired = _disable(ci, failures=(10, 25))
    suite = ci.catalogue.suite_of(repaired)
    title = f"[ROCm] Accumulate {suite.subject_of(repaired)} in float32"
    ci.at(ci.day(4.6), partial(ci.land, title, [suite.source], adds=f"{repaired} is repaired"))
    ci.world.truth.mark("disabled_test_now_passing", repaired)


def _disable(ci: SimulatedCI, failures: tuple[int, int]) -> str:
    """Disable a test with an issue, and return its id. `failures` is the range of how many of its repeats fail."""
    test = ci.random.choice(ci.catalogue.claim().runnable)
    file, class_name, name = test.split("::")
    issue = ci.world.add_issue(
        ci.start - timedelta(days=ci.random.randint(5, 60)),
        f"DISABLED {name} (__main__.{class_name})",
        body=f"Platforms: rocm\n\nThis test was disabled because it fails in CI.\n\nTest file path: `{file}`",
        labels=["skipped", "module: rocm", "module: flaky-tests"],
        author=ci.author(),
    )
    ci.world.truth.mark("disabled_tests", test)
    link = f"https://github.com/{ci.world.name}/issues/{issue.number}"

    def skip_or_repeat(job: JobPlan) -> None:
        if job.lane == MI200_RERUN_DISABLED:
            job.repeats[test] = 0 if f"{test} is repaired" in job.traits else ci.random.randint(*failures)
        elif job.runs(test):
            message = f"Test is disabled because an issue exists disabling it: {link} for platform(s) rocm."
            job.skip_messages[test] = message

    ci.on_job(skip_or_repeat)
    return test
