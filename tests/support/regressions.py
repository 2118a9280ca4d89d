"""A regression on trunk, in a world whose workflow runs what is dispatched."""

from datetime import timedelta
from itertools import cycle

from hud.simulator.formats import Case, job_log
from hud.simulator.world import Step
from tests.support.clock import ago
from tests.support.histories import add_report, add_shard

TEST = "test_nn.py::TestNN::test_conv"
OTHER_TEST = "test_ops.py::TestOps::test_add"
ERROR = "RuntimeError: HIP error: invalid configuration argument"
WORKFLOW_PATH = ".github/workflows/rocm.yml"
WORKFLOW = """
on:
  schedule: [{cron: "0 */4 * * *"}]
  workflow_dispatch:
    inputs:
      tests-to-include: {type: string}
concurrency:
  group: ${{ github.workflow }}-${{ github.ref_name }}
  cancel-in-progress: true
jobs:
  test: {runs-on: gpu}
"""
SETUP_SECONDS = 360
FILE_SECONDS = {TEST: 360, OTHER_TEST: 2880}


class BrokenTrunk:
    """`commits[0]` passed on trunk and the last one failed. `commits[culprit]` broke the test, or with 0 the image did.

    A whole run takes one GPU-hour, and one of the failing file 0.2. `mishaps` spoil the next dispatched runs.
    """

    def __init__(self, world, suspects=8, culprit=3, *, workflow=WORKFLOW, new_environment=None):
        self.world = world
        self.culprit = culprit
        self.hosts = cycle(f"example-mi250-{number:02}" for number in range(1, 5))
        self.mishaps = []
        self.environment = {"rocm": "7.0.2", "driver": "6.12.12"}
        self.commits = [world.add_commit(ago(hours=40))]
        self.run(world.add_run(self.commits[0], workflow="rocm"), broken=False)
        self.environment |= new_environment or {}
        self.pulls = [None]
        for number in range(1, suspects + 1):
            at = ago(hours=30) + timedelta(minutes=number)
            self.pulls.append(world.add_pull(at, title=f"Change {number}", files=[f"torch/part{number}.py"]))
            self.commits.append(world.merge(self.pulls[-1], at))
        self.run(world.add_run(self.commits[-1], workflow="rocm", event="schedule", at=ago(hours=20)), broken=True)
        self.run(world.add_run(self.commits[-1], workflow="rocm", event="schedule", at=ago(hours=16)), broken=True)
        world.contents[WORKFLOW_PATH] = workflow
        world.workflows["rocm"].on_dispatch = self.dispatched

    @property
    def runs(self):
        return [run for run in self.world.runs.values() if run.event == "workflow_dispatch"]

    @property
    def tested(self):
        return [self.commits.index(run.commit) for run in self.runs]

    def dispatched(self, run):
        mishap = self.mishaps.pop(0) if self.mishaps else None
        if mishap != "slow":
            run.created_at -= timedelta(hours=2)
        if mishap == "build":
            log = job_log("conv.cpp:1:1: error: expected ';'", exit_code=1)
            self.world.add_job(run, "linux-rocm / build", conclusion="failure", log=log)
        elif mishap == "lost":
            notes = ["The self-hosted runner lost communication with the server."]
            add_shard(self.world, run, 1, 1, conclusion="failure", annotations=notes, runner=next(self.hosts))
        else:
            broken = self.commits.index(run.commit) >= self.culprit
            self.run(run, broken or mishap == "flake")

    def run(self, run, broken, error=ERROR):
        tests = [TEST] if run.inputs.get("tests-to-include") == "test_nn" else [TEST, OTHER_TEST]
        output = [f"ROCm version: {self.environment['rocm']}"]
        output += [f"ROCk module version {self.environment['driver']} is loaded"]
        output += [f"FAILED test/{TEST} - {error}"] if broken else []
        conclusion = "failure" if broken else "success"
        steps = [Step("Set up job", SETUP_SECONDS), Step("Test", sum(map(FILE_SECONDS.get, tests)), conclusion)]
        log = job_log(*output, exit_code=int(broken))
        job = add_shard(self.world, run, 1, 1, conclusion=conclusion, log=log, steps=steps, runner=next(self.hosts))
        cases = {test: Case(test, seconds=FILE_SECONDS[test]) for test in tests}
        if broken:
            cases[TEST] = cases[TEST]._replace(outcome="failed", message=error)
        add_report(self.world, job, *cases.values())
        return job
