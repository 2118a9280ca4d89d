"""Turns a recorded message into an email, or into a webhook's text."""

import base64
import email.policy
from collections.abc import Callable
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import format_datetime, parseaddr
from typing import Any

import css_inline
from django.conf import settings
from django.template.loader import render_to_string
from django.utils import timezone

from hud.core.links import absolute_url, base_url, page_url
from hud.core.models import Repository
from hud.mail.models import Message, WeeklyReport
from hud.mail.services.links import CONFIRM, STOP_ALERTS, UNSUBSCRIBE, signed_path
from hud.mail.services.report.content import one_line
from ingest.sources.slack import escape_as_code

MAX_HTML_BYTES = 100_000
"""Gmail cuts a message off a little above this, and the link to unsubscribe with it."""
MAX_SUBJECT_LENGTH = 180
MAX_HEADER_LINE_LENGTH = 998
SEVEN_BIT = email.policy.SMTP.clone(cte_type="7bit")
UNFOLDED = SEVEN_BIT.clone(max_line_length=MAX_HEADER_LINE_LENGTH)


def build_email(message: Message) -> EmailMessage:
    """Build the email of an alert, a waiver's notice, a report or a request to confirm: text, HTML and any charts."""
    repository = message.repository
    subscription = message.subscription
    report = message.report
    unsubscribe_path = None
    if message.channel:
        template = "alert"
        unsubscribe_path = signed_path(STOP_ALERTS, message.channel)
        subject = f"[{repository.full_name}] {message.words['headline']}: {message.words['title']}"
        context = _context(repository, unsubscribe_path=unsubscribe_path, **message.words)
    elif message.kind == Message.Kind.WAIVER:
        template = "waiver"
        subject = f"[{repository.full_name}] {message.words['headline']}: {message.words['title']}"
        context = _context(repository, **message.words)
    elif report:
        template = "report"
        unsubscribe_path = signed_path(UNSUBSCRIBE, subscription) if subscription else None
        is_test = report.purpose == WeeklyReport.Purpose.PREVIEW
        subject = f"[Test] {report.subject}" if is_test else report.subject
        context = _report_context(report, lambda chart: f"cid:{_content_id(message, chart)}")
        context |= {"unsubscribe_path": unsubscribe_path, "subscription": subscription}
    else:
        assert subscription
        template = "confirmation"
        subject = f"Confirm your weekly CI report for {repository.full_name}"
        context = _context(repository, subscription=subscription, path=signed_path(CONFIRM, subscription))
    context["subject"] = subject

    mail = EmailMessage(SEVEN_BIT)
    _add_headers(mail, message, subject, unsubscribe_path)
    mail.set_content(render_to_string(f"mail/email/{template}.txt", context), cte="quoted-printable")
    mail.add_alternative(_render_html(template, context), subtype="html", cte="quoted-printable")
    *_, html = mail.iter_parts()
    for chart in context.get("charts", ()):
        image = base64.b64decode(chart["png"])
        cid = f"<{_content_id(message, chart)}>"
        html.add_related(image, "image", "png", cid=cid, filename=f"{chart['name']}.png", disposition="inline")
    # Folding at 78 columns would turn the unsubscribe URL into encoded words, which no client reads.
    mail.policy = UNFOLDED
    return mail


def report_html(report: WeeklyReport) -> str:
    """Render the email's HTML as one file, with its charts embedded."""
    return _render_html("report", _report_context(report, data_uri))


def report_text(report: WeeklyReport) -> str:
    """Render the email's plain text."""
    return render_to_string("mail/email/report.txt", _report_context(report, data_uri))


def data_uri(chart: dict[str, str]) -> str:
    """Return a chart's PNG as a `data:` URI."""
    return f"data:image/png;base64,{chart['png']}"


def slack_text(message: Message) -> str:
    """Write an alert in Slack's markup."""
    repository = message.repository
    words = message.words
    simulated = " (simulated data)" if repository.simulated else ""
    lines = [
        f"*{words['headline']}* in {escape_as_code(repository.full_name)}{simulated}",
        *(escape_as_code(words[name]) for name in ("title", "detail") if words[name]),
        *(
            f"• <{absolute_url(item['path'])}|{item['headline']}>: {escape_as_code(item['title'])}"
            for item in words.get("items", ())
        ),
        *([f"And {words['more']:,} more."] if words.get("more") else []),
        f"<{absolute_url(words['path'])}|Open in GPU HUD>",
    ]
    return "\n".join(lines)


def _context(repository: Repository, **extra: Any) -> dict[str, Any]:
    """Return the template variables that every email has, with the extra ones."""
    return {"repository": repository, "base": base_url(), **extra}


def _report_context(report: WeeklyReport, source: Callable[[dict[str, str]], str]) -> dict[str, Any]:
    """Return a report's template variables. `source` gives the `src` of a chart's image."""
    repository = report.repository
    return _context(
        repository,
        subject=report.subject,
        report=report.content,
        charts=[{**chart, "source": source(chart)} for chart in report.content["charts"]],
        path=page_url(repository, "report", report.pk) if report.pk else page_url(repository, "reports"),
    )


def _render_html(template: str, context: dict[str, Any]) -> str:
    """Render an email's HTML with its styles inlined. A report that would be too long loses its lists."""

    def inlined(**changes: Any) -> str:
        markup = render_to_string(f"mail/email/{template}.html", context | changes)
        return css_inline.inline(markup, load_remote_stylesheets=False)

    markup = inlined()
    images = sum(len(chart["source"]) for chart in context.get("charts", ()))
    is_too_long = "report" in context and len(markup.encode()) - images >= MAX_HTML_BYTES
    return inlined(report=_without_lists(context["report"])) if is_too_long else markup


def _without_lists(report: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the report in which each list keeps only its count and its link."""

    def emptied(group: dict[str, Any]) -> dict[str, Any]:
        return {**group, "items": [], "more": group["more"] + len(group["items"])}

    sections = [{**section, "groups": list(map(emptied, section["groups"]))} for section in report["sections"]]
    return {**report, "sections": sections}


def _add_headers(mail: EmailMessage, message: Message, subject: str, unsubscribe_path: str | None) -> None:
    name, sender = parseaddr(settings.HUD_EMAIL_FROM)
    # A header decodes `=?...?=`, which could contain a line break.
    mail["Subject"] = one_line(subject, MAX_SUBJECT_LENGTH).replace("=?", "= ?")
    mail["From"] = Address(name, addr_spec=sender)
    mail["To"] = message.address
    mail["Date"] = format_datetime(timezone.now())
    # The same on every try, so that a mailbox can drop a copy that a person sent again.
    mail["Message-ID"] = f"<{message.key}.{message.repository_id}@{sender.rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    if unsubscribe_path:
        mail["List-Unsubscribe"] = f"<{absolute_url(unsubscribe_path)}>"
        mail["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"


def _content_id(message: Message, chart: dict[str, str]) -> str:
    return f"{chart['name']}.{message.key[:12]}@gpu-hud"
