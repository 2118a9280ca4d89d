import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hud.ci.models import Lane
from tests.support.clock import ago
from tests.support.histories import MI300, add_shard, trunk_run
from tests.support.pages import text_of

GRID = "/hud/example/torch/main"


def marks(response):
    """The cells of each row, newest commit first."""
    rows = response.text.partition("<tbody>")[2].split("<tr>")[1:]
    return [[a or b for a, b in re.findall(r'<td><a class="(\w+)"|<td class="(absent)"', row)] for row in rows]


def test_a_missing_shard_and_an_untested_commit_do_not_look_like_a_pass(world, sync, client):
    whole = trunk_run(world, 9)
    add_shard(world, whole, 1)
    add_shard(world, whole, 2)
    add_shard(world, trunk_run(world, 6), 1)
    world.add_commit(ago(hours=3))
    sync()
    assert marks(client.get(GRID)) == [["absent"], ["missing"], ["passed"]]
    opened = client.get(f"{GRID}?open={Lane.objects.get().pk}")
    assert marks(opened) == [["absent", "absent"], ["passed", "missing"], ["passed", "passed"]]


def test_a_folded_cell_shows_its_worst_shard_and_leads_to_it(world, sync, client):
    run = trunk_run(world)
    add_shard(world, run, 1)
    failed = add_shard(world, run, 2, conclusion="failure")
    sync()
    response = client.get(GRID)
    assert f'<a class="unknown" href="/example/torch/job/{failed.id}" title="1 unknown, 1 passed">' in response.text
    assert "1 of 1 lane on main is red" in text_of(response)


def test_a_pass_on_a_rerun_is_marked(world, sync, client):
    run = trunk_run(world)
    world.rerun(run, [world.add_job(run, conclusion="failure")], ago(hours=1))
    sync()
    assert marks(client.get(GRID)) == [["rerun"]]


def test_runs_that_do_not_test_trunk_stay_off_its_grid(world, sync, client):
    run = trunk_run(world)
    world.add_job(run)
    world.add_job(world.add_run(run.commit, workflow="bot", event="issue_comment"), conclusion="failure")
    sync()
    assert marks(client.get(GRID)) == [["passed"]]


def test_lanes_are_filtered_by_gpu_and_name(world, sync, client):
    run = trunk_run(world)
    add_shard(world, run, 1, 1)
    add_shard(world, run, 1, 1, pool=MI300, prefix="newer", conclusion="cancelled")
    sync()
    assert marks(client.get(f"{GRID}?gpu=mi200")) == [["passed"]]
    assert marks(client.get(f"{GRID}?name=NEWER")) == [["cancelled"]]
    assert "No lane fits these filters" in text_of(client.get(f"{GRID}?gpu=mi100"))


def test_a_branch_may_hold_slashes_and_need_not_be_trunk(world, sync, client):
    world.add_commit(ago(hours=9))
    world.add_job(world.add_run(world.add_commit(ago(hours=3), branch="team/a/b"), branch="team/a/b"))
    sync()
    assert marks(client.get(f"{GRID}?branch=team/a/b", follow=True)) == [["passed"]]


@pytest.mark.slow
def test_the_number_of_queries_does_not_grow_with_the_grid(world, sync, client):
    counts = []
    for hours in (range(30, 28, -1), range(20, 2, -1)):
        for hour in hours:
            add_shard(world, trunk_run(world, hour), prefix=f"lane-{hour}", conclusion="failure")
        sync()
        with CaptureQueriesContext(connection) as queries:
            client.get(GRID)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_many_lanes_fold_into_their_workflows_until_one_is_opened(world, sync, client):
    commit = world.add_commit(ago(hours=3))
    for workflow, jobs in (("big", 40), ("small", 2)):
        run = world.add_run(commit, workflow=workflow)
        for number in range(jobs):
            world.add_job(run, f"job {number}", runner=None, conclusion="failure" if number == 7 else "success")
    sync()
    assert marks(client.get(GRID)) == [["unknown", "passed"]]
    assert marks(client.get(f"{GRID}?open=w:small")) == [["unknown", "passed", "passed"]]


def test_a_retired_lane_does_not_keep_trunk_red(world, sync, client):
    world.add_job(trunk_run(world, 24 * 20), "old", conclusion="failure")
    world.add_job(trunk_run(world, 3), "new")
    sync()
    assert "No lane on main is red" in text_of(client.get(GRID))
