import pytest

from hud.ci.models import Job, Run
from hud.core.models import Repository
from hud.sync.services.external_jobs import store_commented_build
from ingest.parsers.jenkins_names import BuildName, parse_build_url
from tests.support.clock import ago
from tests.support.pages import crawl
from tests.support.work import drain

SHA = "a" * 40


@pytest.fixture
def repository(db):
    return Repository.objects.create(full_name="a/b", slug="a/b", local=True, private=False, since=ago(days=9))


def comment(repository, result, number=3, hours=1):
    links = [("Build artifacts", f"http://ci.invalid:8080/job/team/job/ci/job/PR-7/{number}/artifact")]
    facts = {"sha": SHA, "pull": 7, "branch": "fix", "at": ago(hours=hours), "links": links}
    return store_commented_build(repository, comment_id=number, result=result, **facts)


@pytest.mark.parametrize(
    ("result", "conclusion", "failed"),
    [
        ("SUCCESS", "success", False),
        ("FAILURE", "failure", True),
        ("UNSTABLE", "failure", True),
        ("ABORTED", "cancelled", False),
        ("NOT_BUILT", "skipped", False),
        ("NOVEL", "novel", False),
    ],
)
def test_results(repository, result, conclusion, failed):
    comment(repository, result)
    comment(repository, result)
    job = Job.objects.get()
    assert (job.conclusion, job.failed, job.run.workflow, job.name, job.pull) == (
        conclusion,
        failed,
        "Jenkins",
        "team/ci",
        7,
    )
    assert -(2**53) < job.id < 0
    assert -(2**53) < job.run_id < 0


def test_the_later_build_has_the_greater_run_id(repository):
    comment(repository, "SUCCESS", number=4, hours=1)
    comment(repository, "FAILURE", number=3, hours=2)
    assert [run.title for run in Run.objects.order_by("id")] == ["team/ci/PR-7 #3", "team/ci/PR-7 #4"]


@pytest.mark.slow
def test_pages_link_to_jenkins_and_offer_no_rerun(repository, admin_client):
    Repository.objects.update(html_url="https://github.com/a/b")
    [job] = comment(repository, "FAILURE")
    drain()
    pages = crawl(admin_client, f"/a/b/job/{job.id}")
    page = pages[f"/a/b/job/{job.id}"].text
    assert "http://ci.invalid:8080/job/team" in page
    assert "actions/runs" not in page
    assert "Re-run" not in page
    assert pages[f"/a/b/run/{job.run_id}"].status_code == 200
    assert admin_client.get(f"/api/v1/repos/a/b/jobs/{job.id}").json()["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("http://ci/blue/organizations/jenkins/team%2Fci/detail/PR-7/3//pipeline", ("team", "ci", "PR-7")),
        ("http://ci/blue/organizations/jenkins/nightly/detail/nightly/3/pipeline", ("nightly",)),
        ("http://ci/blue/organizations/jenkins/ci/detail/release%2F2.7/3", ("ci", "release%2F2.7")),
        ("https://ci/jenkins/view/all/job/ci/job/release%252F2.7/3/console", ("ci", "release%2F2.7")),
        ("https://ci/job/my%20job/gpu=mi300/3/", ("my job",)),
    ],
)
def test_urls_of_builds(url, path):
    assert parse_build_url(url) == BuildName(path, 3)
