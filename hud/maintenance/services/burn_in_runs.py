"""Dispatches a burn-in's runs on a drained host, one after another, until it has passed or has failed a job."""

from django.db.models import Q, QuerySet

from hud.bisection.services.dispatching import CappedError, fetch_trigger, request_dispatch
from hud.bot.models import BotAction
from hud.ci.models import Job
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.maintenance import queries
from hud.maintenance.analysis import RUNNER_INPUT, burn_in_label
from hud.triage.analysis.burn_in import WHOLE_JOB, BurnInProgress
from hud.triage.models import Drain
from hud.triage.queries.drains import burn_in_progress, open_drains

EVIDENCE_KINDS = (WorkKind.ARTIFACTS, WorkKind.ARTIFACT)


def request_burn_in_runs(repository: Repository) -> None:
    """Queue a look at each burn-in whose runs are dispatched."""
    if queries.drain_settings(repository).dispatches_burn_in:
        keys = _dispatching_drains(repository).values_list("pk", flat=True)
        queue.requeue(queue.new_work(repository, WorkKind.BURN_IN, key, Priority.REVIEW) for key in keys)


def _dispatching_drains(repository: Repository) -> QuerySet[Drain]:
    return open_drains(repository).filter(burn_in_at__isnull=False, method=Drain.Method.LABELS, dispatch_problem="")


def dispatch_next_run(work: Work) -> None:
    """Dispatch the next run of the burn-in whose drain is `work.key`, once its last run has been read."""
    repository = work.repository
    drain = _dispatching_drains(repository).filter(pk=work.key).first()
    if not drain or not queries.drain_settings(repository).dispatches_burn_in:
        return
    last = queries.burn_in_dispatches(drain).last()
    if last and last.action.state != BotAction.State.DROPPED:
        reading = Work.objects.filter(repository=repository, kind__in=EVIDENCE_KINDS, set_aside=False)
        is_listed = last.run and last.run.finished and last.run.listed_version == last.run.version
        if not last.run or not is_listed or reading.filter(happened_at__gte=last.run.created_at).exists():
            return
    progress = burn_in_progress(drain)
    if not progress or progress.passed_at:
        return
    try:
        if last and last.action.state == BotAction.State.DROPPED:
            raise ValueError(last.action.outcome)
        _dispatch(drain, progress)
    except CappedError:
        # A later round of triage asks again.
        return
    except ValueError as error:
        Drain.objects.filter(pk=drain.pk).update(dispatch_problem=str(error))


def _dispatch(drain: Drain, progress: BurnInProgress) -> None:
    """Dispatch the workflow in which the test with the fewest passes failed, or raise ValueError."""
    if progress.failed_job_ids:
        raise ValueError("A job failed during the burn-in.")
    test = min(progress.passes, key=progress.passes.__getitem__)
    # A run lists first the test that it is for. If that gained no pass, the workflow runs elsewhere or leaves it out.
    runs = [
        item for item in queries.burn_in_dispatches(drain) if item.run and next(iter(item.tests), WHOLE_JOB) == test
    ]
    if len(runs) > progress.passes[test]:
        raise ValueError("The last run added no pass on this host.")
    stored = Job.objects.filter(repository_id=drain.repository_id, id__gt=0).select_related("run", "lane")
    failed_there = stored.filter(Q() if test == WHOLE_JOB else Q(failures__test=test), host=drain.host, failed=True)
    failed = failed_there.order_by("-created_at").first()
    passes = stored.on_trunk().passed().order_by("-created_at")
    good = failed and passes.filter(lane=failed.lane, name=failed.name).first()
    if not good:
        raise ValueError("No commit is known on which the failed job passes.")
    trigger = fetch_trigger(drain.repository, good.run.workflow_key, good.sha)
    if RUNNER_INPUT not in trigger.inputs:
        problem = trigger.problem or f"has no input named “{RUNNER_INPUT}”"
        raise ValueError(f"The workflow {good.lane.workflow} {problem}.")
    request_dispatch(
        drain.repository,
        good,
        good.sha,
        purpose=f"burn-in/{drain.pk}",
        actor=drain.burn_in_by,
        reason=f"Burn-in of {drain.host}",
        tests=sorted(drain.tests, key=lambda other: other != test),
        inputs={RUNNER_INPUT: burn_in_label(drain.host)},
    )
