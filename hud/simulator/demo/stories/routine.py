"""Two ordinary weeks: commits land, schedules fire, and harmless pull requests come and go."""

from datetime import timedelta
from functools import partial

from hud.simulator.demo.ci import DAYS, SimulatedCI
from hud.simulator.demo.execution import JobPlan
from hud.simulator.demo.fleet import (
    MI200_DEFAULT,
    MI200_DISTRIBUTED,
    MI200_INDUCTOR,
    MI200_RERUN_DISABLED,
    MI300_DEFAULT,
    DemoLane,
)

COMMITS_A_DAY = 7
ORDINARY_PULL_REQUESTS = 13
# Hours between runs, and minutes from the last run to the end: the last MI200 shards are still running then.
SCHEDULES = {
    MI200_DEFAULT: (4, 65),
    MI200_DISTRIBUTED: (8, 200),
    MI200_INDUCTOR: (18, 320),
    MI300_DEFAULT: (8, 150),
    MI200_RERUN_DISABLED: (24, 430),
}
TITLES = (
    "Fix the shape check in {}",
    "Speed up {} for small inputs",
    "Add a meta kernel for {}",
    "Remove dead code from {}",
    "Improve the error message of {}",
    "Support 64-bit indexing in {}",
    "Avoid a host sync in {}",
    "[BE] Add type annotations to {}",
    "[ROCm] Tune {} for wave64",
)


def harmless_change(ci: SimulatedCI) -> tuple[str, list[str]]:
    """Return a random title and file list for a commit that breaks nothing."""
    suite = ci.random.choice([suite for suites in ci.catalogue.suites.values() for suite in suites])
    subject = ci.random.choice(suite.subjects)
    if ci.random.random() < 0.15:
        return f"[docs] Add an example for {subject}", ["torch/_torch_docs.py", "docs/source/notes/hip.rst"]
    title = ci.random.choice(TITLES).format(subject)
    files = [suite.source, f"test/{suite.file}"]
    return title, files[: ci.random.randint(1, 2)]


def trunk_commits(ci: SimulatedCI) -> None:
    """Land harmless commits on trunk throughout the demo."""
    count = DAYS * COMMITS_A_DAY
    times = [ci.start, *(ci.day(DAYS * index / count, give_or_take=0.13) for index in range(1, count + 1))]
    for at in times:
        ci.at(at, partial(ci.land, *harmless_change(ci)))


def scheduled_runs(ci: SimulatedCI) -> None:
    """Run each lane on trunk, on its schedule."""
    for lane, (hours, minutes_before_end) in SCHEDULES.items():
        at = ci.end - timedelta(minutes=minutes_before_end)
        while at > ci.start:
            ci.at(at, partial(ci.run_on_trunk, lane))
            at -= timedelta(hours=hours)


def ordinary_pull_requests(ci: SimulatedCI) -> None:
    """Open harmless pull requests, and merge four in five of them."""

    def propose(index: int, lanes: list[DemoLane], merges: bool) -> None:
        title, files, trait = ci.reserved_changes.get(index, (*harmless_change(ci), ""))
        pull = ci.propose(title, files, adds=trait, lanes=lanes, keep_going=False)
        if merges:
            ci.at(ci.now + timedelta(hours=ci.random.randint(6, 30)), partial(ci.merge, pull))

    lane_choices = ([MI200_DEFAULT], [MI200_DEFAULT, MI300_DEFAULT], [MI200_DEFAULT, MI200_DISTRIBUTED])
    for index in range(ORDINARY_PULL_REQUESTS):
        lanes = lane_choices[index % 3]
        ci.at(ci.day(1.1 + index * 1.03), partial(propose, index, lanes, index % 5 != 4))


def monitoring(ci: SimulatedCI) -> None:
    """Decide which jobs run the utilization monitor, and whether it works.

    The monitor fails on AMD GPUs until a commit repairs it and switches it on for the default config too.
    """
    files = ["tools/stats/monitor.py", ".github/workflows/rocm-mi200.yml"]
    ci.at(ci.day(5.6), partial(ci.land, "[ROCm] Repair the utilization monitor", files, adds="working_monitor"))

    def start_monitor(job: JobPlan) -> None:
        if job.lane == MI200_RERUN_DISABLED:
            job.monitor = "no_gpu_data"
        elif job.lane in (MI200_DEFAULT, MI200_DISTRIBUTED) and "working_monitor" in job.traits:
            job.monitor = "working"
        elif job.lane == MI200_DISTRIBUTED:
            job.monitor = "failing"

    ci.on_job(start_monitor)
