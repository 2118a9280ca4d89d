"""A daily CUDA run, and the tests that pass there and are skipped on ROCm."""

from datetime import timedelta
from functools import partial

from hud.simulator.demo.ci import DAYS, ReservedChange, SimulatedCI
from hud.simulator.demo.execution import JobPlan
from hud.simulator.demo.fleet import CUDA, CUDA_DEFAULT, MI200_DEFAULT, MI300_DEFAULT
from hud.simulator.demo.stories.routine import SCHEDULES

STREAM = "parity"
MIN_WAIT = timedelta(hours=20)
# Of the ordinary pull requests, the first is merged and the second stays open.
MERGED_PULL = 7
OPEN_PULL = 9


def cuda_baseline(ci: SimulatedCI) -> None:
    """Run the default config on CUDA about once a day, on a commit that both AMD families have tested."""
    with ci.random_stream(STREAM):
        ci.fleet.add_pods(CUDA_DEFAULT.pool, CUDA, gpu_count=1, machines=1)
    last_run_at = ci.start - MIN_WAIT

    @ci.random_stream(STREAM)
    def run_if_due() -> None:
        nonlocal last_run_at
        tip = ci.world.tip()
        tested = any(
            run.commit is tip and run.workflow.name == MI300_DEFAULT.workflow for run in ci.world.runs.values()
        )
        if tested and ci.now - last_run_at >= MIN_WAIT:
            last_run_at = ci.now
            ci.run_on_trunk(CUDA_DEFAULT)

    hours, minutes_before_end = SCHEDULES[MI200_DEFAULT]
    for hours_ago in range(hours, DAYS * 24 - hours, hours):
        ci.at(ci.end - timedelta(hours=hours_ago, minutes=minutes_before_end), run_if_due)


def skipped_on_rocm(ci: SimulatedCI) -> None:
    """Skip tests behind a stale version guard, a current one, a closed issue, a fix and two pull requests."""
    guarded, fixed, merged, proposed = ci.catalogue.unclaimed[:4]
    # Its number is from before the demo's first, so that no pull request's changes.
    next_number = ci.world.next_number
    ci.world.next_number = 3_000
    opened_at = ci.start - timedelta(days=40)
    issue = ci.world.add_issue(opened_at, f"{fixed.subjects[0]} hangs on ROCm", closed_at=ci.start + timedelta(days=9))
    ci.world.next_number = next_number
    for index, suite in ((MERGED_PULL, merged), (OPEN_PULL, proposed)):
        title = f"Add a fused kernel for {suite.subjects[0]}"
        ci.reserved_changes[index] = ReservedChange(title, [suite.source, f"test/{suite.file}"], f"skips {index}")
    fixed_at = ci.start + timedelta(days=10)

    def add_skips(job: JobPlan) -> None:
        skip = partial(_skip, job)
        skip(guarded.runnable[:9], "hipBLASLt grouped GEMM requires ROCm >= 7.1")
        skip(guarded.runnable[9:15], "hipSOLVER xgeev requires ROCm >= 7.14")
        skip(fixed.runnable[:3], f"skipIfRocm: https://github.com/{ci.world.name}/issues/{issue.number}")
        if job.gpu == "mi200":
            skip(guarded.runnable[15:27], "FP8 needs gfx942 or later")
        if job.run.commit.at < fixed_at:
            skip(fixed.runnable[3:8], "ROCm does not support block_table")
        if f"skips {MERGED_PULL}" in job.traits:
            skip(merged.runnable[:7], "The fused kernel needs CUTLASS")
        if f"skips {OPEN_PULL}" in job.traits:
            skip(proposed.runnable[:20], "The fused kernel assumes a warp size of 32")

    ci.on_job(add_skips)


def _skip(job: JobPlan, tests: list[str], reason: str) -> None:
    job.skip_messages |= {test: reason for test in tests if job.runs(test) and test not in job.mishaps}
