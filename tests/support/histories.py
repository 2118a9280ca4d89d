"""Short ways to write the histories that several test modules need."""

from hud.simulator.formats import Case, job_log, junit_xml, zip_archive
from tests.support.clock import ago

MI200 = "linux.rocm.gpu.mi250.1"
MI300 = "linux.rocm.gpu.gfx942.1"


def trunk_run(world, hours=3, **options):
    return world.add_run(world.add_commit(ago(hours=hours)), **options)


def add_shard(world, run, shard=1, of=2, *, pool=MI200, config="default", prefix="linux-rocm", **options):
    name = f"{prefix} / test ({config}, {shard}, {of}, {pool})"
    return world.add_job(run, name, labels=[pool], **options)


def report_zip(*cases, member="test-reports/python-pytest/test_nn/test_nn-1.xml"):
    return zip_archive({member: junit_xml(Case(case) if isinstance(case, str) else case for case in cases)})


def add_report(world, job, *cases, content=None, kind="test-reports", **options):
    name = f"{kind}-runattempt{job.attempt}-test-default-1-2-{job.labels[0]}_{job.id}.zip"
    return world.add_artifact(job.run, name, content or report_zip(*cases), at=job.completed_at, **options)


def requests_to(github, *routes):
    return [request for request in github.requests if request.route in routes]


def add_failed_job(world, hours=3, text="KeyError: 'größe'"):
    job = add_shard(world, trunk_run(world, hours), conclusion="failure", log=job_log(text, exit_code=1))
    add_report(world, job, "test_nn.py::TestNN::test_a", "test_nn.py::TestNN::test_b")
    return job


def add_test_run(world, commit, passes, name="test", **options):
    """Add a run with one job that runs one test, and return the job."""
    test = "test_nn.py::TestNN::test_a"
    error = "AssertionError: off by one"
    log = job_log("1 passed") if passes else job_log(f"FAILED test/{test} - {error}", exit_code=1)
    run = world.add_run(commit, **options)
    job = world.add_job(run, name, conclusion="success" if passes else "failure", labels=[MI300], log=log)
    add_report(world, job, test if passes else Case(test, "failed", message=error))
    return job
