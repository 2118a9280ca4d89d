from datetime import timedelta

import pytest

from hud.ci.models import Job, PullHead, Run, TrunkCommit
from hud.core.models import Notice
from tests.support.clock import ago


def line(branch="main"):
    return list(
        TrunkCommit.objects.filter(branch=branch).order_by("position").values_list("commit__message", flat=True)
    )


def test_trunk_follows_first_parents_whatever_the_dates(world, sync):
    first = world.add_commit(ago(hours=9), message="first")
    side = world.add_commit(ago(hours=5), branch="side", message="side")
    second = world.add_commit(ago(hours=10), message="second", parents=[first])
    world.add_commit(ago(hours=4), message="merge", parents=[second, side])
    sync()
    assert line() == ["first", "second", "merge"]


def test_a_forced_push_drops_commits_from_the_line(world, sync):
    kept = world.add_commit(ago(hours=9), message="kept")
    world.add_commit(ago(hours=8), message="dropped")
    sync()
    world.add_commit(ago(hours=7), message="new", parents=[kept])
    sync()
    assert line() == ["kept", "new"]


def test_an_earlier_start_date_deepens_the_line(world, sync):
    for day in range(150, 0, -1):
        world.add_commit(ago(days=day), message=str(day))
    sync(since=ago(days=5))
    assert len(line()) == 100
    sync(since=ago(days=200))
    assert line() == [str(day) for day in range(150, 0, -1)]


def test_a_release_branch_gets_a_line_of_its_own(world, sync):
    world.add_commit(ago(hours=9), message="root")
    world.add_run(world.add_commit(ago(hours=8), branch="release/2.7", message="fix"), branch="release/2.7")
    sync()
    assert (line(), line("release/2.7")) == (["root"], ["root", "fix"])


@pytest.mark.parametrize(
    ("event", "ref", "expected"),
    [
        ("push", "trunk/" + "a" * 40, ("trunk", "main", None)),
        ("schedule", "main", ("trunk", "main", None)),
        ("push", "ciflow/rocm/" + "1" * 40, ("branch", "ciflow/rocm/" + "1" * 40, None)),
        ("issue_comment", "main", ("other", "main", None)),
        ("workflow_run", "main", ("other", "main", None)),
    ],
)
def test_only_runs_that_test_a_trunk_commit_count_as_trunk(world, sync, event, ref, expected):
    world.add_run(world.add_commit(ago(hours=3)), event=event, branch=ref)
    sync()
    assert Run.objects.values_list("origin", "branch", "pull").get() == expected


def test_each_head_of_a_pull_request_has_its_merge_base(world, sync):
    old_base = world.add_commit(ago(hours=9))
    pull = world.add_pull(ago(hours=8), files=["torch/a.py"])
    first_head = pull.head
    new_base = world.add_commit(ago(hours=7))
    world.add_commit(ago(hours=6))
    world.push(pull, ago(hours=5), onto=new_base, files=["torch/b.py"])
    for head in pull.heads:
        world.add_job(world.add_run(head, pull=pull, branch=f"ciflow/rocm/{pull.number}"))
    sync()
    assert set(Job.objects.values_list("origin", "pull")) == {("pull", pull.number)}
    assert {head.sha: (head.merge_base_sha, head.files) for head in PullHead.objects.all()} == {
        first_head.sha: (old_base.sha, ["torch/a.py"]),
        pull.head.sha: (new_base.sha, ["torch/a.py", "torch/b.py"]),
    }


def test_a_forks_main_branch_is_a_pull_request_not_trunk(world, sync):
    pull = world.add_pull(ago(hours=8), fork="stranger/torch", branch="main")
    world.add_job(world.add_run(pull.head, pull=pull))
    world.push(pull, ago(hours=5))
    sync()
    job = Job.objects.get()
    assert (job.origin, job.pull, job.run.from_fork) == ("pull", pull.number, True)


def test_a_run_is_not_given_to_a_later_pull_request_on_the_same_branch(world, sync):
    closed = world.add_pull(ago(days=5), branch="fix")
    closed.closed_at = closed.created_at + timedelta(hours=5)
    world.add_job(world.add_run(closed.head, pull=closed))
    world.add_pull(ago(hours=5), branch="fix")
    sync()
    assert Job.objects.get().pull == closed.number


def test_a_tag_for_a_pull_request_that_does_not_exist_is_reported(world, sync):
    world.add_run(world.add_commit(ago(hours=3)), branch="ciflow/rocm/999")
    sync()
    assert Notice.objects.get().text == "A run names pull request #999, which GitHub does not have."
