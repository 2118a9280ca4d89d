"""The command `rebase`."""

import shlex
from datetime import timedelta

from hud.bot.queries.pull_report import PullReport
from hud.bot.queries.regressions import regressions_after
from hud.bot.services.command_context import CommandContext, CommandRefusedError, is_refusal
from hud.bot.services.links import incident_url
from hud.bot.services.problem_text import commit_link, problem_title
from hud.bot.services.threads import writer_for
from hud.core.analysis.formatting import count_text, short_sha
from hud.core.analysis.markdown import code_block, escape_text, inline_code, link
from hud.core.analysis.verdicts import Verdict
from hud.github.services.client import github_for
from ingest.records.ci import PullRecord
from ingest.records.git import PullDetails
from ingest.sources.errors import SourceError

MAX_WAIT = timedelta(minutes=5)
MAX_NOTES = 10


def rebase(context: CommandContext) -> str:
    """Rebase the branch onto its base, and say which fixes and open regressions that takes in."""
    pull = context.fetch_pull()
    record = pull.record
    if record.state != "open":
        raise CommandRefusedError("this pull request is closed.")
    base = inline_code(record.base_branch)
    old_head = context.recall("head")
    if not old_head:
        behind = writer_for(context.repository).commits_behind(record.base_branch, record.head_sha)
        if not behind:
            raise CommandRefusedError(f"the branch is already up to date with {base}.")
        context.remember("behind", behind)
        context.remember("notes", _notes(context, context.stored_report()))
        context.remember("base", _merge_base(context, record))
        context.remember("head", old_head := record.head_sha)
    if record.head_sha == old_head and not context.recall("accepted"):
        _send(context, pull)
        record = context.fetch_pull().record
    if record.head_sha == old_head:
        context.wait("GitHub's rebase", MAX_WAIT, "GitHub accepted the request, but the branch did not move.")
    new_head = inline_code(short_sha(record.head_sha))
    if _merge_base(context, record) == context.recall("base"):
        raise CommandRefusedError(f"{new_head} was pushed meanwhile. Ask again.")

    taken_in = count_text(context.recall("behind"), "commit")
    outcome = f"Rebased onto {base}, which adds {taken_in}. The head is now {new_head}."
    advice = f"Run {inline_code('git pull --rebase')} before you push again."
    return "\n\n".join(filter(None, [f"{outcome} {advice}", "\n".join(context.recall("notes"))]))


def _merge_base(context: CommandContext, pull: PullRecord) -> str:
    return github_for(context.repository).compare(pull.base_branch, pull.head_sha).merge_base.sha


def _send(context: CommandContext, pull: PullDetails) -> None:
    """Ask GitHub to rebase the branch. If it will not, refuse with the commands that do it by hand."""
    context.confirm()
    try:
        writer_for(context.repository).rebase(pull.node_id, pull.record.head_sha)
    except SourceError as error:
        if not is_refusal(error):
            raise
        if context.fetch_pull().record.head_sha != pull.record.head_sha:
            return
        reason = f"{escape_text(str(error))}."
        if "conflict" in str(error).lower():
            reason = f"the branch conflicts with {inline_code(pull.record.base_branch)}."
        elif error.status == 403 and pull.record.head_repository.lower() != context.repository.full_name.lower():
            reason = "the bot may not push to the fork. Check that **Allow edits by maintainers** is on."
        source = [f"{context.repository.html_url}.git", pull.record.base_branch]
        commands = f"git pull --rebase {shlex.join(source)}\ngit push --force-with-lease"
        raise CommandRefusedError(f"{reason} To do it by hand:\n\n{code_block(commands, 'sh')}") from error
    context.remember("accepted", True)


def _notes(context: CommandContext, report: PullReport) -> list[str]:
    """List each inherited failure with whether the base has its fix, and the open regressions that the base adds."""
    head = report.head
    if not head or head.target_branch != report.pull.base_branch:
        return []
    base = inline_code(head.target_branch)
    inherited = [problem for problem in report.unrelated if problem.verdict == Verdict.BROKEN_TRUNK]
    fixes = [
        f"- ✅ Includes the fix for {problem_title(problem)}: {commit_link(report, problem.fixed_in)}."
        if problem.fixed_in
        else f"- ⚠️ No fix yet on {base} for {problem_title(problem)}."
        for problem in inherited
    ]
    regressions = [
        f"- ⚠️ Includes an {link('open regression', incident_url(context.repository, incident.pk))}: "
        f"{inline_code(incident.title)}."
        for incident in regressions_after(context.repository, head.target_branch, head.merge_base_sha or "")
    ]
    notes = []
    for items in (fixes, regressions):
        notes += items[:MAX_NOTES] + [f"- … and {len(items) - MAX_NOTES:,} more."] * (len(items) > MAX_NOTES)
    return notes
