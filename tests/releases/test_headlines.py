"""The pages of branches and backports open with their worst row, and leave no release branch out."""

import re

from hud.simulator.formats import job_log
from tests.support.clock import ago
from tests.support.histories import MI300
from tests.support.pages import headline_of, text_of
from tests.support.releases import RELEASE, backport_pull, history, run_test

BRANCHES = "/repos/example/torch/branches"
BACKPORTS = "/repos/example/torch/backports"


def test_a_branch_that_does_not_build_is_red(world, sync, client):
    history(world, ".", hours=9)
    run = world.add_run(world.add_commit(ago(hours=3), branch=RELEASE), branch=RELEASE)
    world.add_job(run, "build", conclusion="failure", log=job_log("error: no compiler", exit_code=1))
    sync()
    assert headline_of(client.get(BRANCHES)).startswith("✕ 1 of 2 branches is red. No test is known to fail")


def test_the_branches_page_counts_the_tests_that_fail_on_other_gpus(world, sync, client):
    history(world, ".", hours=9)
    history(world, "F", hours=5, branch=RELEASE, pool=MI300)
    sync()
    assert "Hidden by the filters: 1 failing test" in text_of(client.get(BRANCHES, {"gpu": "mi200"}))
    assert "Hidden" not in text_of(client.get(BRANCHES, {"gpu": "mi300"}))


def test_every_release_branch_has_a_column_and_what_it_lacks_can_be_listed(world, sync, client):
    bare, newest = "release/2.6", "release/2.9"
    for branch in ("main", bare, RELEASE, newest):
        history(world, ".", hours=20, branch=branch)
    original = world.add_pull(ago(hours=10), base_branch=newest, title="Fix the norm")
    run_test(world, world.merge(original, ago(hours=9)), ".", branch=newest)
    backport = backport_pull(world, original, RELEASE)
    run_test(world, backport.head, "F", pull=backport)
    world.merge(backport, ago(hours=1))
    sync()
    response = client.get(BACKPORTS)
    assert re.search(rf"{bare} missing {RELEASE} ✓merged .* {newest} ✓original", text_of(response))
    assert headline_of(response) == "✕ No backport is waiting. CI fails on 1 backport below."
    lacking = [
        onto
        for onto in ("", bare, RELEASE, newest)
        if "Fix the norm" in text_of(client.get(BACKPORTS, {"state": "missing", "onto": onto}))
    ]
    assert lacking == ["", bare]
