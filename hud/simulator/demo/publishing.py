"""Turns the plan of a job into what GitHub shows of it, and notes the truth beside it."""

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
    if execution.is_cut_short:
        execution.mishaps.clear()
    stop = execution.interruption
    fatal = execution.fatal_failures()
    if stop:
        conclusion = "failure" if stop.runner_lost else "cancelled"
        annotations = [stop.annotation]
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
        log=None if stop and stop.runner_lost else partial(full_log, execution),
        annotations=annotations,
        log_expired=execution.log_expired,
    )
    if execution.lane.kind == "test" and not execution.is_cut_short:
        _upload_artifacts(world, execution, job)
    blames = [problem.blame for problem in (stop, execution.halt, *fatal.values()) if problem and problem.blame]
    if blames:
        choices = itertools.product(*(blame.verdicts for blame in blames))
        verdicts = frozenset(min(choice, key=VERDICT_ORDER.index) for choice in choices)
        causes = tuple(dict.fromkeys(blame.cause for blame in blames))
        world.truth.jobs[job.id] = JobTruth(causes, verdicts, tuple(fatal))
    return job


def _upload_artifacts(world: World, execution: JobPlan, job: Job) -> None:
    lane = execution.lane
    suffix = f"runattempt{job.attempt}-test-{lane.config}-{execution.shard}-{lane.shards}-{lane.pool}_{job.id}.zip"
    world.add_artifact(job.run, f"test-reports-{suffix}", partial(report_archive, execution))
    if execution.monitor:
        world.add_artifact(job.run, f"logs-{suffix}", partial(usage_archive, execution, job))
