"""`hud serve`: runs the web server, a worker and the scheduler as child processes."""

import errno
import os
import signal
import socket
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import connection
from filelock import FileLock, Timeout
from kombu.exceptions import KombuError

from hud.accounts.services.local_accounts import locked_out_administrator, sign_in_path
from hud.core.links import served_url_file
from hud.core.models.queues import Queue
from hud.core.tasks.app import app
from hud.core.tasks.notify import notify_workers_on_commit
from hud.core.tasks.spool import empty_spool
from hud.github.services.budget import clear_pauses
from hud.management import arguments, celery
from hud.management.base import HudCommand
from hud.management.database import prepare_database
from hud.management.supervisor import ChildProcess, supervise
from hud.sync.services.repositories import add_repository, find_repository
from ingest.sources.errors import PausedError, SourceError

ALL_INTERFACES = ("0.0.0.0", "::", "")


class Command(HudCommand):
    help = "Run the web server, a worker and the scheduler."
    # The demo must not touch the real database, so this command prepares it itself.
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "repositories", nargs="*", type=arguments.repository_argument, metavar="OWNER/REPO", help="add these"
        )
        parser.add_argument("--demo", action="store_true", help="serve simulated data, in a separate data folder")
        parser.add_argument(
            "--since",
            type=arguments.past_time_argument,
            metavar="DATE",
            help="where a new repository's history starts; default: 14 days ago",
        )
        parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
        parser.add_argument(
            "--port", type=arguments.port_argument, default=8000, help="default: %(default)s; 0 for any free one"
        )
        parser.add_argument("--no-worker", action="store_true", help="serve pages only")

    def handle(self, *args: Any, **options: Any) -> None:
        host = options["host"]
        port = options["port"]
        with_worker = not options["no_worker"]
        if options["demo"]:
            if options["repositories"] or options["since"] or not with_worker:
                raise CommandError("--demo cannot be used with a repository, --since or --no-worker.", returncode=2)
            from hud.management.demo import serve_demo

            sys.exit(serve_demo(["--host", host, "--port", str(port)]))
        with _listen(host, port) as listener:
            prepare_database()
            self._add(options["repositories"], options["since"])
            children = [_web_server(listener)]
            spool_lock = FileLock(settings.HUD_DATA_DIR / "spool.lock", blocking=False)
            if with_worker:
                children += _workers()
                _prepare_broker(spool_lock)
            url = settings.HUD_BASE_URL or _server_url(host, listener.getsockname()[1])
            served_url_file().write_text(url)
            supervise(children, _environment(host, url), lambda: self._announce(url, with_worker))

    def _add(self, names: Sequence[str], since: datetime | None) -> None:
        """Add the named repositories. One that is already stored is served even if GitHub is down."""
        clear_pauses()
        for name in names:
            try:
                add_repository(name, since)
            except SourceError as error:
                if not find_repository(name):
                    wait = f". Try again at {error.until:%H:%M} UTC." if isinstance(error, PausedError) else ""
                    raise CommandError(f"{error}{wait}") from error
                # What is stored is most wanted on the day that GitHub is down.
                self.stderr.write(f"hud: serving the stored data of {name}: {error}", style_func=str)

    def _announce(self, url: str, with_worker: bool) -> None:
        """Print the site's URL and any first sign-in link, and start the workers on what is queued."""
        self.stdout.write(f"GPU HUD is at {url}{' (simulated data)' if settings.HUD_SIMULATED else ''}")
        administrator = locked_out_administrator()
        if administrator:
            self.stdout.write(f"Sign in as the administrator, once: {url}{sign_in_path(administrator)}")
        self.stdout.write("Ctrl-C stops it.")
        self.stdout.flush()
        if with_worker:
            notify_workers_on_commit()
        connection.close()


def _listen(host: str, port: int) -> socket.socket:
    """Open the listening socket here, so that a busy port is reported at once and outlives a crashed web server."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=512
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CommandError(f"port {port} is in use. Choose another with --port, or PORT= for make.") from None
        cause = str(error.strerror).partition(" (while")[0]
        raise CommandError(f"cannot listen on {host}:{port} ({cause}). Check --host and --port.") from None


def _server_url(host: str, port: int) -> str:
    name = socket.gethostname() if host in ALL_INTERFACES else host
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"


def _environment(host: str, url: str) -> dict[str, str]:
    """Return the children's environment, with the site's URL and the names that it may be reached by."""
    # With no base URL to go by, a server on every interface cannot know the names that it is reached by.
    if host in ALL_INTERFACES and not settings.HUD_BASE_URL:
        host_name = "*"
    elif ":" in host:
        host_name = f"[{host}]"
    else:
        host_name = host
    allowed = f"{os.environ.get('HUD_ALLOWED_HOSTS', '')} {host_name}"
    return {**os.environ, "HUD_BASE_URL": url, "HUD_ALLOWED_HOSTS": allowed, "CELERY_SKIP_CHECKS": "1"}


def _web_server(listener: socket.socket) -> ChildProcess:
    options = "--workers 2 --threads 4 --preload --graceful-timeout 1 --log-level error --no-control-socket"
    command = ["gunicorn", "hud.site.wsgi", "--config", "python:hud.site", "--bind", f"fd://{listener.fileno()}"]
    return ChildProcess("web server", [*command, *options.split()], [listener.fileno()])


def _workers() -> list[ChildProcess]:
    # SIGQUIT interrupts the running work, which goes back into the queue. Celery then lingers for no gain.
    worker = ChildProcess(
        "worker", celery.worker_arguments(Queue, settings.HUD_WORKERS), stop_signal=signal.SIGQUIT, stop_seconds=1
    )
    return [worker, ChildProcess("scheduler", celery.BEAT)]


def _prepare_broker(spool_lock: FileLock) -> None:
    """Check that Redis answers, or without it lock and empty the embedded broker's folder."""
    if settings.REDIS_URL:
        try:
            with app.connection_for_write() as broker:
                broker.ensure_connection(max_retries=1, interval_start=0)
        except KombuError as error:
            raise CommandError(f"Redis cannot be reached ({error}). Start it, or unset REDIS_URL.") from None
        return
    try:
        spool_lock.acquire()
    except Timeout:
        raise CommandError(
            "another `hud serve` has a worker on this data folder. Stop it, or add --no-worker."
        ) from None
    empty_spool(settings.HUD_DATA_DIR)
