"""The commands `merge` and `cancel`."""

from datetime import timedelta

from django.db.models import Max, Q
from django.utils import timezone

from hud.bot.models import BotCommand
from hud.bot.queries.pull_report import PullReport
from hud.bot.services.checks import CHECK_NAME
from hud.bot.services.command_context import CommandContext, CommandRefusedError, is_refusal
from hud.bot.services.prioritizing import prioritize_inputs
from hud.bot.services.pull_commands.merge_blockers import (
    awaited_checks,
    excused_failures,
    github_blockers,
    missing_results,
    result_blockers,
)
from hud.bot.services.scheduling import pull_changed
from hud.bot.services.threads import writer_for
from hud.ci.models import PullRequest, Run
from hud.core.analysis.formatting import short_sha
from hud.core.analysis.markdown import inline_code
from hud.core.models import Repository, Work
from hud.core.models.work import WorkKind
from hud.github.services.client import github_for
from hud.sync.services.runs import store_runs
from hud.triage.models import Change
from hud.triage.queries.commits import CommitState
from hud.triage.services.pacing import paused, prioritize_round
from ingest.parsers.refs import MERGE_GROUP_EVENT
from ingest.records.ci import PullRecord, RunRecord
from ingest.records.git import MergeStatus, PullDetails
from ingest.sources.errors import MissingError, SourceError

MAX_WAIT = timedelta(days=2)
GRACE = timedelta(minutes=10)
"""How long to wait for something that is not known to be coming, such as a workflow that has not started."""
GITHUB_RECHECK_INTERVAL = timedelta(minutes=2)
MERGEABLE_STATES = ("CLEAN", "UNSTABLE", "HAS_HOOKS")
TIMED_OUT = "results were still pending after two days."
WAITING_COMMANDS = ("merge", "cherry-pick")


def merge(context: CommandContext) -> str:
    """Merge the commit that was asked for, or put it in the merge queue, once its results are in and nothing blocks."""
    if context.recall("sent"):
        reply = _reply_if_done(context)
        if reply:
            return reply
        context.remember("sent", False)
    if not context.recall("head"):
        _accept(context)
    if timezone.now() - context.command.created_at > MAX_WAIT:
        raise CommandRefusedError(TIMED_OUT)

    # What is stored is enough to go on waiting, so a wait costs no request.
    report = context.stored_report()
    _require_unchanged(context, report.pull)
    if report.state == CommitState.PENDING and _is_running(report):
        _wait_for_results(context, report)

    pull = context.fetch_pull()
    _require_unchanged(context, pull.record)
    _read_runs_again(context, report)
    report = context.stored_report()
    if report.state == CommitState.BLOCKED:
        raise CommandRefusedError(_listed(result_blockers(report)))
    if report.state == CommitState.PENDING:
        _wait_for_results(context, report)
    status = _require_github_consent(context, report)
    if report.unrelated:
        _wait_for_triage(context)
    context.confirm()
    return _send(context, pull, status, report)


def _accept(context: CommandContext) -> None:
    """Check what can be refused at once, and save the commit and the base branch that the request is for."""
    pull = context.fetch_pull()
    record = pull.record
    if record.state != "open":
        raise CommandRefusedError(f"this pull request is {'already merged' if record.merged_at else 'closed'}.")
    if pull.draft:
        raise CommandRefusedError("this pull request is a draft.")
    context.confirm()
    head = inline_code(short_sha(record.head_sha))
    asked_sha = context.arguments.sha
    if not record.head_sha.startswith(asked_sha):
        raise CommandRefusedError(f"the head is {head}, not {inline_code(short_sha(asked_sha))}.")
    if not asked_sha and not _was_head_when_asked(context, record):
        again = inline_code(f"@{context.settings.handle} merge {short_sha(record.head_sha)}")
        raise CommandRefusedError(f"{head} may have been pushed after the request. To merge it, comment {again}.")
    earlier = context.others_waiting("merge").filter(progress__head=record.head_sha).first()
    if earlier:
        raise CommandRefusedError(f"{inline_code(earlier.author)} has already asked, and that merge is still waiting.")
    context.remember("base", record.base_branch)
    context.remember("head", record.head_sha)
    pull_changed(context.repository, context.pull_number)


def _was_head_when_asked(context: CommandContext, pull: PullRecord) -> bool:
    """Return whether the head is older than the request, which polling may have found minutes later.

    A commit's own date is whatever its author says, so the evidence is GitHub's times of the pull request and its runs.
    """
    asked_at = context.command.created_at
    if pull.updated_at <= asked_at:
        return True
    runs = writer_for(context.repository).runs_of_commit(pull.head_sha)
    # The commit may have run elsewhere before it was pushed here.
    source = pull.head_repository, pull.head_branch
    evidence = [(run.created_at, pull.head_sha) for run in runs if (run.head_repository, run.branch) == source]
    stored = Run.objects.filter(repository=context.repository, pull=pull.number).exclude(event=MERGE_GROUP_EVENT)
    evidence += stored.values_list("created_at", "sha")
    latest = max((item for item in evidence if item[0] <= asked_at), default=None)
    return latest is not None and latest[1] == pull.head_sha


def _require_unchanged(context: CommandContext, pull: PullRequest | PullRecord) -> None:
    """Refuse the merge if the pull request was closed, pushed to, or given another base since the request."""
    if pull.state != "open":
        raise CommandRefusedError(f"this pull request was {'merged by someone else' if pull.merged_at else 'closed'}.")
    if pull.head_sha != context.recall("head"):
        old, new = (inline_code(short_sha(sha)) for sha in (context.recall("head"), pull.head_sha))
        raise CommandRefusedError(f"the request was for {old}, and the push of {new} cancelled it.")
    if pull.base_branch != context.recall("base"):
        raise CommandRefusedError(f"the base branch was changed to {inline_code(pull.base_branch)}.")


def _is_running(report: PullReport) -> bool:
    return bool(report.pending_jobs or report.pending_runs or report.unjudged or report.unapproved_runs)


def _wait_for_results(context: CommandContext, report: PullReport) -> None:
    if _is_running(report):
        prioritize_inputs(report)
        context.wait("results", MAX_WAIT, TIMED_OUT)
    context.wait("missing results", GRACE, _listed(missing_results(report)), GITHUB_RECHECK_INTERVAL)


def _read_runs_again(context: CommandContext, report: PullReport) -> None:
    """Store the head's runs as GitHub has them now. A new run or attempt makes the stored results pending."""
    repository = context.repository
    records = writer_for(repository).runs_of_commit(context.recall("head"))
    # That list comes from an index, which can be behind.
    for run in report.results.newest_runs:
        try:
            records += [github_for(repository).run(run.id)] if run.id > 0 else []
        except MissingError:
            continue
    store_runs(repository, [record for record in records if _is_in_scope(repository, record)])


def _is_in_scope(repository: Repository, run: RunRecord) -> bool:
    key = str(run.workflow_id)
    name = repository.workflow_names.get(key, run.workflow)
    return repository.scope.has_workflow(name, repository.workflow_files.get(key, ""))


def _require_github_consent(context: CommandContext, report: PullReport) -> MergeStatus:
    """Return GitHub's merge status if its checks, reviews and branch protection allow the merge. Else wait or refuse.

    GitHub would let an administrator's token merge in spite of them.
    """
    status = writer_for(context.repository).merge_status(context.pull_number)
    if status.is_queued:
        raise CommandRefusedError("this pull request is already in the merge queue.")
    blockers = github_blockers(status, report, context.settings)
    if blockers:
        raise CommandRefusedError(_listed(blockers))
    if awaited_checks(status, report):
        context.wait("other checks", MAX_WAIT, TIMED_OUT, GITHUB_RECHECK_INTERVAL)
    if status.state == "UNKNOWN" or status.head_sha != context.recall("head"):
        context.wait("GitHub's merge status", GRACE, "GitHub did not say whether this pull request can merge.")
    # A queue cannot be bypassed, so it may decide for itself once our own check is there.
    own_check_passed = all(check.passed for check in status.checks if check.name == CHECK_NAME and check.required)
    if status.state not in MERGEABLE_STATES and not (status.has_queue and own_check_passed):
        reason = "branch protection blocks the merge. Look for a missing required check or an unresolved conversation."
        context.wait("branch protection", GRACE, reason, GITHUB_RECHECK_INTERVAL)
    return status


def _wait_for_triage(context: CommandContext) -> None:
    """Wait until triage has dealt with what it has pending now, since that may withdraw an excuse.

    Later changes are not waited for, or a busy repository would never merge.
    """
    repository = context.repository
    changes = Change.objects.filter(repository=repository)
    if context.command.waits_for != "triage":
        context.remember("last change", changes.aggregate(last=Max("id"))["last"] or 0)
    judging = Work.objects.filter(repository=repository, kind__in=(WorkKind.HOSTS, WorkKind.VERDICTS), set_aside=False)
    if changes.filter(id__lte=context.recall("last change")).exists() or judging.exclude(paused()).exists():
        prioritize_round(repository)
        context.wait("triage", MAX_WAIT, TIMED_OUT)


def _send(context: CommandContext, pull: PullDetails, status: MergeStatus, report: PullReport) -> str:
    """Ask GitHub to merge the commit or to queue it, and return the reply."""
    writer = writer_for(context.repository)
    head = context.recall("head")
    context.remember("excused", excused_failures(report) + ["No GPU test ran."] * report.lacks_gpu_tests)
    # From here on `cancel` is too late, and another try first looks at what this one did.
    context.remember("sent", True)
    try:
        if status.has_queue:
            writer.enqueue(pull.node_id, head)
            return _reply(context, None)
        preferred = context.settings.merge_method
        method = preferred if preferred in status.methods else next(iter(status.methods), preferred)
        merged_as = writer.merge(context.pull_number, head, method)
    except SourceError as error:
        if not is_refusal(error):
            raise
        reply = _reply_if_done(context)
        if reply:
            return reply
        context.remember("sent", False)
        _require_unchanged(context, context.stored_pull())
        if "base branch was modified" in str(error).lower():
            context.wait("the base branch", GRACE, "the base branch kept changing.")
        raise
    context.fetch_pull()
    return _reply(context, merged_as)


def _reply_if_done(context: CommandContext) -> str:
    """Return the reply if the commit is merged or queued, as after a lost response, and otherwise ""."""
    pull = context.fetch_pull().record
    if pull.head_sha != context.recall("head"):
        return ""
    if pull.merge_commit_sha:
        return _reply(context, pull.merge_commit_sha)
    return _reply(context, None) if writer_for(context.repository).merge_status(pull.number).is_queued else ""


def _reply(context: CommandContext, merged_as: str | None) -> str:
    """Say that the commit was merged, or with None that it was queued, and name the excused failures."""
    head = inline_code(short_sha(context.recall("head")))
    base = inline_code(context.recall("base"))
    if merged_as:
        outcome = f"Merged {head} into {base} as {inline_code(short_sha(merged_as))}."
    else:
        context.remember("queued", True)
        outcome = f"Added {head} to the merge queue of {base}."
    return "\n\n".join([outcome, *context.recall("excused")])


def _listed(blockers: list[str]) -> str:
    """Return one blocker as the rest of a sentence, or several as a list."""
    if len(blockers) == 1:
        return blockers[0]
    return "\n\n" + "\n".join(f"- {text[0].upper()}{text[1:]}" for text in blockers)


def cancel(context: CommandContext) -> str:
    """Withdraw the merge and the cherry-picks that wait, and take the pull request out of the merge queue."""
    command = context.command
    same_second = Q(created_at=command.created_at, pk__lt=command.pk)
    earlier = context.others_waiting(*WAITING_COMMANDS).filter(Q(created_at__lt=command.created_at) | same_second)
    withdrawn = context.recall("withdrawn") or []
    is_too_late = False
    for other in earlier.order_by("created_at"):
        # The update fails if the command has taken a step since it was read.
        unchanged = BotCommand.objects.filter(pk=other.pk, progress=other.progress)
        if other.progress.get("sent") or not unchanged.update(answered=True, cancelled=True):
            is_too_late = True
        else:
            withdrawn.append(f"{inline_code(other.line)} by {inline_code(other.author)}")
    context.remember("withdrawn", withdrawn)
    if is_too_late:
        context.wait("a command that has begun", GRACE, "the command had already begun.", timedelta(seconds=5))
    pull_changed(context.repository, context.pull_number)

    lines = [f"Cancelled {', '.join(withdrawn)}."] if withdrawn else []
    if "merge" in context.settings.commands and _dequeue(context):
        lines.append("Removed this pull request from the merge queue.")
    if not lines:
        raise CommandRefusedError("no merge or cherry-pick is waiting.")
    return " ".join(lines)


def _dequeue(context: CommandContext) -> bool:
    """Take the pull request out of the merge queue, and return whether it was there."""
    writer = writer_for(context.repository)
    if writer.merge_status(context.pull_number).is_queued:
        context.remember("was queued", True)
        writer.dequeue(context.fetch_pull().node_id)
    return bool(context.recall("was queued"))
