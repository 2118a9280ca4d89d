import pytest

from hud.bot.models import BotAction, BotCommand
from hud.bot.services import commands, scheduling
from hud.bot.services.threads import writer_for
from tests.support.clock import ago
from tests.support.histories import requests_to
from tests.support.pull_requests import (
    ADD,
    NOT_CLOSE,
    comments_on,
    excuse,
    headline_on,
    land,
    lost_runner,
    propose,
    replies_on,
    say,
    shard,
)


@pytest.fixture
def pull(world):
    """One real failure, and two of the infrastructure."""
    world.permissions["sim-dev-02"] = "write"
    land(world)
    pull, run = propose(world)
    shard(world, run, 1, 3, fails={ADD: NOT_CLOSE})
    for number in (2, 3):
        lost_runner(world, run, number, 3)
    return pull


def repeated_shards(world, pull):
    (run,) = (run for run in world.runs.values() if run.pull is pull)
    return [int(job.name.split(", ")[1]) for job in run.jobs if job.attempt > 1 and job.started_at >= job.created_at]


def test_a_command_needs_only_its_entry_in_the_registry(world, pull, switch_on, poll, monkeypatch):
    def count_failures(context):
        return f"#{context.pull_number} has {len(context.fetch_report().blocking)} to fix, {context.author}."

    monkeypatch.setitem(commands.REGISTRY, "count", commands.CommandSpec(count_failures, "Count the failures."))
    switch_on()
    say(world, pull, "@gpu-hud count")
    say(world, pull, "@gpu-hud help")
    poll()
    count, usage = replies_on(pull)
    assert f"#{pull.number} has 1 to fix, sim-dev-01." in count
    assert "`@gpu-hud count`: Count the failures." in usage


def test_help_is_answered_once_by_polling_under_the_configured_handle(world, pull, switch_on, poll):
    repository = switch_on(handle="ci-helper")
    say(world, pull, "@gpu-hud help")
    say(world, pull, "Thanks!\r\n@CI-Helper help")
    poll()
    for comment in writer_for(repository).comments(pull.number):
        scheduling.comment_seen(repository, comment)
    poll()
    (reply,) = replies_on(pull)
    assert all(f"`@ci-helper {name}`" in reply for name in ("drci", "rerun", "explain", "help"))


def test_a_mistyped_command_gets_the_usage_and_the_nearest(world, pull, switch_on, poll):
    switch_on()
    say(world, pull, "@gpu-hud rerurn")
    say(world, pull, "@gpu-hud @everyone")
    poll()
    first, second = replies_on(pull)
    assert first.startswith("`rerurn` is not a command. Did you mean `rerun`?\n\n- `@gpu-hud drci`")
    assert second.startswith("`@everyone` is not a command.")


def test_bots_itself_issues_and_earlier_comments_are_ignored(world, pull, switch_on, poll):
    world.add_comment(pull, ago(minutes=1), "@gpu-hud help")
    repository = switch_on()
    issue = world.add_issue(ago(hours=1), "A question")
    say(world, pull, "@gpu-hud help", author="sim-other[bot]")
    say(world, pull, "<!-- gpu-hud reply to 1 -->\n@gpu-hud help", author="sim-operator")
    say(world, issue, "@gpu-hud help")
    for comment in (*writer_for(repository).comments(issue.number), {}, {"body": None, "user": None}):
        scheduling.comment_seen(repository, comment)
    poll()
    assert BotCommand.objects.count() == 0


def test_rerun_is_refused_without_write_permission(world, pull, switch_on, poll):
    switch_on()
    say(world, pull, "@gpu-hud rerun")
    poll()
    assert replies_on(pull) == [
        "Nothing was re-run: that needs write permission here, which `sim-dev-01` does not have.\n"
    ]
    assert repeated_shards(world, pull) == []


def test_rerun_repeats_the_excused_jobs_in_turn_and_never_the_real_failure(world, pull, switch_on, poll):
    switch_on()
    for _ in range(2):
        say(world, pull, "@gpu-hud rerun", author="sim-dev-02")
    poll()
    assert replies_on(pull)[0].startswith("Asking GitHub to re-run 2 jobs:")
    assert repeated_shards(world, pull) == [2]
    for _ in range(3):
        poll()
    assert repeated_shards(world, pull) == [2, 3]
    assert list(BotAction.objects.values_list("actor", "state")) == [("sim-dev-02", "done")] * 2
    assert headline_on(pull) == "❌ 1 failure needs your attention"


def test_drci_brings_back_a_deleted_comment_without_a_reply(world, pull, switch_on, poll):
    switch_on()
    poll()
    before = pull.comments.pop().body
    say(world, pull, "@gpu-hud drci")
    poll()
    assert (comments_on(pull), replies_on(pull)) == ([before], [])


def test_explain_is_answered_once_although_the_answer_was_lost(world, github, pull, switch_on, poll):
    switch_on()
    github.fail("add_comment", "answer_lost")
    say(world, pull, "@gpu-hud explain")
    poll()
    poll()
    (reply,) = replies_on(pull)
    assert "Blocks the merge until a push fixes it." in reply


def test_one_person_gets_twenty_answers_an_hour(world, pull, switch_on, poll):
    switch_on()
    for _ in range(25):
        say(world, pull, "@gpu-hud help")
    poll()
    assert len(replies_on(pull)) == 20


def test_polling_reads_only_the_pull_requests_that_gained_a_comment(world, github, pull, switch_on, poll):
    switch_on()
    poll()
    poll()
    github.requests.clear()
    poll()
    assert [request.route for request in github.requests if request.counted] == []
    excuse(pull)
    poll()
    assert requests_to(github, "comments") == []
