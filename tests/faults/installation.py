"""`hud serve` with its real database, broker and mail server, and a local GitHub."""

import json
import os
import signal
import sqlite3
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from pathlib import Path

import psycopg
import requests
from aiosmtpd.controller import Controller
from django.utils import timezone

from hud.simulator.github import LocalGitHub
from hud.simulator.world import World
from tests.support.mail_servers import Mailbox
from tests.support.processes import environment, hud, serving
from tests.support.pull_requests import comments_on
from tests.support.servers import free_port, postgres_cluster, postgres_url, redis_server, wait_until

SECRET = "for tests"
MAX_WAIT = 600
SET_UP = """
from django.contrib.auth.models import User
from django.core.management import call_command
from hud.core.models import Repository
from hud.mail.models import ReportFilter
from hud.bot.services.settings import save_bot_settings
from hud.mail.services.alerts import add_channel
from hud.mail.services.subscriptions import subscribe
call_command("sync", "example/torch")
repository = Repository.objects.get()
save_bot_settings(repository, mode="on")
add_channel(repository, User.objects.create(username="owner"), "alerts@example.com", ["regression"])
subscribe(repository, "reports@example.com", ReportFilter(), (0, 0, "UTC"), is_list=True)
"""
SYNC = 'call_command("sync", "example/torch")'
SNAPSHOT = "from tests.faults.snapshot import print_snapshot; print_snapshot()"
UNFINISHED = """
    SELECT kind, key, error FROM hud_work WHERE NOT set_aside AND key <> 'hurry' AND (due_at < %s OR error <> '')
    UNION ALL SELECT 'delivery', subject, '' FROM hud_delivery
    UNION ALL SELECT 'message', address, detail FROM hud_message WHERE state IN ('waiting', 'sending')
"""


class WatchedGitHub(LocalGitHub):
    """Calls `traps[route]` once a request has taken effect, before it is answered."""

    def __init__(self, world):
        super().__init__(world, rate_limit=1_000_000)
        self.traps = {}

    def _record(self, request, call, route, reply, counted=False):
        trap = self.traps.get(route.name)
        if trap:
            trap()
        return super()._record(request, call, route, reply, counted)


class WatchedMailbox(Mailbox):
    """Calls `on_message` before it answers."""

    def on_message(self, envelope):
        pass

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.on_message(envelope)
        return await super().handle_DATA(server, session, envelope)


class Installation(ExitStack):
    def __init__(self, folder, *, embedded=False, real_waits=False):
        super().__init__()
        self.folder = folder
        self.data = folder / "data"
        self.embedded = embedded
        self.real_waits = real_waits
        self.port = free_port()
        self.redis_port = free_port()
        self.database_port = free_port()
        self.starts = 0

    def prepare(self, now, **settings):
        self.world = World()
        self.world.add_commit(now - timedelta(days=2))
        self.github = self.enter_context(WatchedGitHub(self.world))
        self.mailbox = WatchedMailbox()
        smtp = Controller(self.mailbox, "127.0.0.1", free_port(), server_hostname="test", ready_timeout=60)
        smtp.start()
        self.callback(smtp.stop)
        settings |= {"GITHUB_WEBHOOK_SECRET": SECRET, "EMAIL_URL": f"smtp://127.0.0.1:{smtp.port}"}
        settings |= {"HUD_LOG_LEVEL": "info", "PYTHONPATH": str(Path(__file__).parents[2])}
        if not self.real_waits:
            settings["DJANGO_SETTINGS_MODULE"] = "tests.faults.hurried"
        if not self.embedded:
            self.database_down = self.enter_context(postgres_cluster(self.database_port))
            self.redis = self.enter_context(ExitStack())
            settings |= {"DATABASE_URL": postgres_url(self.database_port), "REDIS_URL": self.start_redis()}
        self.env = environment(self.data, self.github, **settings)
        self.data.mkdir(parents=True)
        for name in ("files", "scratch"):
            (self.folder / name).mkdir()
            (self.data / name).symlink_to(self.folder / name)

    def sync(self):
        """In the foreground, and then with the bot on."""
        self.shell(SET_UP + SYNC)

    def start(self, now, **settings):
        self.prepare(now, **settings)
        self.shell(SET_UP)
        self.running = self.enter_context(ExitStack())
        self.serve()

    def start_redis(self):
        return self.redis.enter_context(redis_server(self.redis_port))

    def serve(self):
        self.starts += 1
        log = self.folder / f"serve-{self.starts}.log"
        self.server = self.running.enter_context(serving("--port", str(self.port), env=self.env, log=log))

    def shell(self, code):
        result = hud("shell", "-v0", "-c", code, env=self.env)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def connect(self):
        if self.embedded:
            return closing(sqlite3.connect(self.data / "hud.sqlite3", timeout=60, isolation_level=None))
        return psycopg.connect(postgres_url(self.database_port), autocommit=True)

    def sql(self, statement, *times):
        """Its parameters are times, as Django writes them."""
        if self.embedded:
            statement = statement.replace("%s", "?")
            times = [f"{at:%Y-%m-%d %H:%M:%S.%f}" for at in times]
        with self.connect() as connection:
            cursor = connection.execute(statement, times)
            return cursor.fetchall() if cursor.description else None

    def deliver(self, webhook, headers):
        """Until it is taken, as someone would who presses Redeliver."""
        url = f"{self.server.url}/webhooks/github"
        self.wait(lambda: requests.post(url, webhook.body, headers=headers, timeout=60).ok, "a webhook to be taken")

    def processes(self, word):
        """The id of the child of `hud serve` with this word in its command, and the ids of its own children."""
        found = [(pid, parent) for pid, parent, command in self.server.processes() if word in command.split()]
        own = [pid for pid, parent in found if parent == self.server.process.pid]
        return own, [pid for pid, parent in found if parent in own]

    def kill(self, pids):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def kill_workers_once_at(self, route, killed):
        """GitHub has done what was asked, and the worker dies before it hears so."""

        def trap():
            del self.github.traps[route]
            _, workers = self.processes("worker")
            self.kill(workers)
            killed.extend([route] if workers else [])

        self.github.traps[route] = trap

    def unfinished(self):
        return self.sql(UNFINISHED, timezone.now() + timedelta(seconds=70))

    def settle(self):
        """Until no work is left, also after the next look for alerts."""
        self.wait(lambda: not self.unfinished(), "the work to end")
        ended = timezone.now()
        self.wait(lambda: self.sql("SELECT 1 FROM hud_alertchannel WHERE looked_at > %s", ended), "a look for alerts")
        self.wait(lambda: not self.unfinished(), "the alerts to be sent")

    def wait(self, condition, what):
        try:
            return wait_until(condition, what, MAX_WAIT)
        except AssertionError as error:
            error.add_note(f"Unfinished: {self.unfinished()}\nThe logs are in {self.folder}")
            raise

    def outcome(self):
        """What is stored, and what the world outside has been told."""
        pulls = self.world.pulls.values()
        checks = {check.sha: check.state for check in self.world.checks}
        return json.loads(self.shell(SNAPSHOT)) | {
            "set aside": self.sql("SELECT kind, key, error FROM hud_work WHERE set_aside"),
            "comments": {pull.number: [text.splitlines()[1] for text in comments_on(pull)] for pull in pulls},
            "checks": checks,
        }
