"""Each branch's own verdicts, and failing tests across branches and repositories."""

import pytest

from hud.core.models import Repository
from hud.simulator.formats import Case
from hud.simulator.github import LocalGitHub
from hud.simulator.world import World
from hud.sync.services.repositories import add_repository, request_sync
from tests.support.clock import ago
from tests.support.histories import add_report, add_shard, trunk_run
from tests.support.pages import text_of
from tests.support.releases import RELEASE, TEST, api, history, run_test
from tests.support.work import drain

PAGE = "/repos/example/torch/branches"
FIX = {"message": "Seed the state", "files": ["aten/rnn/dropout.cpp"]}


def states_and_fixes(client):
    [item] = api(client, "branch-tests")["items"]
    assert item["test"] == TEST
    fixes = [(fix["state"], [commit["sha"] for commit in fix["candidates"]]) for fix in item["fixes"]]
    return {(result["repository"], result["branch"]): result["state"] for result in item["results"]}, fixes


def verdict(client, pull):
    return api(client, f"pulls/{pull.number}")["jobs"][0]["verdict"]


@pytest.mark.parametrize(
    ("marks", "state", "candidates", "words"),
    [
        (".FF--..", "passing", [4, 3, 5], "and now passes"),
        (".FF-s", "skipped", [4, 3], "is only skipped"),
        (".FFs-.", "passing", [4, 5], "and now passes"),
        (".FF.s", "skipped", [3], "is only skipped"),
    ],
)
def test_the_commits_that_fixed_it_on_main_are_candidates(world, sync, client, marks, state, candidates, words):
    main = history(world, marks, hours=30, commits={4: FIX})
    history(world, "FF", hours=28.5, branch=RELEASE)
    sync()
    assert states_and_fixes(client) == (
        {("example/torch", "main"): state, ("example/torch", RELEASE): "failing"},
        [(state, [main[index].sha for index in candidates])],
    )
    text = text_of(client.get(PAGE))
    assert words in text
    assert (f"git cherry-pick -x {main[4].sha}" in text) == (state == "passing")


@pytest.mark.slow
def test_a_test_that_fails_on_main_again_has_no_candidates(world, sync, client):
    history(world, ".FF..FF", hours=30)
    history(world, "FF", hours=28.5, branch=RELEASE)
    sync()
    assert states_and_fixes(client) == (
        {("example/torch", "main"): "failing", ("example/torch", RELEASE): "failing"},
        [],
    )


def test_a_green_job_without_a_report_is_not_called_a_pass(world, sync, client):
    history(world, ".FF", hours=30)
    [fix] = history(world, ".", hours=20, reported=False)
    history(world, "FF", hours=28.5, branch=RELEASE)
    sync()
    assert states_and_fixes(client)[1] == [("unseen", [fix.sha])]
    assert "no report says whether it still runs" in text_of(client.get(PAGE))


def test_a_fix_from_before_the_stored_jobs_is_found_by_its_message_until_it_is_picked(world, sync, client):
    main = history(world, "---.", hours=30, commits={1: {"message": "Use a descriptor\n\nFixes test_rnn_dropout"}})
    history(world, "F", hours=29.5, branch=RELEASE)
    sync()
    assert states_and_fixes(client)[1] == [("passing", [main[1].sha])]
    history(world, "-", hours=9, branch=RELEASE, commits={0: {"message": f"(cherry picked from commit {main[1].sha})"}})
    sync()
    text = text_of(client.get(PAGE))
    assert f"Backport to {RELEASE}: ✓merged" in text
    assert "git cherry-pick" not in text
    history(world, ".", hours=8, branch=RELEASE)
    sync()
    assert "No test is known to fail on any of the 2 branches" in text_of(client.get(PAGE))


@pytest.mark.slow
def test_a_fork_is_compared_with_its_upstream_by_those_who_may_see_both(world, github, sync, client, settings):
    upstream = World("up/torch")
    main = history(upstream, ".FF.", hours=30)
    history(world, "-", hours=40, commits={0: {"message": "<i>"}})
    history(world, "FF", hours=20, branch="release/<i>", error="<i>")
    sync(upstream="Up/Torch")
    assert "The upstream is not among" in text_of(client.get(PAGE))
    with LocalGitHub(upstream, token=github.token) as server:
        settings.GITHUB_API_URL = server.url
        request_sync(add_repository(upstream.name), ago(days=9))
        drain()
    failing = {("example/torch", "release/<i>"): "failing"}
    assert states_and_fixes(client) == ({("up/torch", "main"): "passing", **failing}, [("passing", [main[3].sha])])
    page = client.get(PAGE)
    assert "failed with another error, and now passes" in text_of(page)
    assert "<i>" not in page.text
    assert f'href="/up/torch/commit/{main[3].sha}"' in page.text

    Repository.objects.filter(slug="example/torch").update(private=True)
    assert api(client, "branch-tests", "up/torch")["items"] == []
    assert "example/torch" not in client.get("/repos/up/torch/branches").text
    routes = [PAGE, *(f"/api/v1/repos/example/torch/{route}" for route in ("branch-tests", "backports"))]
    assert {client.get(route).status_code for route in routes} == {404}


@pytest.mark.slow
def test_a_pull_request_is_judged_against_its_own_target(world, sync, admin_client):
    history(world, "...", hours=30)
    history(world, ".FF", hours=27, branch="internal")
    pull = world.add_pull(ago(hours=9), base_branch="internal", files=["torch/nn.py"])
    run_test(world, pull.head, "F", pull=pull)
    sync()
    assert verdict(admin_client, pull) == "new"
    assert "Releases" not in text_of(admin_client.get("/repos/example/torch/"))

    admin_client.post("/repos/example/torch/releases/settings", {"release_branches": "intern*"})
    drain()
    assert verdict(admin_client, pull) == "broken_trunk"
    grid = admin_client.get("/hud/example/torch/internal")
    assert "Releases" in text_of(grid)
    assert 'href="/repos/example/torch/?branch=internal"' in grid.text
    assert "internal has been red" in text_of(admin_client.get("/repos/example/torch/?branch=internal"))
    assert "main is green" in text_of(admin_client.get("/repos/example/torch/"))

    pull.base_branch = "main"
    pull.edited_at = ago(hours=1)
    sync()
    assert verdict(admin_client, pull) == "new"


def test_a_release_branchs_triage_lists_only_what_hit_it(world, sync, client):
    history(world, ".", hours=40)
    history(world, ".", hours=39, branch=RELEASE)
    for hours in (30, 20, 10):
        job = add_shard(world, trunk_run(world, hours), 1, 1)
        add_report(world, job, Case(TEST, reruns=1, message="TimeoutError"))
    sync()
    assert "is flaky" in text_of(client.get("/repos/example/torch/"))
    assert "is flaky" not in text_of(client.get("/repos/example/torch/", {"branch": RELEASE}))
