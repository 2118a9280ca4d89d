"""The tabs, the search box, and what a small project is spared."""

import re

import pytest

from hud.ci.models import Lane
from hud.simulator.formats import Case, job_log
from hud.triage.models import Incident
from hud.ui.views.navigation import SECTIONS
from ingest.parsers.pasted_urls import parse_pasted_url
from tests.support.clock import ago
from tests.support.histories import add_report, add_shard, trunk_run
from tests.support.pages import crawl, text_of
from tests.support.routes import routes

REPO = "/repos/example/torch"
GITHUB = "https://github.com/example/torch"
FAILING = {"conclusion": "failure", "log": job_log("KeyError: 'x'", exit_code=1)}


def labels(response, navigation):
    return re.findall(r">([^<>]+)</a>", re.search(f'aria-label="{navigation}".*?</nav>', response.text, re.S)[0])


def test_the_navigation_names_only_real_pages_and_each_once():
    named = [name for entries in SECTIONS.values() for entry in entries for name in (entry.page, *entry.also.split())]
    assert len(named) == len(set(named))
    assert set(named) <= {route.name for route in routes()}


@pytest.mark.slow
def test_a_small_project_meets_no_word_of_gpus_or_shards(world, sync, client):
    for hours, outcome in ((30, {}), (20, FAILING), (10, FAILING)):
        world.add_job(trunk_run(world, hours), "test", runner="GitHub Actions 2", **outcome)
    pull = world.add_pull(ago(hours=5))
    world.add_job(world.add_run(pull.head, pull=pull), "test", runner="GitHub Actions 2", **FAILING)
    sync()
    pages = {url: page for url, page in crawl(client, f"{REPO}/").items() if "html" in page["Content-Type"]}
    assert labels(pages[f"{REPO}/"], "Sections") == ["Triage", "Commits", "Fleet", "Reports"]
    assert labels(pages[f"{REPO}/pools"], "Pages") == ["Pools", "Lanes", "Compare"]
    furniture = re.compile(r".{0,30}(?:GPU(?! HUD)|ROCm|MI\d00|[Ss]hard).{0,30}")
    assert {words for page in pages.values() for words in furniture.findall(text_of(page))} == set()
    assert "Hosts" in labels(client.get(f"{REPO}/hosts"), "Pages")


def test_a_gpu_family_is_spared_the_failures_of_workflows_that_do_not_test_it(world, sync, client):
    for hours, outcome in ((30, {}), (20, FAILING), (10, FAILING)):
        run = trunk_run(world, hours)
        add_shard(world, run, 1, 1)
        world.add_job(world.add_run(run.commit, workflow="docs"), "build", **outcome)
    sync()
    # Only the commit to rebase on names it, since that has every workflow's code.
    assert "KeyError" not in text_of(client.get(f"{REPO}/")).partition("Choose the lanes")[2]
    assert "KeyError" in text_of(client.get(f"{REPO}/?gpu=all"))


def test_where_no_commit_is_green_in_all_each_workflow_has_its_own(world, sync, client):
    runs = [trunk_run(world, hours, workflow=name) for hours, name in ((9, "nightly"), (5, "periodic"))]
    for run in runs:
        world.add_job(run, "test")
    sync()
    text = text_of(client.get(f"{REPO}/green"))
    assert [f"git rebase {run.commit.sha[:12]}" in text for run in runs] == [True, True]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("/pull/7/files#diff-1", ("pull", "7")),
        ("/pull/7/commits/abcdef01", ("commit", "abcdef01")),
        ("/pull/7/checks?check_run_id=123456", ("job", "123456")),
        ("/actions/runs/99/attempts/2", ("run", "99")),
        ("/actions/runs/99/job/123456?pr=7#step:4:1", ("job", "123456")),
        ("/runs/123456", ("job", "123456")),
        ("/tree/release%2F2.9/", ("branch", "release/2.9")),
        (".git", ("repository", "")),
        ("/actions", ("repository", "")),
    ],
)
def test_a_url_points_at_one_thing(rest, expected):
    assert parse_pasted_url(GITHUB + rest) == ("example/torch", *expected)


def test_search_opens_what_is_named_or_says_why_not(world, sync, client):
    for hours, outcome in ((30, {}), (20, FAILING), (10, FAILING)):
        job = add_shard(world, trunk_run(world, hours), 1, 1, **outcome)
    add_report(world, job, Case("test_a.py::test_x"), Case("test_a.py::test_xy"))
    pull = world.add_pull(ago(hours=5), author="kim")
    add_shard(world, world.add_run(pull.head, pull=pull), 1, 1)
    sync()
    lane = Lane.objects.get()
    incident = Incident.objects.first()
    expected = {
        f"github.com/Example/Torch/pull/{pull.number}": f"/example/torch/pull/{pull.number}",
        f"example/torch#{pull.number}": f"/example/torch/pull/{pull.number}",
        "https://hud.pytorch.org/hud/example/torch/main/1?per_page=50": "/hud/example/torch/main",
        GITHUB: f"{REPO}/",
        "test_a.py::test_x": f"{REPO}/test?id=test_a.py%3A%3Atest_x",
        lane.name: f"{REPO}/lane?id={lane.pk}",
        f"incident {incident.pk}": f"{REPO}/incidents/{incident.pk}",
    }
    assert {phrase: client.get(f"{REPO}/search", {"q": phrase}).get("Location") for phrase in expected} == expected

    def answer(phrase):
        return text_of(client.get(f"{REPO}/search", {"q": phrase}))

    assert "other/torch is not among" in answer(f"https://github.com/other/torch/pull/{pull.number}")
    assert "This pull request of example/torch has not been read" in answer(f"{GITHUB}/pull/999")
    assert f"#{pull.number}" in text_of(client.get(f"{REPO}/pulls?text=@Kim"))
    assert "No pull request matches this author" in text_of(client.get(f"{REPO}/pulls?text=lee"))
