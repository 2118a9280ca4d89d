"""A history in which one host of three fails a test that passes elsewhere."""

from datetime import timedelta

from hud.simulator.formats import Case, job_log
from hud.simulator.runners import Runner
from tests.support.histories import MI200, add_report, add_shard

BAD = "gpu-host-2"
CONV = "test_nn.py::TestNN::test_conv"
POOL = "test_nn.py::TestNN::test_pool"
HANG = "HW Exception by GPU node-2 (Agent handle: 0x55d1) reason :GPU Hang"


def add_bad_host(world, now, commits=5):
    """Each commit runs on each host. Returns the bad host's runner and its failed jobs."""
    failed = []
    for hours in range(commits + 1, 1, -1):
        run = world.add_run(world.add_commit(now - timedelta(hours=hours)), workflow="rocm")
        for number in (1, 2, 3):
            host = f"gpu-host-{number}"
            job = run_tests(world, run, host, fails=host == BAD, shard=(number + hours) % 3 + 1)
            failed += [job] if host == BAD else []
    world.runners += [Runner(f"gpu-host-{number}", [MI200, "rack-7"], of_organization=True) for number in (1, 2, 3)]
    return world.runners[1], failed


def run_tests(world, run, host, *, fails=False, tests=(CONV, POOL), shard=1, **options):
    log = job_log(f"FAILED test/{CONV} - RuntimeError: {HANG}", exit_code=1) if fails else job_log("2 passed")
    job = add_shard(world, run, shard, 3, runner=host, conclusion="failure" if fails else "success", log=log, **options)
    cases = [
        Case(test, "failed", message=f"RuntimeError: {HANG}") if fails and test == CONV else test for test in tests
    ]
    add_report(world, job, *cases)
    return job


def accept_burn_in_runs(world, inputs="runner: {}", **options):
    """A dispatched run goes to the runner that has the label in its input, and ends at once."""

    def on_dispatch(run):
        runner = next(runner for runner in world.runners if run.inputs["runner"] in runner.labels)
        run_tests(world, run, runner.name, seconds=0, **options)

    workflow = world.workflows["rocm"]
    world.contents[workflow.path] = f"on: {{workflow_dispatch: {{inputs: {{{inputs}}}}}}}\njobs: {{}}"
    workflow.on_dispatch = on_dispatch
