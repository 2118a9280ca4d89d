"""Re-runs failed jobs, for a person or by itself. It never repeats a failure that nobody asked it to."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from hud.bot.models import BotAction
from hud.bot.services.action_log import finish_actions, within_cap
from hud.bot.services.scheduling import settings_if_enabled
from hud.bot.services.threads import writer_for
from hud.ci.models import Job, PullRequest
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.github.services.client import github_for
from hud.sync.services.runs import store_runs
from hud.triage.queries.jobs import verdict_of
from ingest.records.ci import COMPLETED, JobRecord, Origin
from ingest.sources.errors import SourceError

State = BotAction.State
RECHECK_INTERVAL = timedelta(seconds=30)
MAX_WAIT = timedelta(days=2)
NEW_ATTEMPT_DELAY = timedelta(seconds=3)
RERUN_CONCLUSIONS = ("failure", "timed_out", "cancelled", "startup_failure")
REFUSED_STATUSES = (403, 404, 409, 410, 422)


def excused_jobs(jobs: Iterable[Job]) -> list[Job]:
    """Those that GitHub Actions can run again."""
    return [job for job in jobs if job.id > 0 and verdict_of(job)[0] in (Verdict.FLAKY, Verdict.INFRA)]


@transaction.atomic
def request_reruns(repository: Repository, jobs: Sequence[Job], actor: str) -> None:
    """An empty `actor` is automation."""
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
    return queue.new_work(repository, WorkKind.RERUN, run_id, Priority.BOT, delay=delay, payload={"sent": sent})


def find_infra_failures(work: Work) -> None:
    """Each job once: one that fails again has met more than a passing fault."""
    repository = work.repository
    settings = settings_if_enabled(work.repository)
    if not settings or not settings.reruns_infra or not settings.switched_on_at:
        return
    since = max(settings.switched_on_at, timezone.now() - queue.RECENT)
    heads = PullRequest.objects.filter(repository=repository, state="open").values("head_sha")
    same = Job.objects.filter(repository=repository, sha=OuterRef("sha"), lane=OuterRef("lane"), name=OuterRef("name"))
    other_try = same.filter(run__gte=OuterRef("run")).exclude(pk=OuterRef("pk"))
    jobs = Job.objects.filter(
        Q(origin=Origin.TRUNK) | Q(sha__in=heads),
        ~Exists(other_try),
        repository=repository,
        id__gt=0,
        failed=True,
        created_at__gt=since - MAX_WAIT,
        completed_at__gte=since.replace(microsecond=0),
        judgement__verdict=Verdict.INFRA,
        bot_actions=None,
    )
    found = list(jobs.exclude(origin=Origin.OTHER).select_related("judgement").order_by("completed_at", "id"))
    allowed = within_cap(repository, found, settings.reruns_per_day, BotAction.Kind.RERUN)
    if allowed:
        request_reruns(repository, allowed, actor="")


def rerun_jobs(work: Work) -> None:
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
        ready = list(waiting.filter(job__run__status=COMPLETED).order_by("id"))
        if ready and _rerun_if_ended(repository, run_id, ready):
            # A new attempt does not rise in GitHub's list of runs, so polling would be slow to find it.
            queue.requeue([_rerun_work(repository, run_id, NEW_ATTEMPT_DELAY, sent=True)])
            return
    except SourceError as error:
        if error.status not in REFUSED_STATUSES:
            raise
        if "already running" not in str(error):
            finish_actions(list(waiting.all()), State.DROPPED, f"{error}.")
    if waiting.exists():
        queue.postpone(work, RECHECK_INTERVAL)


def _rerun_if_ended(repository: Repository, run_id: int, actions: Sequence[BotAction]) -> bool:
    """It looks at the run first, so an answer that was lost does not lead to a second request."""
    github = github_for(repository)
    run = github.run(run_id)
    store_runs(repository, [run])
    current = [job for job in github.jobs(run_id) if job.attempt == run.attempt]
    targets = _targets(actions, current)
    if not targets or run.status != COMPLETED:
        return False
    _send(repository, run_id, targets, current)
    return True


def _objection(repository: Repository, action: BotAction) -> str:
    job = action.job
    if job is None or timezone.now() - action.at > MAX_WAIT:
        return "Its workflow did not end in time."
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
    return "It is no longer put down to infrastructure." if verdict and verdict.verdict != Verdict.INFRA else ""


def _targets(actions: Sequence[BotAction], current: Sequence[JobRecord]) -> dict[int, list[BotAction]]:
    """By the job's id in the current attempt, the only one that GitHub takes. A copy keeps its times."""
    targets: dict[int, list[BotAction]] = {}
    for action in actions:
        job = action.job
        same = (
            record.id
            for record in current
            if job and (record.id == job.id or (record.name, record.completed_at) == (job.name, job.completed_at))
        )
        key = next(same, None)
        if key:
            targets.setdefault(key, []).append(action)
        elif current:
            finish_actions([action], State.DONE, "It has been re-run.")
    return targets


def _send(repository: Repository, run_id: int, targets: dict[int, list[BotAction]], jobs: Sequence[JobRecord]) -> None:
    """A run takes one request for each attempt: for one job, or for all that failed. Others wait for the next."""
    failed = {job.id for job in jobs if job.conclusion in RERUN_CONCLUSIONS}
    if len(targets) > 1 and failed <= targets.keys():
        writer_for(repository).rerun_failed_jobs(run_id)
        finish_actions([action for actions in targets.values() for action in actions], State.DONE)
    else:
        job_id, actions = next(iter(targets.items()))
        writer_for(repository).rerun_job(job_id)
        finish_actions(actions, State.DONE)
