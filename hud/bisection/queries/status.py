"""An incident's bisection as its page, the API and the command show it."""

from dataclasses import dataclass

from hud.bisection.analysis.search import Cause
from hud.bisection.models import Bisection
from hud.bisection.queries.plans import Likelihood, Plan, latest_bisection, read_plan
from hud.bisection.queries.steps import Step
from hud.triage.models import Incident

CAUSE_LABELS = {
    Cause.CODE: "Cause: code",
    Cause.ENVIRONMENT: "Cause: environment",
    Cause.NOT_REPRODUCED: "Not reproduced",
    Cause.UNKNOWN: "No cause confirmed",
}
STATE_LABELS = {
    Bisection.State.RUNNING: "Running",
    Bisection.State.BY_HAND: "Waiting for a run by hand",
    Bisection.State.STOPPED: "Stopped",
}


@dataclass(frozen=True)
class BisectionStatus:
    """The latest bisection, if any, and the plan for going on, if there is a run to make."""

    bisection: Bisection | None
    plan: Plan | None
    refusal: str = ""
    """Why the incident cannot be bisected."""

    @property
    def label(self) -> str:
        """The state, or what was found."""
        if not self.bisection:
            return "Not started"
        if self.bisection.cause:
            return CAUSE_LABELS[Cause(self.bisection.cause)]
        return STATE_LABELS[Bisection.State(self.bisection.state)]

    @property
    def is_running(self) -> bool:
        """Whether runs are being dispatched."""
        return bool(self.bisection and self.bisection.state == Bisection.State.RUNNING)

    @property
    def steps(self) -> list[Step]:
        """The runs so far, oldest first."""
        if self.plan:
            return list(self.plan.steps)
        return [Step(**step) for step in self.bisection.steps] if self.bisection else []

    @property
    def likeliest(self) -> list[Likelihood]:
        """The likeliest causes, until one is confirmed."""
        if self.plan:
            return self.plan.likeliest
        is_open = self.bisection and self.bisection.cause in ("", Cause.UNKNOWN)
        return [Likelihood(**item) for item in self.bisection.likeliest] if self.bisection and is_open else []


def bisection_status(incident: Incident) -> BisectionStatus:
    """Return where an incident's bisection stands. It asks GitHub nothing."""
    bisection = latest_bisection(incident)
    if incident.bisected_cause:
        return BisectionStatus(bisection, None)
    try:
        plan = read_plan(incident, bisection)
    except ValueError as error:
        return BisectionStatus(bisection, None, str(error))
    return BisectionStatus(bisection, plan if plan.next_commit else None)
