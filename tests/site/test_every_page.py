"""Walks every link of a small repository whose names are all hostile."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

from hud.core.models import Repository
from hud.simulator.formats import Case, job_log
from tests.support.clock import ago
from tests.support.histories import add_report, add_shard
from tests.support.pages import crawl

pytestmark = pytest.mark.long

MARKUP = "<script>x</script>\"'<i>"
TEST = f"test_nn.py::TestNN::test_a[{MARKUP}]"


@pytest.fixture
def history(world, sync):
    def add_jobs(run, outcome):
        error = f"ValueError: {MARKUP}"
        log = job_log(error, exit_code=1) if outcome == "failed" else job_log("ok")
        conclusion = "failure" if outcome == "failed" else "success"
        job = add_shard(world, run, 1, 1, prefix=MARKUP, runner=f"host{MARKUP}", conclusion=conclusion, log=log)
        add_report(world, job, Case(TEST, outcome, message=error), Case(f"{TEST}b", reruns=1, message=error))

    for hours, outcome in ((30, "passed"), (20, "failed"), (10, "failed"), (5, "failed")):
        add_jobs(
            world.add_run(world.add_commit(ago(hours=hours), message=MARKUP, author=MARKUP), workflow=MARKUP), outcome
        )
    pull = world.add_pull(ago(hours=4), title=MARKUP, files=[MARKUP], labels=[MARKUP], branch="<i>")
    add_jobs(world.add_run(pull.head, pull=pull, workflow=MARKUP), "failed")
    return sync()


@pytest.mark.slow
def test_every_page_of_a_repository(history, admin_client, settings, subtests):
    pages = crawl(admin_client, "/")
    api = [f"/api/v1/repos/example/torch/{route}" for route in ("jobs", "pulls/1", "tests", "hosts", "incidents")]
    # Access is decided by the path, so one URL of each will do.
    urls = [*{url.partition("?")[0]: url for url in pages if "example/torch" in url}.values(), *api]

    with subtests.test("every link works"):
        assert {url: page.status_code for url, page in pages.items() if page.status_code != 200} == {}
        names = {page.resolver_match.url_name for page in pages.values()}
        assert names >= {"grid", "commit", "pull", "log", "results"}

    with subtests.test("strangers' text stays text"):
        shown = {url: page.text for url, page in pages.items() if page["Content-Type"].startswith("text/html")}
        assert [url for url, markup in shown.items() if "<script>x" in markup or "<i>" in markup] == []

    with subtests.test("with required login, a stranger is sent to sign in"):
        settings.HUD_REQUIRE_LOGIN = True
        visitor = Client()
        assert {visitor.get(url).status_code for url in ("/", *urls)} == {302, 401}
        assert [visitor.get(path).status_code for path in ("/healthz", "/accounts/sign-in")] == [200, 200]
        visitor.force_login(User.objects.create_user("reader"))
        assert visitor.get("/hud/example/torch/main").status_code == 200

    settings.HUD_REQUIRE_LOGIN = False
    triager = Client()
    triager.force_login(User.objects.create_user("triager", is_staff=True))
    Repository.objects.update(private=True)
    for who, client in (("stranger", Client()), ("triager", triager)):
        with subtests.test("only administrators see any trace of a private repository", who=who):
            assert {client.get(url).status_code for url in urls} == {404}
            assert not any("example/torch" in client.get(page, follow=True).text for page in ("/", "/search?q=test_a"))


def test_every_page_of_an_empty_repository_works(sync, admin_client):
    sync()
    assert {page.status_code for page in crawl(admin_client, "/").values()} == {200}


@pytest.mark.parametrize("url", ["add", *(f"example/torch/{page}" for page in ("settings", "rules", "status/sync"))])
def test_a_change_needs_an_administrator(sync, client, url):
    sync()
    assert client.post(f"/repos/{url}")["Location"].startswith("/accounts/sign-in")
    client.force_login(User.objects.create_user("triager", is_staff=True))
    assert client.post(f"/repos/{url}").status_code == 403
