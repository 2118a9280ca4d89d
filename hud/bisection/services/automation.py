"""Bisection's settings, and what it does by itself once it is on: reading workflows' files, and the opt-in rule."""

from django.db import transaction
from django.utils import timezone

from hud.bisection.models import Bisection, BisectionSettings
from hud.bisection.queries.plans import read_plan
from hud.bisection.queries.regressions import is_settled, read_regression
from hud.bisection.queries.settings import bisection_settings, lane_problem
from hud.bisection.services.bisections import end_bisection, start_bisection
from hud.bisection.services.dispatching import fetch_trigger
from hud.bot.services.scheduling import settings_if_enabled
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.triage.models import Incident

Mode = BisectionSettings.Mode
MAX_INCIDENTS = 20


@transaction.atomic
def save_settings(repository: Repository, **changes: object) -> None:
    """Save the changed fields, and stop the bisections that the new mode would not have started."""
    settings = bisection_settings(repository)
    old_mode = settings.mode
    for name, value in changes.items():
        setattr(settings, name, value)
    if settings.mode != old_mode:
        settings.automatic_since = timezone.now() if settings.mode == Mode.AUTOMATIC else None
        running = Bisection.objects.filter(repository=repository, state=Bisection.State.RUNNING)
        for bisection in running if settings.mode == Mode.OFF else running.filter(actor=""):
            end_bisection(bisection, "Bisection was switched off.")
    settings.save()
    request_planning(repository)


def request_planning(repository: Repository) -> None:
    """Queue a look at the open regressions, if bisection is on."""
    if not repository.local and bisection_settings(repository).is_on:
        queue.requeue([queue.new_work(repository, WorkKind.FIND_BISECTIONS, "", Priority.PULL)])


def plan_bisections(work: Work) -> None:
    """Read the workflow's file of each open regression, so that its page has the cost, and apply the opt-in rule."""
    repository = work.repository
    since = bisection_settings(repository).automatic_since if settings_if_enabled(repository) else None
    incidents = Incident.objects.filter(
        repository=repository, kind="regression", resolved_at=None, withdrawn=False, merged_into=None, bisections=None
    )
    for incident in incidents.select_related("repository").order_by("-first_seen")[:MAX_INCIDENTS]:
        try:
            job = read_regression(incident).job
            if not lane_problem(repository, job):
                fetch_trigger(repository, job.run.workflow_key, job.sha)
            if since and incident.last_seen >= since and _is_worth_bisecting(incident):
                start_bisection(incident, actor="")
        except ValueError:
            continue


def _is_worth_bisecting(incident: Incident) -> bool:
    """Return whether the cause is in doubt, no fix has landed, and the plan can be dispatched within the budget.

    A workflow that runs no tests may publish what it builds, so only a person has it run on old commits.
    """
    if not incident.tests or incident.fix_sha or is_settled(incident):
        return False
    plan = read_plan(incident, None)
    return not plan.problem and plan.gpu_hours <= plan.settings.budget_gpu_hours
