"""Machines and services that fail jobs whatever the code."""

from datetime import timedelta

from hud.simulator.demo.ci import SimulatedCI
from hud.simulator.demo.execution import (
    PULL_IMAGE,
    SETUP_ROCM,
    ExpectedCause,
    Interruption,
    JobPlan,
    PlantedFailure,
    RetryOutcome,
    StepFailure,
)
from hud.simulator.demo.fleet import MI200_DEFAULT
from hud.simulator.demo.stories.chance import evenly_random

INFRA = ("infra",)
JOB_LIMIT = timedelta(hours=4)


def hanging_host(ci: SimulatedCI) -> None:
    """Make one host's GPU hang in half of its jobs from mid-way on, in whichever test is running."""
    host = ci.fleet.claim()
    since = ci.day(6.8)
    hangs = evenly_random(ci.random, 0.5)
    ci.world.truth.bad_hosts[str(host.name)] = "hanging_host"
    error = "HW Exception by GPU node-2 (Agent handle: {address}) reason :GPU Hang"

    def hang(job: JobPlan) -> None:
        if job.machine is host and job.started_at >= since and job.suites and next(hangs):
            suite = ci.random.choice([suite for suite in job.suites if suite in ci.catalogue.unclaimed] or job.suites)
            test = ci.random.choice([test for test in suite.runnable if test not in job.skip_messages])
            job.mishaps[test] = PlantedFailure(error, ExpectedCause("hanging_host", INFRA), RetryOutcome.CRASHES)

    ci.on_job(hang)


def full_disk(ci: SimulatedCI) -> None:
    """Fill one host's disk for six hours, in which it takes most jobs and fails them in set-up."""
    host = ci.fleet.claim()
    since = ci.day(8.0)
    host.greedy_during = (since, since + timedelta(hours=6))
    ci.world.truth.bad_hosts[str(host.name)] = "full_disk"
    output = (
        "Error: Available diskspace is less than 30 percent. Not enough diskspace.\n"
        "Please file an issue on pytorch/pytorch reporting the faulty runner."
    )

    def refuse(job: JobPlan) -> None:
        if job.machine is host and host.is_greedy(job.started_at):
            job.halt = StepFailure(SETUP_ROCM, output, ExpectedCause("full_disk", INFRA))

    ci.on_job(refuse)


def registry_outage(ci: SimulatedCI) -> None:
    """Fail the image pull of every GPU job for five hours."""
    since = ci.day(5.0)
    output = "error pulling image configuration: received unexpected HTTP status: 503 Service Unavailable"

    def refuse(job: JobPlan) -> None:
        if job.gpu and since <= job.started_at < since + timedelta(hours=5):
            job.halt = StepFailure(PULL_IMAGE, output, ExpectedCause("registry_outage", INFRA))

    ci.on_job(refuse)


def slow_image_pull(ci: SimulatedCI) -> None:
    """Time one job out during its tests, after a slow image pull has used up most of the limit."""

    def pull_slowly(job: JobPlan) -> None:
        job.step_seconds[PULL_IMAGE] = ci.random.randint(185, 200) * 60
        annotation = f"The job running on runner {job.runner} has exceeded the maximum execution time of 240 minutes."
        job.interruption = Interruption(job.started_at + JOB_LIMIT, annotation, ExpectedCause("slow_image_pull", INFRA))

    ci.once("slow_image_pull", ci.day(9.3), MI200_DEFAULT, pull_slowly)


def lost_runner(ci: SimulatedCI) -> None:
    """Make one job lose its runner, so that it has no log."""

    def vanish(job: JobPlan) -> None:
        annotation = f"The self-hosted runner: {job.runner} lost communication with the server."
        at = job.started_at + timedelta(minutes=ci.random.randint(15, 40))
        job.interruption = Interruption(at, annotation, ExpectedCause("lost_runner", INFRA), runner_lost=True)

    ci.once("lost_runner", ci.day(11.0), MI200_DEFAULT, vanish)
