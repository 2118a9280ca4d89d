import pytest

from hud.ci.models import Job, JobLog, Lane, Run, conditions
from hud.core.links import absolute_url
from hud.core.models import Repository
from tests.support.clock import NOW

JOBS = {
    "plain": {},
    "failed": {"conclusion": "failure", "failed": True},
    "timed out": {"conclusion": "cancelled", "failed": True},
    "cancelled": {"conclusion": "cancelled"},
    "skipped": {"conclusion": "skipped"},
    "running": {"status": "in_progress", "conclusion": None},
    "branch": {"origin": "branch"},
    "fork": {"origin": "pull", "from_fork": True},
    "other": {"origin": "other"},
    "verification": {"mode": "rerun_disabled_tests"},
    "leak check": {"mode": "mem_leak_check"},
}


def add_job(repository, job_id, name, *, mode="", from_fork=False, failed=False, **fields):
    shared = {"status": "completed", "conclusion": "success", "origin": "trunk"} | fields
    shared |= {"id": job_id, "repository": repository, "attempt": 1, "created_at": NOW}
    lane = Lane.objects.create(repository=repository, digest=name, mode=mode)
    run = Run.objects.create(workflow_key=1, from_fork=from_fork, updated_at=NOW, **shared)
    job = Job.objects.create(run=run, lane=lane, name=name, failed=failed, check_run_id=job_id, **shared)
    JobLog.objects.create(job=job, found=True)


@pytest.fixture
def repository(db):
    repository = Repository.objects.create(full_name="acme/Kernels", slug="acme/kernels", since=NOW)
    for job_id, (name, fields) in enumerate(JOBS.items(), 1):
        add_job(repository, job_id, name, **fields)
    return repository


@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("finished", {"running"}),
        ("passed", {"failed", "timed out", "cancelled", "skipped", "running"}),
        ("passed_or_failed", {"cancelled", "skipped", "running"}),
        ("not_skipped", {"skipped"}),
        ("on_trunk", {"branch", "fork", "other"}),
        ("on_any_branch", {"fork", "other"}),
        ("of_named_commit", {"other"}),
        ("not_from_fork", {"fork"}),
        ("verifications", set(JOBS) - {"verification"}),
        ("not_verifications", {"verification"}),
        ("evidence", {"other", "verification"}),
    ],
)
def test_a_filter_keeps_the_same_jobs_directly_and_across_a_relation(repository, name, left_out):
    jobs = getattr(Job.objects, name)()
    logs = JobLog.objects.filter(getattr(conditions, name)("job__"))
    assert {job.name for job in jobs} == {log.job.name for log in logs} == set(JOBS) - left_out


def test_an_operator_says_which_modes_are_no_evidence(repository, settings, tmp_path):
    settings.HUD_CONVENTIONS = tmp_path / "conventions.toml"
    settings.HUD_CONVENTIONS.write_text('[jobs]\nverification_modes = ["mem_leak_check"]\n')
    assert set(JOBS) - {job.name for job in Job.objects.evidence()} == {"other", "leak check"}


def test_a_model_knows_its_page(repository, settings):
    settings.HUD_BASE_URL = "https://hud.example.com"
    job = Job.objects.get(pk=1)
    assert repository.get_absolute_url() == "/repos/acme/Kernels/"
    assert job.run.get_absolute_url() == "/acme/Kernels/run/1"
    assert job.lane.get_absolute_url() == f"/repos/acme/Kernels/lane?id={job.lane_id}"
    assert absolute_url(job.get_absolute_url()) == "https://hud.example.com/acme/Kernels/job/1"
