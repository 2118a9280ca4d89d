"""Re-runs failed jobs, for a person or by itself. It never repeats a failure that nobody asked it to."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from hud.bot.models import BotAction
from hud.bot.queries.settings import waiting_actions
from hud.bot.services.action_log import finish_actions, within_cap
from hud.bot.services.scheduling import settings_if_enabled
from hud.bot.services.threads import writer_for
from hud.ci.models import Job, PullRequest, Run, conditions
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.github.services.client import github_for
from hud.sync.services.runs import store_runs
from hud.triage.queries.jobs import verdict_of
from ingest.records.ci import COMPLETED, JobRecord, RunRecord
from ingest.sources.errors import SourceError
from ingest.sources.github import RunCursor

State = BotAction.State
RECHECK_INTERVAL = timedelta(seconds=30)
MAX_WAIT = timedelta(days=2)
NEW_ATTEMPT_DELAY = timedelta(seconds=3)
RERUN_CONCLUSIONS = ("failure", "timed_out", "cancelled", "startup_failure")
REFUSED_STATUSES = (403, 404, 409, 410, 422)
AWAITS_NEWER_RUN = "A newer run of its workflow and branch is in progress, which a re-run could cancel."


def excused_jobs(jobs: Iterable[Job]) -> list[Job]:
    """Return the jobs of GitHub Actions whose verdict is flaky or infrastructure. External jobs have negative ids."""
    return [job for job in jobs if job.id > 0 and verdict_of(job)[0] in (Verdict.FLAKY, Verdict.INFRA)]


@transaction.atomic
def request_reruns(repository: Repository, jobs: Sequence[Job], actor: str) -> None:
    """Log and queue a re-run of each job that has none yet. An empty `actor` is automation.

    Raise ValueError unless they are all failed jobs of GitHub Actions.
    """
    if not jobs or not all(job.failed for job in jobs):
        raise ValueError("There is no failed job to re-run.")
    if any(job.id < 0 for job in jobs):
        raise ValueError("Only jobs of GitHub Actions can be re-run from here.")
    asked = BotAction.objects.filter(job__in=jobs, state__in=(State.WAITING, State.DONE))
    known = set(asked.values_list("job_id", flat=True))
    common = {"repository": repository, "kind": BotAction.Kind.RERUN, "actor": actor, "at": timezone.now()}
    BotAction.objects.bulk_create(
        BotAction(job=job, reason=verdict_of(job)[1], **common) for job in jobs if job.id not in known
    )
    queue.requeue(_rerun_work(repository, job.run_id) for job in jobs)


def _rerun_work(repository: Repository, run_id: int, delay: timedelta = timedelta(), *, sent: bool = False) -> Work:
    """Make the work item for a run's re-runs. With `sent`, it first reads the new attempt."""
    return queue.new_work(repository, WorkKind.RERUN, run_id, Priority.BOT, delay=delay, payload={"sent": sent})


def find_infra_failures(work: Work) -> None:
    """Queue automatic re-runs of recent infrastructure failures on trunk and on open pull requests.

    Each job is re-run once: one that fails again has met more than a passing fault.
    """
    repository = work.repository
    settings = settings_if_enabled(work.repository)
    if not settings or not settings.reruns_infra or not settings.switched_on_at:
        return
    since = max(settings.switched_on_at, timezone.now() - queue.RECENT)
    heads = PullRequest.objects.filter(repository=repository, state="open").values("head_sha")
    same = Job.objects.filter(repository=repository, sha=OuterRef("sha"), lane=OuterRef("lane"), name=OuterRef("name"))
    other_try = same.filter(run__gte=OuterRef("run")).exclude(pk=OuterRef("pk"))
    jobs = Job.objects.filter(
        conditions.on_trunk() | Q(sha__in=heads),
        ~Exists(other_try),
        repository=repository,
        id__gt=0,
        failed=True,
        created_at__gt=since - MAX_WAIT,
        completed_at__gte=since.replace(microsecond=0),
        judgement__verdict=Verdict.INFRA,
        bot_actions=None,
    )
    candidates = list(jobs.of_named_commit().select_related("judgement").order_by("completed_at", "id"))
    allowed = within_cap(repository, candidates, settings.reruns_per_day, BotAction.Kind.RERUN)
    if allowed:
        request_reruns(repository, allowed, actor="")


def rerun_jobs(work: Work) -> None:
    """Send a run's waiting re-runs to GitHub once it and any newer run have ended, and drop outdated ones."""
    repository = work.repository
    run_id = int(work.key)
    waiting = BotAction.objects.filter(job__run_id=run_id, state=State.WAITING).select_related("job__judgement")
    for action in waiting.all():
        objection = _objection(repository, action)
        if objection:
            finish_actions([action], State.DROPPED, objection)
    try:
        if work.payload["sent"]:
            store_runs(repository, [github_for(repository).run(run_id)])
        # Polling and webhooks keep an unfinished run current, so waiting for its end costs nothing.
        ready = list(waiting.filter(conditions.finished("job__run__")).order_by("id"))
        if ready and not _has_newer_run(run_id) and _rerun_if_ended(repository, run_id, ready):
            # A new attempt does not rise in GitHub's list of runs, so polling would be slow to find it.
            queue.requeue([_rerun_work(repository, run_id, NEW_ATTEMPT_DELAY, sent=True)])
            return
    except SourceError as error:
        if error.status not in REFUSED_STATUSES:
            raise
        if "already running" not in str(error):
            finish_actions(list(waiting.all()), State.DROPPED, f"{error}.")
    if waiting.exists():
        waiting.update(outcome=AWAITS_NEWER_RUN if _has_newer_run(run_id) else "")
        queue.postpone(work, RECHECK_INTERVAL)


def _has_newer_run(run_id: int) -> bool:
    """Return whether a stored run of the same workflow and branch is unfinished, and is newer or is being re-run.

    A re-run joins its workflow's concurrency group, where it would cancel that run or take its place in the queue.
    """
    run = Run.objects.get(pk=run_id)
    same_group = Run.objects.filter(
        repository_id=run.repository_id,
        workflow_key=run.workflow_key,
        head_repository=run.head_repository,
        branch=run.branch,
    )
    started_later = Q(created_at__gte=run.created_at) | Q(attempt__gt=1)
    return same_group.exclude(pk=run_id).filter(started_later, ~conditions.finished()).exists()


def _store_newer_runs(repository: Repository, run: RunRecord) -> None:
    """Store the runs of the same workflow and branch since this one, which polling may not have seen yet."""
    cursor: RunCursor | None = RunCursor()
    while cursor:
        page, cursor = github_for(repository).runs(run.workflow_id, run.created_at, cursor)
        store_runs(repository, [other for other in page if other.branch == run.branch and other.status != COMPLETED])


def _rerun_if_ended(repository: Repository, run_id: int, actions: Sequence[BotAction]) -> bool:
    """Ask GitHub for the re-runs if the run and all newer ones have ended, and return whether it was asked.

    The run is read first, so a lost response does not lead to a second request.
    """
    github = github_for(repository)
    run = github.run(run_id)
    store_runs(repository, [run])
    current = [job for job in github.jobs(run_id) if job.attempt == run.attempt]
    targets = _actions_by_current_job(actions, current)
    if not targets or run.status != COMPLETED:
        return False
    _store_newer_runs(repository, run)
    chosen = [action.pk for same_job in targets.values() for action in same_job]
    some_are_cancelled = waiting_actions(repository).filter(pk__in=chosen).count() < len(chosen)
    if some_are_cancelled or _has_newer_run(run_id):
        return False
    _send_rerun(repository, run_id, targets, current)
    return True


def _objection(repository: Repository, action: BotAction) -> str:
    """Return why a waiting re-run should be dropped, or "" if it still applies."""
    job = action.job
    if job is None or timezone.now() - action.at > MAX_WAIT:
        return "The job's run, or a newer one, did not finish in time."
    pulls = PullRequest.objects.filter(repository=repository, number=job.pull or 0)
    if pulls.exclude(head_sha=job.sha).exists():
        # In a workflow that cancels its older runs, the re-run would cancel that of the new push.
        return "The pull request has a newer commit."
    if action.actor:
        return ""
    settings = settings_if_enabled(repository)
    if not settings or not settings.reruns_infra:
        return "Automatic re-runs were switched off."
    verdict = getattr(job, "judgement", None)
    return "The verdict is no longer infrastructure." if verdict and verdict.verdict != Verdict.INFRA else ""


def _actions_by_current_job(actions: Sequence[BotAction], current: Sequence[JobRecord]) -> dict[int, list[BotAction]]:
    """Group the actions by their job's id in the run's current attempt, the only id that GitHub takes.

    A job that was copied to a new attempt keeps its name and times. One with no copy has been re-run, so its action is
    marked as done.
    """
    targets: dict[int, list[BotAction]] = {}
    for action in actions:
        job = action.job
        same = (
            record.id
            for record in current
            if job and (record.id == job.id or (record.name, record.completed_at) == (job.name, job.completed_at))
        )
        current_id = next(same, None)
        if current_id:
            targets.setdefault(current_id, []).append(action)
        elif current:
            finish_actions([action], State.DONE, "Already re-run.")
    return targets


def _send_rerun(
    repository: Repository, run_id: int, targets: dict[int, list[BotAction]], jobs: Sequence[JobRecord]
) -> None:
    """Ask GitHub to re-run all the failed jobs if all are wanted, or else the first of them.

    A run takes one request for each attempt: for one job, or for all that failed. Others wait for the next.
    """
    failed = {job.id for job in jobs if job.conclusion in RERUN_CONCLUSIONS}
    if len(targets) > 1 and failed <= targets.keys():
        writer_for(repository).rerun_failed_jobs(run_id)
        finish_actions([action for actions in targets.values() for action in actions], State.DONE)
    else:
        job_id, actions = next(iter(targets.items()))
        writer_for(repository).rerun_job(job_id)
        finish_actions(actions, State.DONE)
