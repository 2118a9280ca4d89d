"""The report's incidents, as they stood when the week ended, and those of them to fix first."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from hud.core.analysis.formatting import count_text
from hud.core.links import page_url
from hud.mail.services.report.content import ReportItem, ReportSection, make_group, one_line
from hud.mail.services.report.tables import amount_text
from hud.mail.services.report.week import ReportWeek
from hud.owners.queries import owners_of_tests
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.models import IncidentJob
from hud.triage.queries.advice import advise_on_incident
from hud.triage.queries.incident_costs import IncidentCost, incident_costs
from hud.triage.queries.incidents import IncidentSummary, incident_summaries

MAX_FIXES = 3
MAX_OWNERS = 3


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

    def fixes(self) -> list[ReportItem]:
        """Return the open incidents that cost most in the week, each with its next step."""
        return [self._item(item, with_step=True) for item in self.open if self.cost(item).failed_jobs][:MAX_FIXES]

    def costliest(self) -> IncidentSummary | None:
        """Return the incident that cost most in the week, if any failed a job."""
        return next((item for item in self.incidents if self.cost(item).failed_jobs), None)

    def section(self) -> ReportSection:
        """Write the report's section on incidents."""
        opened = [item for item in self.incidents if self._is_in_week(item.first_seen)]
        resolved = [item for item in self.incidents if self._is_in_week(resolved_at(item))]
        summary = f"{len(opened):,} opened, {len(resolved):,} resolved and {len(self.open):,} still open."
        groups: dict[str, Sequence[IncidentSummary]] = {
            "Opened, and still open": [item for item in self.open if self._is_in_week(item.first_seen)],
            "Still open from earlier weeks": [item for item in self.open if not self._is_in_week(item.first_seen)],
            "Resolved": resolved,
        }
        path = self.week.path("incidents")
        return ReportSection(
            "Incidents",
            summary if self.incidents else "None was open in this week.",
            path,
            [
                make_group(label, path, [self._item(item) for item in summaries])
                for label, summaries in groups.items()
                if summaries
            ],
        )

    def _ended_before_week(self, summary: IncidentSummary) -> bool:
        end = resolved_at(summary)
        return end is not None and end < self.week.selection.since

    def _is_in_week(self, time: datetime | None) -> bool:
        return time is not None and self.week.selection.includes(time)

    def _item(self, summary: IncidentSummary, with_step: bool = False) -> ReportItem:
        """Describe an incident for a list: whose it is, what it cost and, if asked, the next step."""
        cost = self.cost(summary)
        advice = advise_on_incident(summary)
        end = resolved_at(summary)
        in_all = f" ({summary.failed_job_count:,} in all)" if summary.failed_job_count > cost.failed_jobs else ""
        detail = f"{advice.whose.capitalize()}. It {cost_text(cost, in_all)}."
        owners = owners_of_tests(self.week.repository, summary.owned_tests) if with_step else []
        detail += f" Owner: {one_line(', '.join(owners[:MAX_OWNERS]), 100)}." if owners else ""
        step = f"It has been resolved since, on {end.day} {end:%b}." if end else advice.next_step
        path = page_url(self.week.repository, "incident", summary.incident.pk)
        return ReportItem(one_line(summary.incident.title, 140), path, detail, step if with_step else "")


def resolved_at(summary: IncidentSummary) -> datetime | None:
    """Return when the last part of an incident was resolved, or None unless it is resolved as a whole."""
    ends = [part.resolved_at for part in summary.parts if part.resolved_at]
    return max(ends, default=None) if summary.state == "resolved" else None


def cost_text(cost: IncidentCost, in_all: str = "") -> str:
    """Describe a cost as the rest of a sentence, like "failed 3 jobs this week". `in_all` follows the count."""
    if not cost.failed_jobs:
        return f"failed no job this week{in_all}"
    hours = f", costing {amount_text(cost.gpu_hours)} GPU-hours" if cost.gpu_hours else ""
    pulls = f", and held up {count_text(cost.pulls, 'pull request')}" if cost.pulls else ""
    return f"failed {count_text(cost.failed_jobs, 'job')} this week{in_all}{hours}{pulls}"
