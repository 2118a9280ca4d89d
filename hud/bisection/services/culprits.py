"""Tells the culprit's pull request, in one comment."""

from django.db import transaction
from django.utils import timezone

from hud.bisection.analysis.results import Outcome
from hud.bisection.models import Bisection
from hud.bisection.queries.settings import bisection_settings
from hud.bot.models import BotAction
from hud.bot.queries.settings import bot_settings
from hud.bot.services.action_log import finish_actions, within_cap
from hud.bot.services.links import absolute_page_url, incident_url
from hud.bot.services.reruns import REFUSED_STATUSES
from hud.bot.services.threads import find_bot_comment, writer_for
from hud.bot.views.command_buttons import CommandOffers
from hud.ci.models import Commit
from hud.core.analysis.formatting import on_gpu_text, short_sha
from hud.core.analysis.markdown import code_block, escape_text, inline_code, link, shell_block
from hud.core.models import Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from ingest.sources.errors import SourceError

MAX_TESTS = 5


@transaction.atomic
def request_comment(bisection: Bisection, culprit: Commit) -> None:
    """Log and queue the comment, if the culprit names a pull request and the settings allow it."""
    repository = bisection.repository
    settings = bisection_settings(repository)
    kind = BotAction.Kind.TELL_CULPRIT
    if repository.local or not culprit.pull or not settings.tells_culprit:
        return
    if within_cap(repository, [culprit], settings.runs_per_day, kind):
        action = BotAction.objects.create(
            repository=repository,
            kind=kind,
            actor=bisection.actor,
            issue=culprit.pull,
            reason=f"{short_sha(culprit.sha)} caused incident {bisection.incident_id}",
            at=timezone.now(),
        )
        Bisection.objects.filter(pk=bisection.pk).update(comment=action)
        queue.enqueue([queue.new_work(repository, WorkKind.TELL_CULPRIT, bisection.pk, Priority.BOT)])


def tell_culprit(work: Work) -> None:
    """Post the comment, unless it is cancelled or an earlier try has posted it."""
    waiting = Bisection.objects.filter(pk=work.key, comment__state=BotAction.State.WAITING)
    bisection = waiting.select_related("comment", "incident", "job__lane").first()
    if not (bisection and bisection.comment and bisection.comment.issue):
        return
    number = bisection.comment.issue
    try:
        if not find_bot_comment(work.repository, number, _marker(bisection)):
            writer_for(work.repository).add_comment(number, comment_text(bisection))
    except SourceError as error:
        if error.status not in REFUSED_STATUSES:
            raise
        finish_actions([bisection.comment], BotAction.State.DROPPED, f"{error}.")
    else:
        finish_actions([bisection.comment], BotAction.State.DONE)


def _marker(bisection: Bisection) -> str:
    return f"<!-- gpu-hud culprit {bisection.culprit_sha} incident {bisection.incident_id} -->"


def comment_text(bisection: Bisection) -> str:
    """Return the comment in Markdown: what broke, the evidence, and how to revert."""
    repository, incident, job = bisection.repository, bisection.incident, bisection.job
    failure = job.failures.filter(judgement__incident=incident).first() if job else None
    tests = [f"- {inline_code(test)}" for test in incident.tests[:MAX_TESTS]]
    if len(incident.tests) > MAX_TESTS:
        tests.append(f"- and {len(incident.tests) - MAX_TESTS:,} more")
    runs = [
        f"{link(step['outcome'], absolute_page_url(repository, 'job', step['job_id']))} at {short_sha(step['sha'])}"
        for step in bisection.steps
        if step["outcome"] in (Outcome.PASSED, Outcome.FAILED)
    ]
    offers = CommandOffers(repository, bot_settings(repository), may_write=False)
    command = offers.offer("revert", reason=f"Confirmed by bisection as the cause of incident {incident.pk}").comment
    # Within a sentence, so that no bot takes it for our command.
    revert = f"comment {inline_code(command)}, or " if command else ""
    where = incident.branch + on_gpu_text(job.gpu if job else None)
    parts = [
        f"{_marker(bisection)}\n### This change broke {escape_text(where)}",
        f"Confirmed by bisection{f' in {inline_code(job.lane.name)}' if job else ''}: {escape_text(bisection.reason)}",
        "\n".join(tests),
        code_block(failure.error or failure.text) if failure else "",
        shell_block(failure.reproduce) if failure else "",
        f"Runs: {', '.join(runs)}.",
        f"To revert, {revert}run `git revert {bisection.culprit_sha}`.",
        link(f"Incident {incident.pk}", incident_url(repository, incident.pk)),
        "The data is simulated." if repository.simulated else "",
    ]
    return "\n\n".join(filter(None, parts))
