"""From GitHub through a real server, beat, two Celery workers and Redis to an SMTP server."""

import html
import io
import re
from datetime import UTC, datetime, timedelta

import pytest
from PIL import Image

from hud.simulator.github import LocalGitHub
from tests.support.databases import migrated_folder
from tests.support.histories import MI300
from tests.support.mail_servers import mailbox_on, part
from tests.support.processes import environment, hud, serving
from tests.support.pull_requests import ADD, MUL, NOT_CLOSE, lost_runner, shard
from tests.support.servers import free_port, redis_server, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.real_clock]

SET_UP = """
from django.core.management import call_command
from django.utils import timezone
from hud.core.models import Repository
from hud.mail.models import ReportFilter
from hud.mail.models import Subscription
from hud.mail.services.subscriptions import subscribe
call_command("sync", "example/torch", "--since={since}")
for name in ("ann", "gone", "zoe"):
    subscribe(Repository.objects.get(), name + "@example.com", ReportFilter("mi200"), (0, 0, "UTC"), is_list=True)
Subscription.objects.update(next_at=timezone.now())
"""


def write_two_weeks(world, start):
    """A commit lands each midnight. Its one MI200 job holds four GPUs, and its MI300 job must count for nothing.

    First week: each waits 10 minutes and passes in an hour, so 7 x 4 = 28 GPU-hours.
    Second week: each waits 30 minutes and takes two hours, so 56 GPU-hours. One test is broken on Tuesday and
    Wednesday, and another from Saturday on, which leaves 3 of 7 days green. On Friday the runner is lost, which
    wastes 8 GPU-hours. So 5 of 7 jobs fail.
    """
    broken = {8: {ADD: NOT_CLOSE}, 9: {ADD: NOT_CLOSE}, 12: {MUL: "KeyError: 'x'"}, 13: {MUL: "KeyError: 'x'"}}
    for day in range(14):
        commit = world.add_commit(start + timedelta(days=day))
        wait, hours = (10, 1) if day < 7 else (30, 2)
        job = {"pool": "linux.rocm.gpu.mi250.4", "started_at": commit.at + timedelta(minutes=wait)}
        run = world.add_run(commit, workflow="rocm")
        if day == 11:
            lost_runner(world, run, seconds=hours * 3600, **job)
        else:
            shard(world, run, fails=broken.get(day), seconds=hours * 3600, **job)
        if day % 7 == 3:
            lost_runner(world, world.add_run(commit, workflow="other"), pool=MI300)


def words_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def test_the_email_that_arrives_has_the_metrics_of_the_history_and_of_its_pages(world, tmp_path):
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    start = today - timedelta(days=today.weekday() + 14)
    write_two_weeks(world, start)
    with LocalGitHub(world) as github, redis_server(free_port()) as redis, mailbox_on() as mailbox:
        mailbox.refusals["gone@example.com"] = "550 No such user"
        mailbox.answers = ["451 Greylisted"]
        env = environment(migrated_folder(tmp_path), github, REDIS_URL=redis, EMAIL_URL=f"smtp://{mailbox.server}")
        assert hud("shell", "-c", SET_UP.format(since=start.date()), env=env).returncode == 0
        with serving(env=env, log=tmp_path / "serve.log") as server:
            wait_until(lambda: len(mailbox.envelopes) >= 2, "the reports")
            message = mailbox.messages[0]
            markup = part(message, "html")
            text = part(message, "plain")
            links = {html.unescape(link) for link in re.findall(r'href="([^"]+)"', markup)}
            assert all(link.startswith(server.url) for link in links)
            pages = {link: words_of(server.get(link.removeprefix(server.url))) for link in links}
    assert sorted(mailbox.recipients) == ["ann@example.com", "zoe@example.com"]

    assert message["Subject"].startswith("MI200 CI got worse: main was green 43% of the time, down from 100% (")
    metrics = {
        "Queue time, median": ("30 min", "10 min"),
        "Jobs": ("7", "7"),
        "GPU-hours used": ("56.0", "28.0"),
        "GPU-hours in infra failures, flaky re-runs and cancelled jobs": ("8.0", "0.0"),
    }
    for label, (now, before) in metrics.items():
        assert f"{label}: {now} (was {before}" in text
        assert f"{label} {now} {before}" in words_of(markup)
    assert ("Infrastructure: 1 (was 0)" in text, "Infrastructure 1 (was 0)" in words_of(markup)) == (True, True)
    headline_figures = {
        "Time green on main": ("43%", "▼", "100%"),
        "Failure rate": ("71%", "▲", "0%"),
        "Time to result, median": ("2 h 30 min", "▲", "1 h 10 min"),
        "GPU-hours in failed jobs": ("40.0", "▲", "0.0"),
    }
    for label, (now, arrow, before) in headline_figures.items():
        assert f"{label}: {now} (was {before}; worse)" in text
        assert f"{label} {now} {arrow} worse , was {before}" in words_of(markup)
    assert "2 opened · 1 resolved · 1 still open" in text
    assert re.search(r"TO DO\s+1\. test_mul.*\s+.*\s+Owner: unassigned · 2 failed jobs · 16.0 GPU-hours", text)

    def page(name):
        this_week = f"/{name}?gpu=mi200&days=7&until={(start + timedelta(days=13)).date()}"
        return next(words for link, words in pages.items() if link.endswith(this_week))

    for shown in ("green 43% of the time", "median 2 h 30 min", "median 30 min", "rate 71%", "Infrastructure 1"):
        assert shown in page("health")
    assert "of 56 GPU-hours" in page("utilization")
    assert "Total wasted 8.0 h" in page("utilization")

    images = [item for item in message.walk() if item.get_content_maintype() == "image"]
    assert re.findall(r'src="([^"]+)"', markup) == [f"cid:{item['Content-ID'][1:-1]}" for item in images]
    assert [Image.open(io.BytesIO(item.get_content())).format for item in images] == ["PNG"]
    assert "<style" not in markup
