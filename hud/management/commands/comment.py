"""`hud comment`: prints or posts the bot's comment on a pull request."""

import sys
import time
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.utils import timezone

from hud.bot.queries.pull_report import pull_report
from hud.bot.queries.settings import bot_settings
from hud.bot.services.comment_text import comment_text
from hud.bot.services.publishing import post_comment_now
from hud.bot.services.threads import BusyError
from hud.ci.models import PullRequest
from hud.core.links import base_url
from hud.core.models import Repository
from hud.core.services.queue import LEASE
from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.repositories import get_stored_repository
from ingest.sources.errors import PausedError, SourceError, TemporaryError


class Command(HudCommand):
    help = "Print the bot's comment for a pull request, or post it with --post."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO")
        parser.add_argument("pull", type=arguments.pull_number_argument, metavar="PR")
        parser.add_argument(
            "--post", action="store_true", help="create or update the comment on GitHub, even if the bot is off"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        repository = get_stored_repository(options["repository"])
        if options["post"] and repository.local:
            raise CommandError(
                f"{repository.full_name} is not read from GitHub. Leave out --post to print the comment."
            )
        pull = PullRequest.objects.filter(repository=repository, number=options["pull"]).first()
        if not pull:
            raise CommandError(
                f"pull request #{options['pull']} is not stored. Check the number, or run "
                f"`hud sync {repository.full_name}`, with --since if its CI is old."
            )
        bot = bot_settings(repository)
        self.stdout.write(comment_text(pull_report(repository, pull, bot), bot))
        if options["post"]:
            comment_id = _post(repository, pull)
            print(f"Posted: {repository.html_url}/pull/{pull.number}#issuecomment-{comment_id}", file=sys.stderr)
            if not settings.HUD_BASE_URL:
                print(f"Links point to {base_url()}. Set HUD_BASE_URL to change that.", file=sys.stderr)


def _post(repository: Repository, pull: PullRequest) -> int | None:
    """Post the comment and return its id.

    It waits for a worker that is writing, or that crashed while it was, and for a short pause of GitHub's.
    """
    deadline = time.monotonic() + 3 * LEASE.total_seconds()
    while True:
        try:
            return post_comment_now(repository, pull)
        except PausedError as error:
            seconds = max(0, (error.until - timezone.now()).total_seconds())
            if time.monotonic() + seconds >= deadline:
                remedy = f"Try again after {error.until:%H:%M} UTC."
                raise CommandError(f"the comment was not posted: {error}. {remedy}") from error
            time.sleep(seconds)
        except SourceError as error:
            if isinstance(error, BusyError) and time.monotonic() < deadline:
                time.sleep(0.2)
                continue
            remedy = ". Run the command again; it will not post twice." if isinstance(error, TemporaryError) else ""
            raise CommandError(f"the comment was not posted: {error}{remedy}") from error
