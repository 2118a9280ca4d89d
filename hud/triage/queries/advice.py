"""Whose an incident is, and what to do about it, in the on-call's words."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import chain

from django.db.models import F

from hud.triage.analysis.waivers import NO_LANE, matches_platforms, matches_test
from hud.triage.models import Incident, Waiver
from hud.triage.queries.incidents import IncidentSummary
from hud.triage.queries.waivers import open_waivers, waiver_names_for_test

EXPIRY = F("expires_at").asc(nulls_last=True)
STEPS_FOR_DRAINED_HOST = {
    "drained": "Repair the drained host, then start its burn-in.",
    "burn_in": "Run the burn-in until it passes, then return the host.",
}
STEPS_FOR_BISECTION = {
    "running": "Wait for the bisection, which is running.",
    "by_hand": "Run the bisection's next step by hand.",
    "finished": "Investigate: the bisection confirmed no cause.",
}
"""By the state of the newest bisection, while no cause is known. A stopped one changes no advice."""


@dataclass(frozen=True)
class IncidentAdvice:
    """An incident with its mark, whose problem it is, and the next step (empty once it is resolved)."""

    summary: IncidentSummary
    mark: str
    whose: str
    next_step: str
    _: KW_ONLY
    waiver: Waiver | None = None
    """If each test of a flaky incident is quarantined or disabled, the waiver that expires first."""
    bisection_state: str = ""
    """The state of a regression's newest bisection, if it has one."""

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
            return "" if self.waiver else "Quarantine"
        if incident.kind != "regression":
            return "Investigate"
        if incident.fix_sha:
            return "Backport" if incident.unfixed_branches else ""
        if self.bisection_state in STEPS_FOR_BISECTION and not incident.bisected_cause:
            return {"by_hand": "Continue", "finished": "Investigate"}.get(self.bisection_state, "")
        if incident.bisected_cause == "environment" or not incident.suspects:
            return "Investigate"
        is_doubtful = incident.suspects_incomplete or (incident.environment_changes and not incident.bisected_cause)
        return "Bisect" if is_doubtful or len(incident.suspects) > 1 else "Revert"


def advise_on_incident(summary: IncidentSummary) -> IncidentAdvice:
    """Say whose problem an incident is, and what to do next."""
    [advice] = advise_on_incidents([summary])
    return advice


def advise_on_incidents(summaries: Sequence[IncidentSummary]) -> list[IncidentAdvice]:
    """Advise on each of a repository's incidents, given the waivers and bisections that it has already."""
    unresolved = [summary for summary in summaries if summary.state == "open"]
    waivers = _waivers([summary for summary in unresolved if summary.incident.kind == "flaky"])
    regressions = [summary.incident.pk for summary in unresolved if summary.incident.kind == "regression"]
    bisections = Incident.objects.filter(pk__in=regressions).order_by("bisections__id")
    states = dict(bisections.values_list("pk", "bisections__state"))
    return [_advise(item, waivers.get(item.incident.pk), states.get(item.incident.pk) or "") for item in summaries]


def _waivers(flaky: Sequence[IncidentSummary]) -> dict[int, Waiver]:
    """Return the waiver that expires first for each incident whose tests all have one, by the incident's id."""
    names = {name for summary in flaky for test in summary.tests for name in waiver_names_for_test(test)}
    if not names:
        return {}
    stored = list(open_waivers(flaky[0].incident.repository_id).filter(test__in=names).order_by(EXPIRY, "id"))
    waivers = {}
    for summary in flaky:
        # An issue may disable the test on another platform only.
        gpus = summary.gpus or [""]
        in_force = [
            waiver
            for waiver in stored
            if not waiver.issue or all(matches_platforms(waiver.platforms, NO_LANE, gpu) for gpu in gpus)
        ]
        by_test = [[waiver for waiver in in_force if matches_test(waiver.test, test)] for test in summary.tests]
        if by_test and all(by_test):
            waivers[summary.incident.pk] = min(chain.from_iterable(by_test), key=stored.index)
    return waivers


def _advise(summary: IncidentSummary, waiver: Waiver | None, bisection_state: str) -> IncidentAdvice:
    incident = summary.incident
    match incident.kind:
        case "regression":
            whose = "code or environment" if incident.environment_changes else "code"
            if incident.bisected_cause:
                whose = incident.bisected_cause
            mark = "failed"
            step = _step_for_regression(incident, bisection_state)
        case "host":
            mark = "suspect"
            whose = "host"
            step = STEPS_FOR_DRAINED_HOST.get(incident.drain_state, "Drain the host, then re-run the failed jobs.")
        case "flaky":
            mark = "unsteady"
            whose = "flaky test"
            step = _step_for_flaky_test(waiver)
        case _:
            mark = "infra"
            whose = "environment"
            step = "Check the service or pool, then re-run the failed jobs."
    next_step = step if summary.state == "open" else ""
    return IncidentAdvice(summary, mark, whose, next_step, waiver=waiver, bisection_state=bisection_state)


def _step_for_flaky_test(waiver: Waiver | None) -> str:
    if not waiver:
        return "Fix or quarantine the test."
    if waiver.issue:
        return f"Fix the test, then close issue #{waiver.issue}."
    return "Fix the test before its waiver expires."


def _step_for_regression(incident: Incident, bisection_state: str) -> str:
    """Return the next step for a regression: wait, revert, or bisect."""
    suspects = incident.suspect_commits
    if incident.fix_sha and incident.unfixed_branches:
        return f"Backport the likely fix, {incident.fix_sha[:7]}, to {' and '.join(incident.unfixed_branches)}."
    if incident.fix_sha:
        return f"Wait for a run after the likely fix, {incident.fix_sha[:7]}."
    if incident.bisected_cause == "environment":
        return "Roll back the environment, or adapt the code to it."
    if bisection_state in STEPS_FOR_BISECTION and not incident.bisected_cause:
        return STEPS_FOR_BISECTION[bisection_state]
    if incident.environment_changes and not incident.bisected_cause:
        return "Re-test the last good commit: if it now fails, the environment is the cause."
    if incident.suspects_incomplete:
        return f"Bisect {incident.last_good_sha[:7]}..{incident.first_bad_sha[:7]}: other commits may lie between."
    if len(suspects) == 1:
        return f"Revert or fix {suspects[0][:7]}."
    if suspects:
        return f"Bisect {len(suspects)} suspects. Likeliest: {suspects[0][:7]}."
    return "No earlier pass is stored. Sync further back to find the first bad commit."
