"""The demo's workflows' files, and what runs when one is dispatched."""

from collections.abc import Callable, Sequence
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
    """Write each workflow's file, with a `workflow_dispatch` trigger if it can be run. Call it after `ci.play`."""
    for lane in LANES:
        workflow = ci.world.workflows[lane.workflow]
        ci.world.contents[workflow.path] = WORKFLOW
        workflow.on_dispatch = partial(_run_at_once, ci, lane)
    for workflow in ci.world.workflows.values():
        if workflow.path not in ci.world.contents:
            event = "workflow_dispatch" if workflow.on_dispatch else "push"
            ci.world.contents[workflow.path] = f"on: {event}\njobs: {{}}\n"
            if workflow.on_dispatch:
                workflow.on_dispatch = partial(_dated_back, ci, workflow.on_dispatch)


def _dated_back(ci: SimulatedCI, add_jobs: Callable[[Run], object], run: Run) -> None:
    """Add a run's jobs on idle machines, dated back so that it has ended already and nobody waits for it."""
    ci.end = run.created_at
    ci.now = run.created_at = ci.end - HEAD_START
    for machines in ci.fleet.pools.values():
        for machine in machines:
            machine.busy_until = None
    add_jobs(run)


def _run_at_once(ci: SimulatedCI, lane: DemoLane, run: Run) -> None:
    """Run the lane, or with a runner's label a burn-in."""
    modules = run.inputs.get(TESTS_INPUT, "").split()
    if run.inputs.get(RUNNER_INPUT):
        run_burn_in(ci, lane, run, run.inputs[RUNNER_INPUT], modules)
    else:
        _dated_back(ci, partial(ci.run_dispatched, lane=lane, modules=modules), run)
