"""`hud report`: writes or emails a weekly report."""

import sys
from argparse import ArgumentTypeError
from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.utils import timezone
from django.utils.text import slugify

from hud.core.analysis.weeks import week_of
from hud.core.links import base_url
from hud.core.models import Repository
from hud.mail.models import Message, ReportFilter, WeeklyReport
from hud.mail.queries.report_choices import report_choices
from hud.mail.services import outbox
from hud.mail.services.composing import report_html, report_text
from hud.mail.services.email_addresses import normalize_email
from hud.mail.services.reports import default_week, fill_report
from hud.mail.services.sending import try_delivery
from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.repositories import get_stored_repository
from hud.owners.queries import is_among

FIRST_DAY = date(2000, 1, 1)


class Command(HudCommand):
    help = "Write a week's report as an HTML file, or send it by email."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO")
        parser.add_argument(
            "--week", type=_week, metavar="DATE", help="any day of the week; default: the last whole week"
        )
        parser.add_argument("--out", metavar="FILE", help="- for standard output; default: a file in this folder")
        parser.add_argument(
            "--to", type=_email, action="append", default=[], metavar="ADDRESS", help="email it; repeatable"
        )
        parser.add_argument("--text", action="store_true", help="write plain text, by default to standard output")
        parser.add_argument("--gpu", default="", help="a GPU family, like mi200")
        parser.add_argument("--branch", default="", help="default: all, and pull requests")
        parser.add_argument("--owner", default="", help="only the tests of this label, @user or @org/team")
        parser.add_argument("--workflow", action="append", default=[], metavar="NAME", help="only this one; repeatable")

    def handle(self, *args: Any, **options: Any) -> None:
        repository = get_stored_repository(options["repository"])
        chosen = _filter(repository, options)
        week = options["week"] or default_week(repository)
        asked = {"purpose": WeeklyReport.Purpose.ON_REQUEST, "asked_at": timezone.now()}
        report = fill_report(WeeklyReport(repository=repository, week=week, **asked, **chosen.fields))
        name = "-".join(filter(None, (*repository.slug.split("/"), chosen.gpu, slugify(chosen.owner), str(week))))
        out = options["out"]
        if not out and options["text"]:
            out = "-"
        elif not out and not options["to"]:
            out = f"{name}.html"
        if out:
            self._write(report_text(report) if options["text"] else report_html(report), out, report.subject)
        if not settings.HUD_BASE_URL:
            print(f"Links point to {base_url()}. Set HUD_BASE_URL to change that.", file=sys.stderr)
        if options["to"]:
            _send(report, dict.fromkeys(options["to"]))

    def _write(self, text: str, out: str, subject: str) -> None:
        if out == "-":
            self.stdout.write(text)
            return
        try:
            Path(out).expanduser().write_text(text, encoding="utf-8")
        except OSError as error:
            raise CommandError(f"cannot write {out} ({error.strerror}). Give another file with --out.") from None
        self.stdout.write(f"{subject}\nWrote {out}")


def _send(report: WeeklyReport, emails: Collection[str]) -> None:
    """Store the report and email it now. Raise CommandError naming each recipient that it did not reach."""
    report.save()
    failures = []
    for email in emails:
        message = outbox.record_message(report.repository, Message.Kind.ON_REQUEST, email, report=report)
        match try_delivery(message):
            case Message.State.SENT:
                print(f"Sent to {email}.", file=sys.stderr)
            case Message.State.SAVED:
                print(f"EMAIL_URL is not set, so the email to {email} is saved as {message.detail}", file=sys.stderr)
            case _:
                failures.append(f"{email}: {message.detail}")
    if failures:
        raise CommandError(f"the report did not reach {'; '.join(failures)}. Check the address and EMAIL_URL.")


def _filter(repository: Repository, options: dict[str, Any]) -> ReportFilter:
    """Build the report's filter from the options, refusing names that match no stored job."""
    choices = report_choices(repository)

    def stored_spelling(option: str, name: str, names: list[str]) -> str:
        fitting = [item for item in names if item.lower() == name.strip().lower()]
        if name and not fitting:
            remedy = f"Choose from {', '.join(names)}." if names else "Leave the option out."
            raise CommandError(f"{option} {name!r} matches no stored job. {remedy}")
        return name if name in fitting else next(iter(fitting), "")

    chosen = ReportFilter(
        stored_spelling("--gpu", "" if options["gpu"].lower() == "all" else options["gpu"], choices.gpus),
        stored_spelling("--branch", options["branch"], choices.branches),
        tuple(sorted({stored_spelling("--workflow", name, choices.workflows) for name in options["workflow"] if name})),
        _stored_owner(options["owner"], choices.owners),
    )
    try:
        chosen.check()
    except ValueError as error:
        raise CommandError(f"--workflow: {error}", returncode=2) from None
    return chosen


def _stored_owner(name: str, owners: Sequence[str]) -> str:
    """Return the owner that a typed name means."""
    owner = next((owner for owner in owners if is_among(name, [owner])), "")
    if name and not owner:
        raise CommandError(f"--owner {name!r} owns no known test. `hud owners` lists them.")
    return owner


def _week(text: str) -> date:
    """Parse any day of a week into that week's first day."""
    try:
        time = datetime.fromisoformat(text.strip())
        day = (time.astimezone(UTC) if time.tzinfo else time).date()
    except (ValueError, OverflowError):
        raise ArgumentTypeError(f"{text!r} is not a date. Write it as YYYY-MM-DD.") from None
    if day < FIRST_DAY:
        raise ArgumentTypeError(f"{text} is before {FIRST_DAY.year}.")
    week = week_of(day, settings.HUD_WEEK_START)
    if week > timezone.now().date():
        raise ArgumentTypeError(f"the week of {text} is in the future.")
    return week


def _email(text: str) -> str:
    try:
        return normalize_email(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
