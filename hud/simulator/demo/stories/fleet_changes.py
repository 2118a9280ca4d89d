"""The fleet itself: a move to new pools, a host that drops out, and one that is slow."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

from hud.simulator.demo.ci import SimulatedCI
from hud.simulator.demo.execution import CHECKOUT, PULL_IMAGE, JobPlan
from hud.simulator.demo.fleet import (
    MI200_DISTRIBUTED,
    MI200_INDUCTOR,
    MI200_POOL,
    MI300_POOL,
    OLD_MI200_MULTI_GPU_POOL,
    OLD_MI200_POOL,
    DemoLane,
)

MOVE = "move_to_mi250"
BEFORE = {MI200_INDUCTOR: (OLD_MI200_POOL, 2), MI200_DISTRIBUTED: (OLD_MI200_MULTI_GPU_POOL, 1)}
NEEDS_TWO_GPUS = "::test_multi_gpu_"


def move_to_mi250(ci: SimulatedCI) -> None:
    """Move two workflows to MI250 pools, half-way through the demo.

    They get three times the shards, and a job that first copies the image to a registry nearby. Results come sooner,
    but the tests that need two GPUs are now skipped.
    """
    workflows = ("_pull-image", "_rocm-test", *(lane.workflow for lane in BEFORE))
    files = [f".github/workflows/{name}.yml" for name in workflows]

    def land() -> None:
        title = "[ROCm] Move MI200 jobs to the MI250 pools, with more shards and a local registry"
        ci.world.truth.mark(MOVE, ci.land(title, files, adds=MOVE).sha)

    def lay_out(lane: DemoLane, traits: frozenset[str]) -> DemoLane:
        if lane not in BEFORE:
            return lane
        pool, shards = BEFORE[lane]
        if MOVE in traits:
            return replace(lane, shards=3 * shards, image_pool=MI200_POOL)
        return replace(lane, pool=pool, shards=shards)

    def run_in_new_pool(job: JobPlan) -> None:
        if job.lane.image_pool:
            job.step_seconds[PULL_IMAGE] //= 6
            job.step_seconds[CHECKOUT] //= 3
        if len(job.machine.uuids) < 2:
            multi_gpu_tests = (test for suite in job.suites for test in suite.runnable if NEEDS_TWO_GPUS in test)
            job.skip_messages |= dict.fromkeys(multi_gpu_tests, "Need at least 2 GPUs")

    ci.at(ci.day(7.0, give_or_take=0), land)
    ci.on_lane(lay_out)
    ci.on_job(run_in_new_pool)


def silent_host(ci: SimulatedCI) -> None:
    """Make one host stop taking jobs."""
    host = ci.fleet.claim()
    ci.world.truth.mark("silent_host", str(host.name))
    ci.at(ci.day(9.6), partial(setattr, host, "busy_until", ci.end + timedelta(days=365)))


def slow_host(ci: SimulatedCI) -> None:
    """Make one MI300 machine take 30% longer."""
    machine = ci.fleet.pools[MI300_POOL][0]
    machine.slowness *= 1.3
    ci.world.truth.mark("slow_host", machine.uuids[0])
