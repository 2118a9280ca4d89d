"""Template tags and filters that show results and verdicts."""

from collections.abc import Sequence

from django import template
from django.db.models import Q
from django.template import RequestContext
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from hud.ci.models import Failure, Job
from hud.ci.models.jobs import JobState
from hud.ci.queries.usage import usage_clue_of
from hud.core.analysis.verdicts import Verdict
from hud.core.links import url_by_id
from hud.triage.queries.advice import IncidentAdvice
from hud.triage.queries.grid import mark_of
from hud.triage.queries.jobs import verdict_of
from hud.triage.queries.test_runs import TestRun
from hud.triage.queries.test_states import DayCounts
from hud.triage.queries.waived_tests import clean_runs_of
from hud.triage.queries.waivers import ended_waivers, open_waivers
from hud.triage.services.quarantine import DEFAULT_DAYS
from hud.triage.services.waivers import MAX_WAIVER_DURATION
from hud.ui.views.marks import MARKS, RESULT_MARKS
from ingest.records.results import Outcome

register = template.Library()


@register.simple_tag
def mark(name: str, words: bool = False) -> str:
    """Render a mark's icon and, with `words`, its name."""
    shown = MARKS[name]
    if words:
        badge = '<span class="badge" title="{}"><span class="mark {}" aria-hidden="true">{}</span>{}</span>'
        return format_html(badge, shown.meaning, name, shown.glyph, shown.name)
    return format_html(
        '<span class="mark {0}" role="img" title="{1}" aria-label="{1}">{2}</span>', name, shown.meaning, shown.glyph
    )


@register.filter
def mark_label(name: str) -> str:
    """Return a mark's name as pages show it, such as `waived` for the verdict `unstable`."""
    return MARKS[name].name


@register.filter
def glyph(name: str) -> str:
    """Return a mark's character."""
    return MARKS[name].glyph


@register.filter
def outcome(subject: Job | Failure) -> str:
    """Return the name of the mark for a job or a failure."""
    if isinstance(subject, Failure) and subject.recovered:
        return "retried"
    verdict, _ = verdict_of(subject)
    if isinstance(subject, Job):
        return mark_of(subject.state, verdict)
    return verdict or "failed"


@register.filter
def mark_name(state: JobState) -> str:
    """Return the name of the mark for a job's state."""
    return "unclear" if state == JobState.UNKNOWN else state


@register.filter
def state_mark(state: str) -> str:
    """Return the name of the mark for a test's state. The mark `flaky` is the verdict's, and means a failed job."""
    return "unsteady" if state == "flaky" else state


@register.filter
def result_mark(result: int) -> str:
    """Return the name of the mark for a test's `Outcome`."""
    return RESULT_MARKS[Outcome(result)]


@register.filter
def worst_first(job: Job) -> list[Failure]:
    """Return a job's failures, with the most serious verdict first."""
    order = [*Verdict, None]

    def rank(failure: Failure) -> int:
        verdict, _ = verdict_of(failure)
        return order.index(verdict)

    return sorted(job.failures.all(), key=rank)


@register.filter
def reason(subject: Job | Failure) -> str:
    """Return the reason for a job's or a failure's verdict."""
    _, text = verdict_of(subject)
    return text


@register.simple_tag(takes_context=True)
def run_marks(context: RequestContext, runs: Sequence[TestRun]) -> str:
    """Render a linked mark for each run of a test. A template would take too long over hundreds of them."""
    job_url = url_by_id(context["repository"], "job")
    links = []
    for run in runs:
        job = run.job
        name = result_mark(run.outcome)
        source = f"#{job.pull}" if job.pull else job.branch
        tested = escape(f"{source} {job.sha[:7]}")
        title = f"{name} on {tested}, {job.created_at:%b} {job.created_at.day} {job.created_at:%H:%M} UTC"
        style = f"mark {name}{' on-pull' if job.pull else ''}{'' if run.counts else ' uncounted'}"
        links.append(f'<a href="{job_url(job.id)}" class="{style}" title="{title}">{glyph(name)}</a>')
    return SafeString("".join(links))


@register.filter
def clue(failure: Failure) -> str:
    """Return what the job's usage log says about a failure, or an empty string."""
    usage_clue = usage_clue_of(failure)
    return usage_clue.text if usage_clue else ""


@register.simple_tag
def sparkline(days: Sequence[DayCounts]) -> str:
    """Draw the share of each day's runs that failed. A day without runs has no base line, so does not look clean."""
    highest = max((day.failures / day.runs for day in days if day.runs), default=0) or 1
    width = 84 / max(len(days), 1)
    shapes = []
    for index, (day, runs, failures, _) in enumerate(days):
        if runs:
            height = 1 + 17 * failures / runs / highest
            geometry = f'x="{index * width:.1f}" y="{18 - height:.1f}" width="{width * 0.8:.1f}" height="{height:.1f}"'
            title = f"<title>{day}: {failures} of {runs}</title>"
            shapes.append(f'<rect class="{"bad" if failures else "faint"}" {geometry}>{title}</rect>')
    # Only numbers and dates go in, so nothing needs escaping.
    return format_html(
        '<svg class="spark" width="84" height="18" role="img" aria-label="Failures by day">{}</svg>',
        SafeString("".join(shapes)),
    )


@register.inclusion_tag("triage/parts/quarantine.html", takes_context=True)
def quarantine(context: RequestContext, advice: IncidentAdvice) -> dict[str, object]:
    """Render the waivers of a flaky incident's tests, and the button that quarantines those without one."""
    repository = context["repository"]
    summary = advice.summary
    of_its_tests = Q(issue=None, test__in=summary.tests)
    waivers = list(open_waivers(repository).filter(of_its_tests))
    clean_runs = clean_runs_of(repository, waivers)
    ended = ended_waivers(repository).filter(of_its_tests, opened_at__gte=summary.first_seen)
    return {name: context.get(name) for name in ("request", "repository", "user", "may_triage")} | {
        "incident": summary.incident,
        "waivers": [(waiver, clean_runs.get(waiver.pk, ())) for waiver in waivers],
        "ended": None if waivers else ended.first(),
        "unwaived": advice.action and set(summary.tests) - {waiver.test for waiver in waivers},
        "days": DEFAULT_DAYS,
        "max_days": MAX_WAIVER_DURATION.days,
    }
