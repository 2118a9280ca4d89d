"""The report's incidents, as they stood when the week ended, and those of them to fix first."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from hud.core.analysis.formatting import count_text
from hud.core.links import page_url
from hud.mail.services.report.content import (
    MAX_ITEMS,
    MAX_TITLE_LENGTH,
    ReportGroup,
    ReportItem,
    ReportSection,
    join_facts,
    one_line,
)
from hud.mail.services.report.tables import amount_text
from hud.mail.services.report.week import ReportWeek
from hud.owners.queries import owners_of_tests, owners_of_workflows
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.models import IncidentJob
from hud.triage.queries.advice import advise_on_incident
from hud.triage.queries.incident_costs import IncidentCost, incident_costs
from hud.triage.queries.incidents import IncidentSummary, incident_summaries

MAX_FIXES = 3
MAX_OWNERS = 3
UNASSIGNED = "unassigned"
KINDS: dict[str, tuple[int, str]] = {
    IncidentKind.REGRESSION: (0, "regression"),
    IncidentKind.HOST: (1, "suspect host"),
    IncidentKind.INFRA: (1, "outage"),
    IncidentKind.FLAKY: (2, "flaky test"),
}
"""Each kind's rank and name. A regression stays until someone acts, however few jobs have run into it."""


class WeekIncidents:
    """The incidents that were open at some time in a week, the costliest first. `open` has those that outlasted it."""

    def __init__(self, week: ReportWeek) -> None:
        self.week = week
        self.costs = incident_costs(week.selection)
        # One can be resolved in a week in which it was no longer seen.
        wider = replace(week.selection, since=week.selection.since - THRESHOLDS.quiet)
        summaries = incident_summaries(wider)
        if week.chosen.workflows or week.chosen.branch:
            jobs = wider.jobs()
            hit = set(IncidentJob.objects.filter(job__in=jobs).values_list("incident_id", flat=True))
            summaries = [item for item in summaries if any(part.pk in hit for part in item.parts)]
        self.incidents = sorted(
            (item for item in summaries if not self._ended_before_week(item)),
            key=lambda item: (self.cost(item), item.impact, -item.incident.pk),
            reverse=True,
        )
        self.open = [item for item in self.incidents if not self._is_in_week(resolved_at(item))]

    def cost(self, summary: IncidentSummary) -> IncidentCost:
        """Return what an incident cost in this week."""
        return self.costs.get(summary.incident.pk, IncidentCost())

    @cached_property
    def to_fix(self) -> list[IncidentSummary]:
        """The open incidents to fix first: by kind, then by cost. Any that were resolved since come last."""
        harmful = (item for item in self.open if not _is_flaky(item) or self.cost(item).failed_jobs)
        return sorted(harmful, key=lambda item: (item.state != "open", _rank(item)))[:MAX_FIXES]

    @cached_property
    def others(self) -> list[IncidentSummary]:
        """The incidents for the list further down, open ones first. Flaky tests have a list of their own."""
        rest = (item for item in self.incidents if item not in self.to_fix and not _is_flaky_test(item))
        return sorted(rest, key=lambda item: (_is_flaky(item), item not in self.open, _rank(item)))

    @property
    def named_tests(self) -> set[str]:
        """The flaky tests that are among the things to fix."""
        return {test for item in self.to_fix if _is_flaky_test(item) for test in item.tests}

    @property
    def named_hosts(self) -> set[str]:
        """The hosts whose incidents the report names."""
        shown = [*self.to_fix, *self.others[:MAX_ITEMS]]
        return {host for item in shown if item.incident.kind == IncidentKind.HOST for host in item.hosts}

    def count_open(self) -> dict[str, int]:
        """Count the open incidents by the name of their kind, the most urgent kind first."""
        counts = Counter(item.incident.kind for item in self.open)
        return {name: counts[kind] for kind, (_, name) in KINDS.items() if counts[kind]}

    def open_text(self, besides: str = "") -> str:
        """List what is open at the week's end, like "Open: 2 regressions, 1 outage.", without the kind `besides`."""
        counts = self.count_open()
        listed = ", ".join(count_text(count, name) for name, count in counts.items() if name != besides)
        if besides in counts:
            return f"Also open: {listed}." if listed else "No other open incidents."
        return f"Open: {listed}." if listed else "No open incidents."

    def fixes(self) -> list[ReportItem]:
        """Return the incidents to fix first, each with its next step and its owner."""
        return [self._fix(item) for item in self.to_fix]

    def costliest(self) -> IncidentSummary | None:
        """Return the incident that cost most in the week, if any failed a job."""
        return next((item for item in self.incidents if self.cost(item).failed_jobs), None)

    def section(self) -> ReportSection:
        """Write the report's section on incidents. It lists none of those to fix first again."""
        opened = sum(self._is_in_week(item.first_seen) for item in self.incidents)
        resolved = len(self.incidents) - len(self.open)
        summary = join_facts(f"{opened:,} opened", f"{resolved:,} resolved", f"{len(self.open):,} still open")
        path = self.week.path("incidents")
        items = [self._item(item, _state_text(item)) for item in self.others[:MAX_ITEMS]]
        groups = [ReportGroup("", path, items, 0)] if items else []
        return ReportSection("Incidents", summary if self.incidents else "None", path, groups)

    def _ended_before_week(self, summary: IncidentSummary) -> bool:
        end = resolved_at(summary)
        return end is not None and end < self.week.selection.since

    def _is_in_week(self, time: datetime | None) -> bool:
        return time is not None and self.week.selection.includes(time)

    def _item(self, summary: IncidentSummary, state: str = "") -> ReportItem:
        """Describe an incident for a list: its title without the error's message, and what it cost in the week."""
        # Without a test or a host to name, only the error's type says what it is about.
        kind = summary.incident.kind
        names_tests = summary.tests if kind == IncidentKind.REGRESSION else _is_flaky_test(summary)
        parts = 1 if names_tests or kind == IncidentKind.HOST else 2
        title = one_line(": ".join(summary.incident.title.split(": ")[:parts]), MAX_TITLE_LENGTH)
        path = page_url(self.week.repository, "incident", summary.incident.pk)
        return ReportItem(title, path, join_facts(state, cost_facts(self.cost(summary))))

    def _fix(self, summary: IncidentSummary) -> ReportItem:
        step = advise_on_incident(summary).next_step or f"{_state_text(summary)}."
        return replace(self._item(summary), next_step=one_line(step), owner=owner_text(summary) or UNASSIGNED)


def owner_text(summary: IncidentSummary) -> str:
    """Name an incident's assignee, else the owners of its tests, else those of its workflows. Otherwise nothing."""
    incident = summary.incident
    if incident.assignee:
        return one_line(incident.assignee, 100)
    owners = owners_of_tests(incident.repository, summary.owned_tests) if summary.owned_tests else []
    if not owners:
        jobs = IncidentJob.objects.filter(incident__in=summary.parts)
        workflows = jobs.order_by("job__run__workflow_key").values_list("job__run__workflow_key", flat=True).distinct()
        owners = owners_of_workflows(incident.repository, workflows)
    return one_line(", ".join(owners[:MAX_OWNERS]), 100)


def _rank(summary: IncidentSummary) -> int:
    return min(KINDS[part.kind][0] for part in summary.parts)


def _is_flaky(summary: IncidentSummary) -> bool:
    return all(part.kind == IncidentKind.FLAKY for part in summary.parts)


def _is_flaky_test(summary: IncidentSummary) -> bool:
    return _is_flaky(summary) and len(summary.tests) == 1


def _state_text(summary: IncidentSummary) -> str:
    end = resolved_at(summary)
    return f"Resolved {end.day} {end:%b}" if end else "Open"


def resolved_at(summary: IncidentSummary) -> datetime | None:
    """Return when the last part of an incident was resolved, or None unless it is resolved as a whole."""
    ends = [part.resolved_at for part in summary.parts if part.resolved_at]
    return max(ends, default=None) if summary.state == "resolved" else None


def cost_facts(cost: IncidentCost) -> str:
    """Describe a week's cost, like "3 failed jobs · 6.0 GPU-hours · 2 PRs"."""
    return join_facts(
        count_text(cost.failed_jobs, "failed job") if cost.failed_jobs else "No failed jobs this week",
        cost.gpu_hours and f"{amount_text(cost.gpu_hours)} GPU-hours",
        cost.pulls and count_text(cost.pulls, "PR"),
    )


def cost_text(cost: IncidentCost, in_all: str = "") -> str:
    """Describe a cost as the rest of a sentence, like "failed 3 jobs this week". `in_all` follows the count."""
    if not cost.failed_jobs:
        return f"failed no job this week{in_all}"
    hours = f", costing {amount_text(cost.gpu_hours)} GPU-hours" if cost.gpu_hours else ""
    pulls = f", and held up {count_text(cost.pulls, 'pull request')}" if cost.pulls else ""
    return f"failed {count_text(cost.failed_jobs, 'job')} this week{in_all}{hours}{pulls}"
