"""The demo's workflows' files, and what runs when one is dispatched."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from hud.simulator.demo.burn_in import run_burn_in
from hud.simulator.demo.ci import SimulatedCI
from hud.simulator.demo.fleet import (
    MI200_DEFAULT,
    MI200_DISTRIBUTED,
    MI200_INDUCTOR,
    MI300_DEFAULT,
    MI300_INTEGRATION,
    DemoLane,
)
from hud.simulator.entities import Run

TESTS_INPUT = "tests-to-include"
RUNNER_INPUT = "runner"
WORKFLOW = f"""\
on:
  workflow_dispatch:
    inputs:
      {TESTS_INPUT}:
        description: Test modules, separated by spaces. Empty means all.
      {RUNNER_INPUT}:
        description: A runner label, in place of the pool's.
concurrency:
  group: ${{{{ github.workflow }}}}-${{{{ github.ref_name }}}}
  cancel-in-progress: true
jobs:
  test:
    uses: ./.github/workflows/_rocm-test.yml
"""
LANES: Sequence[DemoLane] = (MI200_DEFAULT, MI200_DISTRIBUTED, MI200_INDUCTOR, MI300_DEFAULT, MI300_INTEGRATION)
HEAD_START = timedelta(hours=3)


def accept_dispatches(ci: SimulatedCI) -> None:
    """Give each test workflow a `workflow_dispatch` trigger. Call it once the history has been played."""
    for lane in LANES:
        workflow = ci.world.workflows[lane.workflow]
        ci.world.contents[workflow.path] = WORKFLOW
        workflow.on_dispatch = partial(_run_at_once, ci, lane)


def _run_at_once(ci: SimulatedCI, lane: DemoLane, run: Run) -> None:
    """Run the lane on idle machines, dated back so that it has ended already and nobody waits for it."""
    if run.inputs.get(RUNNER_INPUT):
        run_burn_in(ci, lane, run, run.inputs[RUNNER_INPUT], run.inputs.get(TESTS_INPUT, "").split())
        return
    ci.end = run.created_at
    ci.now = run.created_at = ci.end - HEAD_START
    for machines in ci.fleet.pools.values():
        for machine in machines:
            machine.busy_until = None
    ci.run_dispatched(run, lane, run.inputs.get(TESTS_INPUT, "").split())
