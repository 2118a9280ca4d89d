"""`hud upload`: sends a job's files to a server, or stores them locally."""

import os
import socket
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from pydantic import ValidationError

from hud.integrations.uploads.services.metadata import UploadFacts
from hud.integrations.uploads.services.uploads import store_upload
from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.database import prepare_database
from hud.management.foreground import ForegroundWorker
from hud.sync.services.downloads import LowDiskError
from hud.sync.services.local_repositories import add_local_repository
from hud.sync.services.repositories import LOCAL_OWNER, find_repository, parse_repository_name
from ingest.errors import UnreadableError
from ingest.parsers.upload_files import NamedFile, pack_upload
from ingest.sources.ci_environment import from_environment, from_git
from ingest.sources.errors import SourceError
from ingest.sources.hud_server import TOKEN, send_upload, server_url

DEFAULT_REPOSITORY = f"{LOCAL_OWNER}/results"
FLAG_ALIASES = {"sha": ["--commit"]}


class Command(HudCommand):
    help = "Upload a job's test reports and logs to a server, or to the local database."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files, zips or folders")
        parser.add_argument("--server", metavar="URL", help="default: $HUD_SERVER, else the local database")
        parser.add_argument("--token", help="default: $HUD_UPLOAD_TOKEN")
        parser.add_argument("--repo", type=arguments.repository_argument, metavar="OWNER/REPO")
        parser.add_argument("--each", action="store_true", help="store each PATH as a separate run, dated by its files")
        parser.add_argument("--private", action="store_true", help="make a newly added local repository private")
        job = parser.add_argument_group("the job", "Read from GitHub Actions, Jenkins and git, unless given.")
        for name, field in UploadFacts.model_fields.items():
            job.add_argument(f"--{name.replace('_', '-')}", *FLAG_ALIASES.get(name, ()), help=field.description)

    def handle(self, *args: Any, **options: Any) -> None:
        server = server_url(options["server"] or os.environ.get("HUD_SERVER", ""))
        self.server = server
        self.token = (options["token"] or os.environ.get("HUD_UPLOAD_TOKEN", "")).strip()
        if server and not TOKEN.fullmatch(self.token):
            raise CommandError("set HUD_UPLOAD_TOKEN to a token from the repository's settings, under Tokens.")
        if self.token and not server:
            # On a CI machine, a local database would be thrown away with the results in it.
            raise CommandError("there is a token but no server. Set HUD_SERVER, or give --server.")
        if options["each"] and options["run"]:
            raise CommandError("--each cannot be used with --run.", returncode=2)
        self.stored = False
        self.loaded: set[str] = set()
        problems = []
        if options["each"]:
            for path in sorted(options["paths"], key=_changed_at):
                problems += self._upload([path], options)
        else:
            problems += self._upload(options["paths"], options)
        for repository in filter(None, map(find_repository, self.loaded)):
            ForegroundWorker(repository, use_github=False).run()
        if self.loaded:
            self.stdout.write("`hud serve` shows the dashboard.")
        if problems:
            raise CommandError(f"{'; '.join(problems)}.{' The rest is stored.' if self.stored else ''}")

    def _upload(self, paths: Sequence[Path], options: dict[str, Any]) -> list[str]:
        """Upload the paths as one job, and return what could not be read."""
        name, facts = self._describe(paths, options)
        with tempfile.TemporaryDirectory() as scratch:
            packed = pack_upload(paths, Path(scratch), settings.HUD_LIMITS)
            if not packed.files:
                return packed.problems
            try:
                if self.server:
                    fields = {key: str(value) for key, value in facts.model_dump(mode="json").items() if value}
                    answer = send_upload(self.server, name, self.token, fields, packed.files)
                else:
                    answer = self._load(name, facts, packed.files, private=options["private"])
            except (SourceError, UnreadableError, LowDiskError) as error:
                if isinstance(error, UnreadableError) or (isinstance(error, SourceError) and error.status == 422):
                    return packed.problems or [str(error).rstrip(".")]
                raise CommandError(str(error)) from error
        self.stored = True
        counts = ", ".join(f"{count:,} {word}" for word, count in (answer["tests"] or {}).items() if count)
        outcome = f"{answer['conclusion'] or 'running'}; {counts or 'no tests'}"
        self.stdout.write(f"{'Stored' if answer['created'] else 'Updated'} {self.server}{answer['page']} ({outcome})")
        return list(dict.fromkeys([*packed.problems, *answer["errors"]]))

    def _describe(self, paths: Sequence[Path], options: dict[str, Any]) -> tuple[str, UploadFacts]:
        """Return the repository's name and the job's facts: from flags, else the CI's variables, else git."""
        flags = {name: options[name].strip() for name in (*UploadFacts.model_fields, "repo") if options[name]}
        known = from_environment(os.environ) | {name: value for name, value in flags.items() if value}
        git_facts = from_git(paths[0] if paths[0].is_dir() else paths[0].parent, known)
        # Only a machine that sends to a server is likely to have run the job itself.
        guesses = {"host": socket.gethostname()} if self.server else {"repo": DEFAULT_REPOSITORY}
        if "sha" not in known | git_facts:
            guesses["title"] = f"{', '.join(path.resolve().name for path in paths)[:200]} (no commit was named)"
        if options["each"]:
            known.pop("run", None)
            guesses["finished"] = min(_changed_at(paths[0]), datetime.now(UTC)).isoformat()
        given = guesses | git_facts | known
        if "sha" in git_facts:
            # git spells out a short SHA.
            given["sha"] = git_facts["sha"]
        if "repo" not in given:
            raise CommandError("the repository is unknown. Add --repo OWNER/REPO.", returncode=2)
        try:
            return parse_repository_name(given.pop("repo")), UploadFacts.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            flag = str(first["loc"][0]).replace("_", "-")
            cause = first["msg"].removeprefix("Value error, ")
            raise CommandError(f"--{flag}: {cause}.", returncode=2) from None
        except ValueError as error:
            raise CommandError(str(error), returncode=2) from None

    def _load(self, name: str, facts: UploadFacts, files: Sequence[NamedFile], *, private: bool) -> dict[str, Any]:
        """Store an upload in the local database, adding its repository if need be. Return what a server would."""
        prepare_database()
        known = find_repository(name)
        repository = known or add_local_repository(name, private=private, branch=facts.target or facts.branch or "")
        try:
            receipt = store_upload(repository, facts, files)
        except UnreadableError:
            if not known:
                repository.delete()
            raise
        if not known:
            readers = "administrators" if private else "anyone who can reach the dashboard"
            self.stdout.write(f"Added {name}, without GitHub. Visible to: {readers}.")
        self.loaded.add(name)
        return receipt.summary()


def _changed_at(path: Path) -> datetime:
    """Return when a file, or a folder's newest file, was last modified."""
    files = [file for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()]
    newest = max((file.stat().st_mtime for file in files), default=None)
    return datetime.now(UTC) if newest is None else datetime.fromtimestamp(newest, UTC)
