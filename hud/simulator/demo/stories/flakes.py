"""Tests that fail now and then, and usually pass when the job retries them."""

from datetime import datetime
from functools import partial

from hud.simulator.demo.ci import SimulatedCI
from hud.simulator.demo.execution import ExpectedCause, JobPlan, PlantedFailure, RetryOutcome
from hud.simulator.demo.stories.chance import evenly_random
from hud.simulator.truth import FlakeTruth

FLAKY = ExpectedCause("flaky_test", ("flaky",))
BOTH_FAMILIES = ("mi200", "mi300")
# The first two failures show in the reports alone and in the log too; after that, one in ten fails the job.
FIRST_RETRY_OUTCOMES = (RetryOutcome.PASSES_ON_RERUN, RetryOutcome.PASSES_IN_NEW_PROCESS)
RETRY_OUTCOME_WEIGHTS = {RetryOutcome.PASSES_ON_RERUN: 6, RetryOutcome.PASSES_IN_NEW_PROCESS: 3, RetryOutcome.FAILS: 1}
NOT_CLOSE = (
    "AssertionError: Tensor-likes are not close!\n\nMismatched elements: 3 / 4096 (0.1%)\n"
    "Greatest absolute difference: {number} at index (17, 5) (up to 0.001 allowed)"
)
OUT_OF_MEMORY = "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 8.00 GiB, with {number} GiB free."


def flaky_tests(ci: SimulatedCI) -> None:
    """Plant six flaky tests. One flakes only on MI200, one starts half-way, and one gets fixed."""
    _plant(ci, 0.25, NOT_CLOSE)
    _plant(ci, 0.12, OUT_OF_MEMORY)
    _plant(ci, 0.08, "AssertionError: Scalars are not equal!\n\nExpected 0 but got 512.")
    _plant(ci, 0.16, "RuntimeError: miopenStatusInternalError", gpus=("mi200",))
    _plant(ci, 0.28, "AssertionError: the event was still pending after {number} s", since=ci.day(7.5))
    _plant(ci, 0.25, "RuntimeError: Triton Error [HIP]: Code: 709, context is destroyed", until=ci.day(6.6))


def _plant(
    ci: SimulatedCI,
    usual_rate: float,
    error: str,
    gpus: tuple[str, ...] = BOTH_FAMILIES,
    since: datetime | None = None,
    until: datetime | None = None,
) -> None:
    """Make one test flaky. With `since` or `until`, a commit at that time starts or fixes the flake."""
    suite = ci.catalogue.claim()
    test = ci.random.choice(suite.runnable)
    rate = usual_rate * ci.random.uniform(0.8, 1.25)
    ci.world.truth.flakes.append(FlakeTruth(test, gpus, rate, error, since, until))
    subject = suite.subject_of(test)
    started = f"{test} flakes"
    stopped = f"{test} is steady"
    if since:
        ci.at(since, partial(ci.land, f"Run {subject} on a side stream", [suite.source], adds=started))
    if until:
        ci.at(until, partial(ci.land, f"Fix a race in {subject}", [suite.source], adds=stopped))
    fails_on = {gpu: evenly_random(ci.random, rate) for gpu in gpus}
    first_outcomes = iter(FIRST_RETRY_OUTCOMES)

    def flake(job: JobPlan) -> None:
        active = (not since or started in job.traits) and stopped not in job.traits
        if active and job.gpu in fails_on and job.runs(test) and next(fails_on[job.gpu]):
            [outcome] = ci.random.choices(list(RETRY_OUTCOME_WEIGHTS), list(RETRY_OUTCOME_WEIGHTS.values()))
            job.mishaps[test] = PlantedFailure(error, FLAKY, next(first_outcomes, outcome))

    ci.on_job(flake)
