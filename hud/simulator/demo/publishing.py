"""Turns the plan of a job into what GitHub shows of it, and records the truth beside it."""

import itertools
from functools import partial

from hud.simulator.demo.execution import JobPlan
from hud.simulator.demo.output.reports import report_archive
from hud.simulator.demo.output.steps import full_log
from hud.simulator.demo.output.usage import usage_archive
from hud.simulator.entities import Job
from hud.simulator.truth import JobTruth
from hud.simulator.world import World

# A job takes the first of these that any of its failures has.
VERDICT_ORDER = ("new", "unknown", "broken_trunk", "flaky", "infra", "unstable")


def publish_job(world: World, execution: JobPlan) -> Job:
    """Add the planned job and its artifacts to the world, and record in `world.truth` why it failed."""
    if execution.is_cut_short:
        execution.mishaps.clear()
    interruption = execution.interruption
    fatal = execution.fatal_failures()
    if interruption:
        conclusion = "failure" if interruption.runner_lost else "cancelled"
        annotations = [interruption.annotation]
    elif execution.halt or fatal:
        conclusion = "failure"
        annotations = ["Process completed with exit code 1."]
    else:
        conclusion = "success"
        annotations = []
    job = world.add_job(
        execution.run,
        execution.name,
        conclusion=conclusion,
        created_at=execution.queued_at,
        started_at=execution.started_at,
        labels=[execution.lane.pool],
        runner=execution.runner,
        steps=execution.steps(),
        log=None if interruption and interruption.runner_lost else partial(full_log, execution),
        annotations=annotations,
        log_expired=execution.log_expired,
    )
    if execution.lane.kind == "test" and not execution.is_cut_short:
        _upload_artifacts(world, execution, job)
    problems = (interruption, execution.halt, *fatal.values())
    expected = [problem.blame for problem in problems if problem and problem.blame]
    if expected:
        choices = itertools.product(*(expectation.verdicts for expectation in expected))
        verdicts = frozenset(min(choice, key=VERDICT_ORDER.index) for choice in choices)
        causes = tuple(dict.fromkeys(expectation.cause for expectation in expected))
        world.truth.jobs[job.id] = JobTruth(causes, verdicts, tuple(fatal))
    return job


def _upload_artifacts(world: World, plan: JobPlan, job: Job) -> None:
    lane = plan.lane
    suffix = f"runattempt{job.attempt}-test-{lane.config}-{plan.shard}-{lane.shards}-{lane.pool}_{job.id}.zip"
    world.add_artifact(job.run, f"test-reports-{suffix}", partial(report_archive, plan))
    if plan.monitor:
        world.add_artifact(job.run, f"logs-{suffix}", partial(usage_archive, plan, job))
