"""What `hud gate`, `hud waive` and `hud waivers` share: reaching the waivers on a server or in the local database."""

import os
from argparse import ArgumentTypeError
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from django.core.management import CommandError, CommandParser
from pydantic import ValidationError

from hud.core.models import Repository
from hud.management.arguments import pull_number_argument
from hud.management.database import prepare_database
from hud.management.foreground import ForegroundWorker
from hud.management.repositories import get_stored_repository
from hud.triage.models import Waiver
from hud.triage.queries.waiver_items import WaiverItem, waivers_for_pull
from hud.triage.services.quarantine import waive
from hud.triage.services.waivers import MAX_WAIVER_DURATION, end_waiver, renew_waiver
from ingest.sources.ci_environment import from_environment
from ingest.sources.errors import SourceError
from ingest.sources.http import with_retries
from ingest.sources.hud_server import TOKEN, HudServer, server_url

ACTOR = "the command line"
PAGE_SIZE = 500


def add_server_arguments(parser: CommandParser) -> None:
    """Add the flags that `open_waiver_store` reads."""
    parser.add_argument("--server", metavar="URL", help="default: $HUD_SERVER, else the local database")
    parser.add_argument("--token", help="default: $HUD_TOKEN, else $HUD_UPLOAD_TOKEN")


def add_job_arguments(parser: CommandParser) -> None:
    """Add the flags that say where a CI job runs."""
    parser.add_argument("--gpu", metavar="FAMILY", help="such as mi200, MI250 or gfx90a")
    parser.add_argument("--job", metavar="NAME", help="as 'workflow / job (config)'; default: from the CI's variables")
    parser.add_argument("--pr", type=pull_number_argument, metavar="N", help="default: from the CI's variables")


def job_of(options: Mapping[str, Any]) -> tuple[str | None, int | None]:
    """Return the CI job's name and its pull request, from the flags or else the CI's variables."""
    known = from_environment(os.environ)
    name = f"{known['workflow']} / {known['lane']}" if {"workflow", "lane"} <= known.keys() else None
    pull = known.get("pr", "")
    return options["job"] or name, options["pr"] or (int(pull) if pull.isdecimal() else None)


def days_argument(text: str) -> int:
    """Parse the number of days until a waiver expires."""
    if not text.isdecimal() or not 0 < int(text) <= MAX_WAIVER_DURATION.days:
        raise ArgumentTypeError(f"give a number of days from 1 to {MAX_WAIVER_DURATION.days}.")
    return int(text)


class RemoteWaivers:
    """A repository's waivers on a server. Every method raises CommandError if it is refused or gets no answer."""

    def __init__(self, server: HudServer) -> None:
        self.server = server

    def open(self, pull: int | None = None) -> list[WaiverItem]:
        """Return the open waivers that hold for a pull request, or for any job."""
        items: list[WaiverItem] = []
        while True:
            query = {"limit": PAGE_SIZE, "offset": len(items)} | ({"pr": pull} if pull else {})
            page = self._ask("GET", f"waivers?{urlencode(query)}")
            if not isinstance(page.get("items"), list):
                raise self._not_a_server()
            items += map(self._item, page["items"])
            if len(page["items"]) < PAGE_SIZE:
                return items

    def add(self, **terms: Any) -> WaiverItem:
        """Create a waiver."""
        return self._item(self._ask("POST", "waivers", terms))

    def renew(self, waiver_id: int, days: int) -> WaiverItem:
        """Renew a waiver."""
        return self._item(self._ask("PATCH", f"waivers/{waiver_id}", {"days": days}))

    def end(self, waiver_id: int) -> WaiverItem:
        """End a waiver."""
        return self._item(self._ask("DELETE", f"waivers/{waiver_id}"))

    def _ask(self, method: str, path: str, fields: Mapping[str, object] | None = None) -> dict[str, Any]:
        try:
            return with_retries(lambda: self.server.send_json(method, path, fields))
        except SourceError as error:
            raise CommandError(str(error)) from error

    def _item(self, fields: object) -> WaiverItem:
        try:
            return WaiverItem.model_validate(fields)
        except ValidationError:
            raise self._not_a_server() from None

    def _not_a_server(self) -> CommandError:
        return CommandError(f"{self.server.url} did not answer with waivers. Check that it is a GPU HUD server.")


class LocalWaivers:
    """A repository's waivers in the local database, with the methods of `RemoteWaivers`."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository

    def open(self, pull: int | None = None) -> list[WaiverItem]:
        """Return the open waivers that hold for a pull request, or for any job."""
        return [WaiverItem.of(self.repository, waiver) for waiver in waivers_for_pull(self.repository, pull)]

    def add(self, **terms: Any) -> WaiverItem:
        """Create a waiver. Raises ValueError."""
        return self._applied(waive(self.repository, actor=ACTOR, **terms))

    def renew(self, waiver_id: int, days: int) -> WaiverItem:
        """Renew a waiver. Raises ValueError."""
        waiver = self._get(waiver_id)
        renew_waiver(waiver, days, ACTOR)
        return self._applied(waiver)

    def end(self, waiver_id: int) -> WaiverItem:
        """End a waiver. Raises ValueError."""
        waiver = self._get(waiver_id)
        end_waiver(waiver, ACTOR)
        return self._applied(waiver)

    def _get(self, waiver_id: int) -> Waiver:
        waiver = Waiver.objects.filter(repository=self.repository, pk=waiver_id).first()
        if not waiver:
            raise ValueError(f"Waiver {waiver_id} is not stored. `hud waivers` lists the open ones.")
        return waiver

    def _applied(self, waiver: Waiver) -> WaiverItem:
        """Bring the verdicts up to date, since no worker may be running, and describe the waiver."""
        ForegroundWorker(self.repository, use_github=False).run()
        waiver.refresh_from_db()
        return WaiverItem.of(self.repository, waiver)


def open_waiver_store(name: str, options: Mapping[str, Any]) -> RemoteWaivers | LocalWaivers:
    """Return the repository's waivers on the server that the flags or the environment name, or else the local ones."""
    server = server_url(options["server"] or os.environ.get("HUD_SERVER", ""))
    token = (options["token"] or os.environ.get("HUD_TOKEN") or os.environ.get("HUD_UPLOAD_TOKEN", "")).strip()
    if token and not TOKEN.fullmatch(token):
        raise CommandError("the token has invalid characters. Copy it again.")
    if server:
        return RemoteWaivers(HudServer(server, name, token))
    if token:
        raise CommandError("there is a token but no server. Set HUD_SERVER, or give --server.")
    prepare_database()
    return LocalWaivers(get_stored_repository(name))


def waiver_lines(waiver: WaiverItem) -> list[str]:
    """Describe a waiver for a terminal."""
    if waiver.ended_at:
        end = waiver.end_reason or "Ended."
    else:
        end = f"Expires {waiver.expires_at:%Y-%m-%d}" if waiver.expires_at else f"Issue #{waiver.issue}"
    return [
        f"Waiver {waiver.id}: {waiver.test or waiver.job_name}",
        f"  GPUs: {', '.join(waiver.gpus) or 'all'}. Owner: {waiver.owner}. {end}",
        *(f"  Error: {signature}" for signature in waiver.signatures or ["any"]),
        f"  Reason: {waiver.reason}",
    ]
