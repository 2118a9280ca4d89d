"""A repository's day, told in waves, so that each fault finds work going on."""

from datetime import timedelta

from hud.simulator.formats import zip_archive
from hud.simulator.formats.usage_log import Sample, usage_log
from hud.simulator.github.webhooks import Webhooks
from tests.support.histories import add_report
from tests.support.pull_requests import ADD, CONV, MUL, NOT_CLOSE, lost_runner, shard

DAY = timedelta(hours=20)
BROKEN_FROM = 1


def add_wave(github, now, number, waves):
    """A commit on trunk and a pull request. Returns their webhooks, in the order in which things happened.

    Trunk breaks one test for good and flakes in another. Pull requests inherit that, add a failure or lose a runner.
    """
    world = github.world
    hooks = Webhooks(github)
    commit = world.add_commit(now - timedelta(hours=1) - DAY * (1 - number / waves), files=[f"torch/{number}.py"])
    broken = {ADD: NOT_CLOSE} if number >= BROKEN_FROM else {}
    trunk = world.add_run(commit, workflow="rocm")
    job = shard(world, trunk, fails=broken, retried=[CONV] * (number % 2), runner=f"gpu-host-{number % 3}")
    usage = usage_log(job.started_at, [Sample(gpus=[number % 100])] * 10, job_id=job.id)
    add_report(world, job, content=zip_archive({"usage_log.txt": usage}), kind="logs")

    pull = world.add_pull(now - timedelta(minutes=30, seconds=-number), base_commit=commit)
    run = world.add_run(pull.head, workflow="rocm", pull=pull)
    if number % 3 == 2:
        lost_runner(world, run, runner=f"gpu-host-{number + 3}")
    else:
        own = {MUL: f"KeyError: 'change_{'x' * number}'"} if number % 3 == 0 else {}
        shard(world, run, fails=broken | own, runner=f"gpu-host-{number % 2}")
    return [*_progress(hooks, trunk), hooks.pull(pull, "opened"), *_progress(hooks, run)]


def _progress(hooks, run):
    (job,) = run.jobs
    for job.status in ("queued", "in_progress", None):
        yield from (hooks.job(job), hooks.run(run))
