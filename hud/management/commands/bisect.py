"""`hud bisect`: prints the plan for finding a regression's culprit, or carries it out."""

import time
from typing import Any

from django.core.management import CommandError, CommandParser
from django.db.models import Q

from hud.bisection.analysis.results import Outcome
from hud.bisection.models import Bisection
from hud.bisection.queries.plans import Plan
from hud.bisection.queries.settings import lane_problem
from hud.bisection.queries.status import BisectionStatus, bisection_status
from hud.bisection.queries.steps import Step
from hud.bisection.services.bisections import start_bisection, stop_bisection
from hud.bisection.services.dispatching import fetch_trigger
from hud.ci.models import conditions
from hud.core.analysis.formatting import count_text, percent_text, short_sha
from hud.core.models import Work
from hud.core.models.work import WorkKind
from hud.core.tasks.notify import notify_workers_on_commit
from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.repositories import get_stored_repository
from hud.site.worker import BlockedError, run_next_work
from hud.triage.models import Incident
from ingest.sources.errors import SourceError

ACTOR = "hud bisect"
IDLE_SECONDS = 1
OWN_WORK = (WorkKind.BISECT, WorkKind.DISPATCH, WorkKind.TELL_CULPRIT)


class Command(HudCommand):
    help = "Show the plan and cost of bisecting a regression, or run it with --start."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO")
        parser.add_argument("incident", type=arguments.incident_number_argument, metavar="INCIDENT")
        action = parser.add_mutually_exclusive_group()
        action.add_argument(
            "--start", action="store_true", help="dispatch the runs and wait, even if bisection is off in Settings"
        )
        action.add_argument("--stop", action="store_true", help="stop the running bisection")
        parser.add_argument(
            "--budget", type=float, metavar="GPU_HOURS", help="with --start: the most to spend; default: from Settings"
        )
        parser.add_argument("--no-wait", action="store_true", help="with --start: let the server's workers run it")

    def handle(self, *args: Any, **options: Any) -> None:
        if (options["budget"] is not None or options["no_wait"]) and not options["start"]:
            raise CommandError("--budget and --no-wait need --start.", returncode=2)
        repository = get_stored_repository(options["repository"])
        incident = Incident.objects.filter(repository=repository, pk=options["incident"]).first()
        if not incident:
            raise CommandError(f"{repository.full_name} has no incident {options['incident']}. See Triage, Incidents.")
        try:
            if options["stop"]:
                stop_bisection(incident, ACTOR)
            status = self._read_status(incident)
            self.stdout.write(f"Incident {incident.pk}: {incident.title}")
            if options["start"] and not incident.bisected_cause:
                self._print_plan(status)
                self._start(incident, options["budget"], wait=not options["no_wait"])
                return
        except (ValueError, BlockedError) as error:
            raise CommandError(str(error)) from error
        for step in status.steps:
            self._print_step(step)
        self._print_outcome(status)

    def _read_status(self, incident: Incident) -> BisectionStatus:
        """Return the status, after reading the workflow's file if GitHub can be reached."""
        status = bisection_status(incident)
        if status.refusal and not status.bisection:
            raise ValueError(status.refusal)
        plan = status.plan
        if not (plan and plan.next_commit) or lane_problem(incident.repository, plan.regression.job):
            return status
        try:
            fetch_trigger(incident.repository, plan.regression.job.run.workflow_key, plan.next_commit.sha)
        except SourceError as error:
            self.stderr.write(f"hud: cannot read the workflow file: {error}", style_func=str)
        return bisection_status(incident)

    def _start(self, incident: Incident, budget: float | None, wait: bool) -> None:
        """Start the bisection and, with `wait`, do the repository's work until it ends or needs a person."""
        bisection = start_bisection(incident, ACTOR, budget)
        notify_workers_on_commit()
        self.stdout.write(f"Started, with a budget of {bisection.budget_gpu_hours:,g} GPU-hours.")
        if not wait:
            return
        self.stdout.write("Ctrl-C is safe: `hud serve` or this command resumes the bisection.")
        printed: set[int] = set()
        own_work = Work.objects.filter(repository=incident.repository, kind__in=OWN_WORK)
        while True:
            worked = run_next_work(Q(repository=incident.repository))
            bisection.refresh_from_db()
            for step in (Step(**fields) for fields in bisection.steps):
                if step.outcome != Outcome.RUNNING and step.run_id not in printed:
                    printed.add(step.run_id)
                    self._print_step(step)
            failed = own_work.filter(set_aside=True).first()
            if failed:
                raise CommandError(f"'{failed.label}' failed: {failed.error}. `hud sync` retries it.")
            if not worked:
                if bisection.state != Bisection.State.RUNNING and not _has_writes_left(bisection):
                    break
                time.sleep(IDLE_SECONDS)
        incident.refresh_from_db()
        self._print_outcome(bisection_status(incident))

    def _print_step(self, step: Step) -> None:
        host = f" on {step.host}" if step.host else ""
        self.stdout.write(f"  {short_sha(step.sha)} {step.outcome}{host}{f': {step.note}' if step.note else ''}")
        self.stdout.flush()

    def _print_outcome(self, status: BisectionStatus) -> None:
        """Print what was found and what can be done next."""
        bisection, plan = status.bisection, status.plan
        if bisection:
            self.stdout.write(f"{status.label}. {bisection.reason}".strip())
            self.stdout.write(f"Spent: {bisection.gpu_hours:,.1f} of {bisection.budget_gpu_hours:,g} GPU-hours")
            if bisection.culprit_sha:
                self.stdout.write(f"To revert: git revert {bisection.culprit_sha}")
        self._print_plan(status)
        if plan and not status.is_running:
            if plan.problem and not (bisection and bisection.reason == plan.problem):
                self.stdout.write(f"Cannot dispatch: {plan.problem}")
            opening = "By hand" if plan.problem else "Add --start to dispatch. Or by hand"
            self.stdout.write(f"{opening}, then run this command again:")
            self.stdout.write("\n".join(f"  {line}" for line in plan.commands))

    def _print_plan(self, status: BisectionStatus) -> None:
        if status.plan:
            self.stdout.write("\n".join(f"{label + ':':11} {text}" for label, text in _plan_rows(status.plan).items()))


def _has_writes_left(bisection: Bisection) -> bool:
    """Return whether its comment is still to be written, or the branch of a run that has ended to be deleted."""
    ended = [str(key) for key in bisection.dispatches.filter(conditions.finished("run__")).values_list("pk", flat=True)]
    writes = Q(kind=WorkKind.TELL_CULPRIT, key=bisection.pk) | Q(kind=WorkKind.DISPATCH, key__in=ended)
    return Work.objects.filter(writes, repository=bisection.repository).exists()


def _plan_rows(plan: Plan) -> dict[str, str]:
    """Return the plan's labels with their texts."""
    commit = plan.next_commit
    scope = f"only {', '.join(plan.regression.files)}" if plan.is_filtered else "the whole workflow"
    why = " (last good: code or environment?)" if plan.tests_environment else ""
    likeliest = (
        f"{short_sha(item.sha) or item.cause.replace('_', ' ')} {percent_text(item.probability)}"
        for item in plan.likeliest
    )
    return {
        "Lane": plan.regression.job.lane.name,
        "Each run": f"{scope}, about {plan.gpu_hours_per_run:,.1f} GPU-hours",
        "Estimate": f"{count_text(plan.runs, 'run')}, {plan.gpu_hours:,.1f} GPU-hours",
        "Budget": f"{plan.settings.budget_gpu_hours:,} GPU-hours by default",
        "Likeliest": ", ".join(likeliest),
        "Test next": f"{short_sha(commit.sha)} {commit.title}{why}" if commit else "",
    }
