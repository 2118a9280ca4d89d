"""Jobs whose times are given in whole minutes, so that metrics can be computed by hand."""

from datetime import timedelta

from hud.simulator.entities import Step
from tests.support.clock import ago

ONE_GPU = "linux.rocm.gpu.mi250.1"
TWO_GPUS = "linux.rocm.gpu.2"
FOUR_GPUS = "linux.rocm.gpu.mi250.4"
START = ago(days=10).replace(hour=0, minute=0, second=0)


def at(hours=0, minutes=0):
    return START + timedelta(hours=hours, minutes=minutes)


def add_run(world, hours, workflow="rocm", **options):
    return world.add_run(world.add_commit(at(hours)), workflow=workflow, **options)


def add_job(
    world, run, *, pool=ONE_GPU, shard=(1, 1), host="host-a", wait=0, queue=1, setup=2, pull=3, test=55, **more
):
    """It is created `wait` minutes after its run, and with the defaults it holds its runner for an hour."""
    conclusion = more.get("conclusion", "success")
    steps = [Step("Setup ROCm", setup * 60), Step("Pull docker image", pull * 60), Step("Test", test * 60, conclusion)]
    created_at = run.created_at + timedelta(minutes=wait)
    return world.add_job(
        run,
        f"linux-rocm / test (default, {shard[0]}, {shard[1]}, {pool})",
        labels=[pool],
        runner=host,
        created_at=created_at,
        started_at=created_at + timedelta(minutes=queue),
        **{"steps": steps} | more,
    )
