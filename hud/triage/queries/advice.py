"""Whose an incident is, and what to do about it, in the on-call's words."""

from dataclasses import dataclass

from hud.triage.models import Incident
from hud.triage.queries.incidents import IncidentSummary

STEPS_FOR_DRAINED_HOST = {
    "drained": "Repair the drained host, then start its burn-in.",
    "burn_in": "Run the burn-in until it passes, then return the host.",
}


@dataclass(frozen=True)
class IncidentAdvice:
    """An incident with its mark, whose problem it is, and the next step (empty once it is resolved)."""

    summary: IncidentSummary
    mark: str
    whose: str
    next_step: str

    @property
    def incident(self) -> Incident:
        """The stored incident."""
        return self.summary.incident

    @property
    def action(self) -> str:
        """The verb of its next step, for a button. It is empty if there is only waiting to do."""
        incident = self.incident
        if self.summary.state != "open":
            return ""
        if incident.kind == "host":
            return {"drained": "Burn in", "burn_in": "Return"}.get(incident.drain_state, "Drain")
        if incident.kind == "flaky":
            return "Quarantine"
        if incident.kind != "regression":
            return "Investigate"
        if incident.fix_sha:
            return "Backport" if incident.unfixed_branches else ""
        if incident.bisected_cause == "environment" or not incident.suspects:
            return "Investigate"
        is_doubtful = incident.suspects_incomplete or (incident.environment_changes and not incident.bisected_cause)
        return "Bisect" if is_doubtful or len(incident.suspects) > 1 else "Revert"


def advise_on_incident(summary: IncidentSummary) -> IncidentAdvice:
    """Say whose problem an incident is, and what to do next."""
    incident = summary.incident
    match incident.kind:
        case "regression":
            whose = "code or environment" if incident.environment_changes else "code"
            if incident.bisected_cause:
                whose = incident.bisected_cause
            mark = "failed"
            step = _step_for_regression(incident)
        case "host":
            mark = "suspect"
            whose = "host"
            step = STEPS_FOR_DRAINED_HOST.get(incident.drain_state, "Drain the host, then re-run the failed jobs.")
        case "flaky":
            mark = "unsteady"
            whose = "flaky test"
            step = "Fix or quarantine the test."
        case _:
            mark = "infra"
            whose = "environment"
            step = "Check the service or pool, then re-run the failed jobs."
    return IncidentAdvice(summary, mark, whose, step if summary.state == "open" else "")


def _step_for_regression(incident: Incident) -> str:
    """Return the next step for a regression: wait, revert, or bisect."""
    suspects = incident.suspect_commits
    if incident.fix_sha and incident.unfixed_branches:
        return f"Backport the likely fix, {incident.fix_sha[:7]}, to {' and '.join(incident.unfixed_branches)}."
    if incident.fix_sha:
        return f"Wait for a run after the likely fix, {incident.fix_sha[:7]}."
    if incident.bisected_cause == "environment":
        return "Roll back the environment, or adapt the code to it."
    if incident.environment_changes and not incident.bisected_cause:
        return "Re-test the last good commit: if it now fails, the environment is the cause."
    if incident.suspects_incomplete:
        return f"Bisect {incident.last_good_sha[:7]}..{incident.first_bad_sha[:7]}: other commits may lie between."
    if len(suspects) == 1:
        return f"Revert or fix {suspects[0][:7]}."
    if suspects:
        return f"Bisect {len(suspects)} suspects. Likeliest: {suspects[0][:7]}."
    return "No earlier pass is stored. Sync further back to find the first bad commit."
