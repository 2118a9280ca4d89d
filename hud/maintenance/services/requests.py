"""What people ask for: draining a host, its burn-in, its return, and re-runs. Refusals raise ValueError."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from hud.bot.models import BotAction
from hud.bot.queries.settings import actions_today, bot_settings
from hud.bot.services.reruns import request_reruns
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.maintenance import queries
from hud.maintenance.services.burn_in_runs import request_burn_in_runs
from hud.maintenance.services.steps import record_step, regroup_incident
from hud.triage.models import Drain
from hud.triage.queries.drains import burn_in_progress
from hud.triage.services.incident_actions import clean_single_line

Kind = BotAction.Kind
State = BotAction.State
MAX_REASON_LENGTH = 300
MAX_PASSES = 1000


@dataclass(frozen=True)
class Requester:
    """Who asks for a step."""

    name: str
    may_write_to_github: bool
    by_hand: bool = False
    """They have done it themselves, so it is only recorded."""


@transaction.atomic
def request_drain(repository: Repository, name: str, reason: str, requester: Requester) -> Drain:
    """Drain the named host. Asking again repeats a request that failed, and otherwise changes nothing."""
    _lock(repository)
    drain = queries.find_drain(repository, name)
    planned = None if drain and drain.drained_at else queries.plan_drain(repository, name)
    drain = drain or (planned and (queries.find_drain(repository, planned.host) or planned))
    if not drain:
        raise ValueError(f"No job ran on a host named “{name}”.")
    if drain.drained_at:
        return drain
    # Labels that an earlier try removed must still be put back.
    if planned and not drain.runner_labels:
        drain.method = Drain.Method.MANUAL if requester.by_hand else planned.method
    drain.reason = clean_single_line(reason, "reason", MAX_REASON_LENGTH, required=False) or drain.reason
    drain.requested_at = drain.requested_at or timezone.now()
    if not drain.pk and _writes_outside(drain, requester):
        cap = queries.drain_settings(repository).drains_per_day
        midnight = drain.requested_at.replace(hour=0, minute=0, second=0, microsecond=0)
        today = Drain.objects.filter(repository=repository, requested_at__gte=midnight)
        if today.exclude(method=Drain.Method.MANUAL).count() >= cap:
            raise ValueError(f"The daily cap of {cap:,} drains is reached. An administrator can raise it in Settings.")
    drain.save()
    _request_step(drain, Kind.DRAIN_HOST, drain.reason, requester)
    return drain


@transaction.atomic
def request_burn_in(repository: Repository, name: str, passes: int | None, requester: Requester) -> Drain:
    """Start a drained host's burn-in, with the tests that failed there.

    Asking again starts it anew if it has met a failure or a problem, and otherwise only changes `passes`.
    """
    _lock(repository)
    drain = _drained(repository, name)
    if passes is not None and not 1 <= passes <= MAX_PASSES:
        raise ValueError(f"The number of clean runs must be from 1 to {MAX_PASSES:,}.")
    drain.passes_needed = passes or drain.passes_needed or queries.suggested_passes(drain)
    progress = burn_in_progress(drain)
    if progress and (progress.passed_at or not (progress.failed_job_ids or drain.dispatch_problem)):
        _check_right(drain, requester)
        drain.save(update_fields=["passes_needed"])
        request_burn_in_runs(repository)
        regroup_incident(drain)
        return drain
    drain.tests = queries.failed_tests(drain)
    drain.save(update_fields=["tests", "passes_needed"])
    _request_step(drain, Kind.BURN_IN_HOST, "", requester)
    return drain


@transaction.atomic
def request_return(repository: Repository, name: str, requester: Requester) -> Drain:
    """Return a host to service. No cap holds that up. Asking again changes nothing."""
    _lock(repository)
    drain = queries.find_drain(repository, name)
    if not drain:
        returned = Drain.objects.filter(Q(host=name) | Q(node=name), repository=repository).first()
        if not returned:
            raise ValueError(f"{name} is not drained.")
        return returned
    progress = burn_in_progress(drain)
    _request_step(drain, Kind.RETURN_HOST, progress.text if progress else "No burn-in.", requester)
    return drain


@transaction.atomic
def rerun_failed_jobs(repository: Repository, name: str, job_ids: Collection[int] | None, actor: str) -> list[int]:
    """Queue re-runs of these jobs that a drained host failed, or of all that are offered, and return their ids."""
    _lock(repository)
    offered = {offer.job.id: offer.job for offer in queries.rerun_offers(_drained(repository, name))}
    jobs = [job for key, job in offered.items() if job_ids is None or key in job_ids]
    if not jobs:
        raise ValueError(f"{name} has no failed jobs left to re-run." if job_ids is None else "No such job is left.")
    cap = bot_settings(repository).reruns_per_day
    left = cap - actions_today(repository, timezone.now(), Kind.RERUN).exclude(state=State.CAPPED).count()
    if len(jobs) > left:
        raise ValueError(f"The daily cap of {cap:,} re-runs leaves {max(left, 0):,}. Choose fewer jobs, or raise it.")
    request_reruns(repository, jobs, actor)
    return [job.id for job in jobs]


def _lock(repository: Repository) -> None:
    """Make a repository's requests wait for each other, so that two at once cannot both pass a cap."""
    Repository.objects.select_for_update(no_key=True).get(pk=repository.pk)


def _drained(repository: Repository, name: str) -> Drain:
    drain = queries.find_drain(repository, name)
    if not drain or not drain.drained_at:
        raise ValueError(f"{name} is not drained. Drain it first.")
    return drain


def _writes_outside(drain: Drain, requester: Requester) -> bool:
    return drain.method != Drain.Method.MANUAL and not requester.by_hand


def _check_right(drain: Drain, requester: Requester) -> None:
    if drain.method == Drain.Method.LABELS and not requester.may_write_to_github:
        raise ValueError("Changing runner labels needs the right to write to GitHub.")


def _request_step(drain: Drain, kind: Kind, reason: str, requester: Requester) -> None:
    """Log a step in place of any other that waits, and queue it, or record it at once if it changes nothing outside."""
    repository = drain.repository
    outside = _writes_outside(drain, requester)
    on_github = outside and drain.method == Drain.Method.LABELS
    _check_right(drain, requester)
    now = timezone.now()
    running = Work.objects.filter(repository=repository, kind=WorkKind.DRAIN, key=drain.pk, leased_until__gte=now)
    if not outside and running.exists():
        raise ValueError(f"{drain.host} is being changed right now. Try again in a minute.")
    waiting = queries.host_actions(repository, drain.host).filter(state=State.WAITING)
    action = waiting.filter(kind=kind).first() if outside else None
    if not action:
        waiting.update(state=State.DROPPED, outcome=f"Replaced by a request of {requester.name}.")
        action = BotAction.objects.create(
            repository=repository, kind=kind, host=drain.host, reason=reason, actor=requester.name, at=now
        )
    if outside:
        queue.requeue([queue.new_work(repository, WorkKind.DRAIN, drain.pk, Priority.BOT, needs_github=on_github)])
    else:
        record_step(drain, action, "Recorded only: done by hand.")
