"""Starts and stops bisections, and takes each one's next step. `actor` is who asked, and empty for automation."""

import math
from collections.abc import Collection
from dataclasses import asdict
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from hud.bisection.analysis.results import Outcome
from hud.bisection.analysis.search import Cause
from hud.bisection.models import Bisection, Dispatch
from hud.bisection.queries.findings import Finding, read_finding
from hud.bisection.queries.plans import Plan, latest_bisection, read_plan
from hud.bisection.queries.regressions import UpdatingError
from hud.bisection.queries.settings import bisection_settings, lane_problem
from hud.bisection.services.culprits import request_comment
from hud.bisection.services.dispatching import CappedError, fetch_trigger, request_dispatch
from hud.bot.models import BotAction
from hud.bot.queries.settings import waiting_actions
from hud.bot.services.scheduling import settings_if_enabled
from hud.ci.models import Job
from hud.ci.queries.gpu_hours import gpu_hours_by_job
from hud.core.analysis.formatting import short_sha
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.triage.models import Incident
from ingest.parsers.refs import BISECTION_BRANCH_PREFIX, DISPATCH_BRANCH_PREFIX
from ingest.records.ci import Origin

State = Bisection.State
RECHECK_INTERVAL = timedelta(seconds=20)
BY_HAND_INTERVAL = timedelta(hours=1)
UPLOADER = "hud upload"
MAX_RUNS = 60
"""For lanes that use no GPU, which no budget of GPU-hours ends."""


def request_bisection(incident: Incident, actor: str, budget: float | None = None) -> Bisection:
    """Start a bisection for a page or the API, which needs it switched on and keeps to the settings' budget."""
    settings = bisection_settings(incident.repository)
    if not settings.is_on:
        raise ValueError("Bisection is off. An administrator can switch it on under Settings, Bot.")
    if budget and budget > settings.budget_gpu_hours:
        raise ValueError(f"The budget is at most {settings.budget_gpu_hours:,} GPU-hours, as set under Settings, Bot.")
    return start_bisection(incident, actor, budget)


@transaction.atomic
def start_bisection(incident: Incident, actor: str, budget: float | None = None, *, by_hand: bool = False) -> Bisection:
    """Start a bisection, which goes on from the results of earlier ones. Raise ValueError if it is refused.

    If one is running, return that.
    """
    if budget is not None and not 0 < budget < math.inf:
        raise ValueError("The budget must be a number of GPU-hours above 0.")
    incident = Incident.objects.select_for_update(no_key=True).get(pk=incident.pk)
    latest = latest_bisection(incident)
    if latest and latest.state == State.RUNNING:
        return latest
    if incident.bisected_cause:
        raise ValueError(f"Incident {incident.pk} has been bisected: {latest.reason if latest else ''}")
    plan = read_plan(incident, latest)
    if latest and latest.state == State.FINISHED and not plan.next_commit and len(plan.steps) == len(latest.steps):
        raise ValueError(f"No further run can help: {latest.reason}")
    problem = lane_problem(incident.repository, plan.regression.job)
    if latest:
        end_bisection(latest, "A later bisection took over.")
    bisection = Bisection.objects.create(
        repository=incident.repository,
        incident=incident,
        job=plan.regression.job,
        actor=actor,
        state=State.BY_HAND if problem or by_hand else State.RUNNING,
        reason=problem,
        budget_gpu_hours=budget or plan.settings.budget_gpu_hours,
        started_at=timezone.now(),
    )
    _wake(bisection)
    return bisection


def stop_bisection(incident: Incident, actor: str) -> None:
    """Stop the incident's bisection, or raise ValueError if none is going on. A run that has started goes on."""
    bisection = incident.bisections.filter(ended_at=None).first()
    if not bisection or not end_bisection(bisection, f"Stopped by {actor}."):
        raise ValueError("No bisection is running.")


@transaction.atomic
def end_bisection(bisection: Bisection, reason: str) -> bool:
    """Stop a bisection without a finding, and cancel its waiting run. Return whether it was still going on."""
    if not _active(bisection).update(state=State.STOPPED, reason=reason, ended_at=timezone.now()):
        return False
    waiting = waiting_actions(bisection.repository).filter(pk__in=bisection.dispatches.values("action_id"))
    waiting.update(state=BotAction.State.DROPPED, outcome=reason)
    return True


def jobs_ingested(repository: Repository, job_ids: Collection[int]) -> None:
    """Wake the bisections that these jobs are steps of. An uploaded step starts one by hand if none is going on."""
    jobs = Job.objects.filter(id__in=job_ids, origin=Origin.OTHER, branch__startswith=BISECTION_BRANCH_PREFIX)
    for job_id, branch in jobs.values_list("id", "branch"):
        number = branch.removeprefix(BISECTION_BRANCH_PREFIX).partition("/")[0]
        incident = Incident.objects.filter(repository=repository, pk=number[:9] if number.isdecimal() else 0).first()
        active = incident.bisections.filter(ended_at=None).first() if incident else None
        if active:
            _wake(active)
        elif incident and job_id < 0 and _is_new_step(incident, job_id):
            try:
                start_bisection(incident, UPLOADER, by_hand=True)
            except ValueError:
                continue


def _is_new_step(incident: Incident, job_id: int) -> bool:
    """Return whether no bisection has seen the job, which `hud reanalyze` ingests again."""
    seen = {step["run_id"] for steps in incident.bisections.values_list("steps", flat=True) for step in steps}
    return not Job.objects.filter(pk=job_id, run__in=seen).exists()


def take_step(work: Work) -> None:
    """Read a bisection's results, and then dispatch the next run, wait, or end it."""
    bisection = Bisection.objects.select_related("incident", "repository").filter(pk=work.key, ended_at=None).first()
    if bisection is None:
        return
    # Read before the steps, so that a run which is found meanwhile is waited for.
    last = bisection.dispatches.select_related("action", "run").order_by("-id").first()
    try:
        plan = read_plan(bisection.incident, bisection)
    except UpdatingError:
        queue.postpone(work, RECHECK_INTERVAL)
        return
    except ValueError as error:
        end_bisection(bisection, str(error))
        return
    bisection.gpu_hours = _spent(bisection)
    likeliest = [item._asdict() for item in plan.likeliest]
    _active(bisection).update(steps=[*map(asdict, plan.steps)], likeliest=likeliest, gpu_hours=bisection.gpu_hours)
    is_waiting = any(step.outcome == Outcome.RUNNING for step in plan.steps)
    if plan.decision.cause and not is_waiting:
        _finish(bisection, read_finding(plan))
    elif bisection.state == State.RUNNING and not is_waiting and not _is_held_up(bisection, last):
        _dispatch_next(bisection, plan)
    if _active(bisection).exists():
        queue.postpone(work, RECHECK_INTERVAL if bisection.state == State.RUNNING or is_waiting else BY_HAND_INTERVAL)


def _is_held_up(bisection: Bisection, last: Dispatch | None) -> bool:
    """Return whether the last dispatch is still to start, or has been refused or cancelled, which is acted on."""
    if last is None or last.action.state == BotAction.State.DONE:
        return False
    if last.problem:
        _go_on_by_hand(bisection, last.problem)
    elif last.action.state == BotAction.State.DROPPED:
        end_bisection(bisection, last.action.outcome)
    return True


def _dispatch_next(bisection: Bisection, plan: Plan) -> None:
    """Request the next run, if the workflow, the budget and the daily cap allow it."""
    regression, commit = plan.regression, plan.next_commit
    if commit is None:
        return
    if not (bisection.actor or settings_if_enabled(bisection.repository)):
        end_bisection(bisection, "The bot was switched off.")
        return
    if not lane_problem(bisection.repository, regression.job):
        fetch_trigger(bisection.repository, regression.job.run.workflow_key, commit.sha)
    if plan.problem:
        _go_on_by_hand(bisection, plan.problem)
    elif bisection.gpu_hours + plan.gpu_hours_per_run > bisection.budget_gpu_hours:
        left = max(0, bisection.budget_gpu_hours - bisection.gpu_hours)
        cost = f"the next run needs about {plan.gpu_hours_per_run:,.1f} GPU-hours"
        end_bisection(bisection, f"Over budget: {cost}, and {left:,.1f} of {bisection.budget_gpu_hours:,g} are left.")
    elif bisection.dispatches.count() >= MAX_RUNS:
        end_bisection(bisection, f"The limit of {MAX_RUNS} runs is reached.")
    else:
        with transaction.atomic():
            if not _active(bisection).select_for_update().first():
                return
            try:
                request_dispatch(
                    bisection.repository,
                    regression.job,
                    commit.sha,
                    purpose=regression.branch.removeprefix(DISPATCH_BRANCH_PREFIX),
                    actor=bisection.actor,
                    reason=f"Incident {bisection.incident_id}: {regression.job.lane.name} at {short_sha(commit.sha)}",
                    tests=regression.tests,
                    bisection=bisection,
                )
            except CappedError as error:
                _active(bisection).update(reason=f"{error} Resumes at midnight UTC.")
            else:
                _active(bisection).update(reason="")


def _go_on_by_hand(bisection: Bisection, problem: str) -> None:
    bisection.state = State.BY_HAND
    _active(bisection).update(state=State.BY_HAND, reason=problem)


@transaction.atomic
def _finish(bisection: Bisection, finding: Finding) -> None:
    """Store the finding with the bisection and its incident, and tell the culprit's pull request."""
    sha = finding.culprit.sha if finding.culprit else ""
    fields = {"cause": finding.cause, "reason": finding.reason, "culprit_sha": sha}
    if not end_bisection(bisection, "The bisection has finished."):
        return
    Bisection.objects.filter(pk=bisection.pk).update(state=State.FINISHED, **fields)
    if finding.cause in (Cause.CODE, Cause.ENVIRONMENT):
        incident = bisection.incident
        incident.bisected_cause, incident.bisected_sha = finding.cause, sha
        changes = {"bisected_cause": finding.cause, "bisected_sha": sha, **incident.bisected_fields}
        Incident.objects.filter(pk=incident.pk).update(**changes)
    # An upload's token is no right to write to GitHub.
    if finding.culprit and (bisection.actor != UPLOADER or bisection_settings(bisection.repository).is_on):
        request_comment(bisection, finding.culprit)


def _spent(bisection: Bisection) -> float:
    """Return the GPU-hours of all jobs on the bisection's own branches, whichever workflow they belong to."""
    dispatches = bisection.dispatches
    jobs = Job.objects.filter(
        repository=bisection.repository, sha__in=dispatches.values("sha"), branch__in=dispatches.values("branch")
    )
    return sum(gpu_hours_by_job(jobs).values())


def _active(bisection: Bisection) -> QuerySet[Bisection]:
    """Select the bisection's row unless it has ended, so that no update undoes a person's stop."""
    return Bisection.objects.filter(pk=bisection.pk, ended_at=None)


def _wake(bisection: Bisection) -> None:
    needs_github = bisection.state == State.RUNNING
    queue.requeue(
        [queue.new_work(bisection.repository, WorkKind.BISECT, bisection.pk, Priority.BOT, needs_github=needs_github)]
    )
