"""Each fault, with its remedy. test_compose.py has the doctor pass a whole deployment."""

import json
from datetime import timedelta
from io import StringIO

import pytest
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from django.utils import timezone

from hud.bot.models import BotSettings
from hud.ci.models import JobLog
from hud.core.models import Heartbeat, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.core.services.encryption import key_fingerprint
from hud.core.services.storage import stored_names
from hud.management.doctor import processes
from ingest.sources.smtp import MailServer
from tests.support.histories import add_failed_job
from tests.support.mail_servers import mailbox_on
from tests.support.processes import environment, hud
from tests.support.servers import free_port, postgres_url


def doctor(check):
    """Its findings, each as one line."""
    out = StringIO()
    raised = False
    try:
        call_command("doctor", check, "--json", stdout=out)
    except CommandError:
        raised = True
    findings = [item for item in map(json.loads, out.getvalue().splitlines()) if item["check"] == check]
    assert raised == any(item["state"] == "failed" for item in findings)
    assert all(item["remedy"] for item in findings if item["state"] != "ok")
    return "\n".join(f"{item['state']}: {item['text']}. {item['remedy']}".strip() for item in findings)


@pytest.mark.slow
def test_with_the_servers_down_it_checks_the_rest_and_shows_no_password(tmp_path):
    servers = {"DATABASE_URL": postgres_url(free_port()).replace("@", ":hush@")}
    servers["REDIS_URL"] = f"redis://:hush@127.0.0.1:{free_port()}"
    result = hud("doctor", env=environment(tmp_path, **servers))
    states = {line.split()[1]: line.split()[0] for line in result.stdout.splitlines() if line[0] != " "}
    assert [states[name] for name in ("database", "broker", "worker", "disk")] == ["failed", "failed", "skipped", "ok"]
    assert "Start Redis, or correct REDIS_URL" in result.stdout
    assert (result.returncode, result.stderr.count("\n"), "correct DATABASE_URL" in result.stderr) == (1, 1, True)
    assert "hush" not in result.stdout + result.stderr


def test_a_silent_worker_another_key_and_dead_lettered_work(sync, monkeypatch):
    monkeypatch.setattr(processes, "ANSWER_SECONDS", 0)
    queue.enqueue([queue.new_work(sync(), WorkKind.LOG, 1, Priority.REVIEW, set_aside=True)])
    now = timezone.now()
    Heartbeat.objects.all().delete()
    Heartbeat.objects.bulk_create(
        [
            Heartbeat("urgent", now, key_fingerprint()),
            Heartbeat("bulk", now - timedelta(hours=2), key_fingerprint()),
            Heartbeat("outgoing", now, "another"),
        ]
    )
    urgent, bulk, outgoing, aside = doctor("worker").splitlines()
    assert urgent.startswith("ok: urgent queue: last seen")
    assert bulk.startswith("failed: bulk queue: last seen 2")
    assert outgoing.endswith("Give every process the same HUD_SECRET_KEY.")
    assert f"has {Work.objects.filter(set_aside=True).count()} work item set aside" in aside
    assert doctor("beat") == "failed: the scheduler: never seen running. Start `hud serve`."


def test_githubs_rights_and_budget(world, github, sync, settings):
    assert "warning: no repository is stored" in doctor("github")
    add_failed_job(world)
    repository = sync()
    rights, budget = doctor("github").splitlines()
    assert rights == f"ok: {world.name}: the token reads Actions, Checks, Contents, Issues, Pull requests."
    assert "of 5,000 requests are left" in budget
    github.fail("annotations", "forbidden")
    github.fail("pulls", "forbidden")
    assert "Give the token read access to Checks, Pull requests." in doctor("github")
    BotSettings.objects.update_or_create(repository=repository, defaults={"problem": "GitHub answered 403"})
    assert "the bot cannot write (GitHub answered 403)" in doctor("github")
    github.fail("repo", "secondary_limit")
    assert doctor("github").startswith(f"warning: {world.name}: rate limit reached until")
    settings.GITHUB_TOKEN = "wrong"
    assert doctor("github").endswith("GitHub refused the token. Set GITHUB_TOKEN to one that is valid.")


def test_the_mail_server_is_tried_without_sending(settings):
    assert doctor("email").endswith("To send email, set EMAIL_URL.")
    with mailbox_on() as box:
        settings.HUD_MAIL_SERVER = box.server
        assert (doctor("email").partition(" ")[0], box.messages) == ("ok:", [])
    settings.HUD_MAIL_SERVER = MailServer("127.0.0.1", free_port())
    assert "cannot be used (Connection refused)" in doctor("email")


def test_a_full_disk(settings):
    settings.HUD_MIN_FREE_BYTES = 2**60
    assert "downloads pause below" in doctor("disk")


@pytest.mark.usefixtures("in_bucket")
def test_storage_that_is_not_the_workers_or_not_there(world, sync, bucket):
    add_failed_job(world)
    sync()
    assert (doctor("storage").partition(" ")[0], len(list(stored_names()))) == ("ok:", 1)
    default_storage.delete(JobLog.objects.get().stored_as)
    assert "Give every process the same HUD_STORAGE_URL" in doctor("storage")
    bucket.client.delete_bucket(Bucket=bucket.name)
    assert "NoSuchBucket" in doctor("storage")
