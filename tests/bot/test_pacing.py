"""Writes keep to GitHub's secondary limits, and one that is refused holds up only other writes."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from hud.bot.queries.settings import bot_settings
from hud.ci.models import Job
from hud.core.models import Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.github.models import Budget
from hud.github.services import pacing
from hud.github.services.budget import SharedBudget
from hud.site import worker
from ingest.sources.errors import PausedError, UnavailableError, WritesPausedError
from tests.support.clock import NOW
from tests.support.pages import text_of
from tests.support.pull_requests import comments_on, land, propose, shard
from tests.support.work import drain


@pytest.fixture
def pulls(world, clock, settings, monkeypatch):
    """Three pull requests that each need a check and a comment, at the default pace on a clock that sleeping moves."""
    settings.HUD_GITHUB_WRITES_PER_MINUTE = 60
    monkeypatch.setattr(pacing, "time", SimpleNamespace(sleep=clock.shift))
    proposed = [propose(world) for _ in range(3)]
    for _, run in proposed:
        shard(world, run)
    return [pull for pull, _ in proposed]


def write_statuses(github):
    return [request.status for request in github.requests if request.method != "GET"]


def test_writes_are_a_second_apart_and_stop_at_the_hourly_limit(github, pulls, switch_on, poll, settings):
    github.quirks.creations_per_hour = settings.HUD_GITHUB_CREATIONS_PER_HOUR = 4
    switch_on()
    poll(minutes=58)
    assert write_statuses(github) == [201] * 4
    poll(minutes=3)
    assert (write_statuses(github), [len(comments_on(pull)) for pull in pulls]) == ([201] * 6, [1, 1, 1])


@pytest.mark.parametrize("fault", ["submitted_too_quickly", "secondary_limit_without_retry_after"])
def test_a_refused_write_is_sent_later_while_reading_goes_on(world, github, pulls, switch_on, poll, client, fault):
    github.fail("add_comment", fault)
    repository = switch_on()
    land(world)
    poll(seconds=30)
    assert (Job.objects.count(), len(write_statuses(github))) == (4, 2)
    assert "GitHub rate limits writes until" in text_of(client.get("/repos/example/torch/bot"))
    poll()
    assert ([len(comments_on(pull)) for pull in pulls], bot_settings(repository).mode) == ([1, 1, 1], "on")


def test_posting_from_the_command_line_says_when_writes_go_on(world, pulls, sync):
    sync()
    Budget.objects.update(writes_paused_until=timezone.now() + timedelta(minutes=5))
    with pytest.raises(CommandError, match=r"Try again after \d\d:\d\d UTC"):
        call_command("comment", world.name, str(pulls[0].number), "--post")


def test_one_worker_writes_at_a_time_and_a_killed_one_is_waited_out(db, clock):
    with pacing.paced_write(SharedBudget(None), creates=True):
        with pytest.raises(WritesPausedError), pacing.paced_write(SharedBudget(None), creates=True):
            pytest.fail("a second worker wrote")
        clock.shift(pacing.LOCK_TIMEOUT + timedelta(seconds=1))
        with pacing.paced_write(SharedBudget(None), creates=True):
            assert len(Budget.objects.get().creation_times) == 2


@pytest.mark.parametrize(
    "error", [UnavailableError("cannot reach Jenkins"), PausedError("Slack", NOW + timedelta(days=1))]
)
def test_another_services_outage_does_not_pause_github(sync, monkeypatch, error):
    def fail(work):
        raise error

    monkeypatch.setitem(worker.HANDLERS, WorkKind.JENKINS, fail)
    queue.enqueue([queue.new_work(sync(), WorkKind.JENKINS, "", Priority.LISTING, needs_github=False)])
    drain()
    work = Work.objects.get()
    assert (work.needs_github, work.set_aside, work.due_at > timezone.now()) == (False, False, True)
    assert list(Budget.objects.values_list("paused_until", "problem")) == [(None, "")]
