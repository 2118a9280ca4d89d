"""The noise of real CI: a suite that is seldom green, flakes that change their message, and forks that meet both."""

from datetime import timedelta
from functools import partial

from hud.simulator.demo.ci import DAYS, SimulatedCI
from hud.simulator.demo.execution import ExpectedCause, JobPlan, PlantedFailure
from hud.simulator.demo.fleet import MI300, MI300_INTEGRATION
from hud.simulator.demo.stories.chance import evenly_random
from hud.simulator.demo.stories.routine import harmless_change
from hud.simulator.truth import FlakeTruth

SUITE = "integration/test_serving.py TestServing torch/serving/worker.py load_model batch_requests restart_worker"
HOURS_BETWEEN_RUNS = 10
FLAKE_RATE = 0.3
FORK_PULL_REQUESTS = 10
NOISE = ExpectedCause("noisy_suite", ("flaky",))
# The errors of each flaky test. They differ in words, which no masking of numbers makes equal.
ERRORS = (
    [f"AssertionError: the worker is {state}, not ready" for state in ("starting", "loading", "draining", "stopped")],
    [f"TimeoutError: the {part} did not answer in time" for part in ("router", "scheduler", "tokenizer", "cache")],
    ["AssertionError: the batch was not full", "KeyError: 'request_id'", "queue.Empty: no reply was queued"],
    ["AssertionError: the slowest request took {number} s too long"],
)


def noisy_suite(ci: SimulatedCI) -> None:
    """Run a suite whose flaky tests fail most of its jobs, on trunk and on forks. One fork really breaks it."""
    with ci.random_stream("second"):
        _plant(ci)


def _plant(ci: SimulatedCI) -> None:
    lane = MI300_INTEGRATION
    ci.fleet.add_pods(lane.pool, MI300, gpu_count=2, machines=2)
    suite = ci.catalogue.add(lane.config, SUITE)
    steady_test, *flaky_tests = ci.random.sample(suite.runnable, 1 + len(ERRORS))
    errors_of = dict(zip(flaky_tests, ERRORS, strict=True))
    fails = {test: evenly_random(ci.random, FLAKE_RATE) for test in flaky_tests}
    ci.world.truth.flakes += [FlakeTruth(test, ("mi300",), FLAKE_RATE, errors[0]) for test, errors in errors_of.items()]
    story = "real_failure_in_noise"
    real_error = "AttributeError: 'Worker' object has no attribute 'warm_up'"

    def fail(job: JobPlan) -> None:
        if job.lane != lane:
            return
        for test, errors in errors_of.items():
            if next(fails[test]):
                job.mishaps[test] = PlantedFailure(ci.random.choice(errors), NOISE)
        if story in job.traits:
            job.mishaps[steady_test] = PlantedFailure(real_error, ExpectedCause(story, ("new",)))

    @ci.random_stream("second")
    def run_on_trunk() -> None:
        ci.run_on_trunk(lane)

    @ci.random_stream("second")
    def propose(landmark: str, title: str, files: list[str]) -> None:
        ci.world.truth.mark(landmark, ci.propose(title, files, adds=landmark, lanes=[lane], fork=True).number)

    for hours in range(3, DAYS * 24 - 3, HOURS_BETWEEN_RUNS):
        ci.at(ci.start + timedelta(hours=hours), run_on_trunk)
    for index in range(FORK_PULL_REQUESTS):
        ci.at(ci.day(2 + index * 1.15), partial(propose, "noisy_suite", *harmless_change(ci)))
    ci.at(ci.day(12.6), partial(propose, story, "Warm up serving workers lazily", [suite.source]))
    ci.on_job(fail)
