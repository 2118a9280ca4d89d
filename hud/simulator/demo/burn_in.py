"""The demo's self-hosted runners, and the burn-in of a host that has been repaired."""

from collections.abc import Sequence

from hud.simulator.demo.ci import SimulatedCI
from hud.simulator.demo.fleet import DemoLane
from hud.simulator.entities import Run
from hud.simulator.formats import Case, job_log, junit_xml, zip_archive
from hud.simulator.runners import Runner


def register_runners(ci: SimulatedCI) -> None:
    """Give each persistent host a runner with its pool's label."""
    for pool, machines in ci.fleet.pools.items():
        ci.world.runners += [Runner(machine.name, [pool]) for machine in machines if machine.name]


def run_burn_in(ci: SimulatedCI, lane: DemoLane, run: Run, label: str, modules: Sequence[str]) -> None:
    """Pass the lane's tests of these modules on the runner that has the label, at once, so that nobody waits."""
    runner = next((runner for runner in ci.world.runners if label in runner.labels), None)
    if not runner:
        return
    name = f"{lane.prefix} / test ({lane.config}, 1, 1, {lane.pool})"
    job = ci.world.add_job(run, name, labels=[lane.pool], runner=runner.name, seconds=0, log=job_log("All passed"))
    suites = [suite for suite in ci.catalogue.shard(lane.config, 1, 1) if not modules or suite.module in modules]
    report = junit_xml(Case(test, seconds=suite.seconds[test]) for suite in suites for test in suite.runnable)
    artifact = f"test-reports-runattempt1-test-{lane.config}-1-1-{lane.pool}_{job.id}.zip"
    ci.world.add_artifact(run, artifact, zip_archive({"test-reports/burn-in.xml": report}))
