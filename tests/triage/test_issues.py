"""Waivers from the local GitHub's issues."""

from hud.core.models import Notice
from hud.triage.models import JobVerdict, Waiver
from tests.support.clock import ago
from tests.support.histories import add_shard, requests_to, trunk_run

TITLE = "UNSTABLE ci / linux-rocm / test (default)"


def test_an_issue_waives_a_job_until_it_turns_out_to_have_been_closed_before(world, sync):
    add_shard(world, trunk_run(world), conclusion="failure")
    issue = world.add_issue(ago(days=90), TITLE, labels=["unstable"])
    sync()
    assert JobVerdict.objects.values_list("verdict", "evidence").get() == ("unstable", {"issues": [issue.number]})
    issue.closed_at = ago(hours=5)
    sync()
    assert JobVerdict.objects.get().verdict == "unknown"


def test_an_issue_that_is_renamed_loses_its_waiver(world, sync):
    issue = world.add_issue(ago(hours=1), "DISABLED test_x (__main__.TestNN)", body="Platforms: rocm")
    sync()
    assert Waiver.objects.values_list("test", "platforms").get() == ("TestNN::test_x", ["rocm"])
    issue.title = "test_x is slow"
    sync()
    assert not Waiver.objects.exists()


def test_thousands_of_issues_cost_a_few_requests_at_first_and_then_one_a_poll(world, github, sync):
    world.add_issue(ago(days=400), TITLE, labels=["unstable"])
    for number in range(1500):
        world.add_issue(ago(minutes=10 * number + 1), "Something is wrong")
    sync()
    assert (len(requests_to(github, "issues")), Waiver.objects.count()) == (10, 1)
    sync()
    sync()
    assert [request.status for request in requests_to(github, "issues")[10:]] == [200, 304]


def test_a_token_that_may_not_read_issues_is_noticed_and_stops_nothing(github, sync):
    github.fail("issues", "forbidden")
    sync()
    assert Notice.objects.get().text.startswith("UNSTABLE and DISABLED issues could not be read")
