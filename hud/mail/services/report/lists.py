"""The report's flaky tests, suspect hosts and disabled tests."""

from collections import Counter

from hud.ci.queries.selections import Selection
from hud.core.analysis.formatting import count_text, on_gpu_text
from hud.fleet.analysis.host_states import PresentState
from hud.fleet.queries.host_activity import host_rows
from hud.mail.services.report.content import ReportItem, ReportSection, make_group, one_line
from hud.mail.services.report.tables import amount_text
from hud.mail.services.report.week import ReportWeek
from hud.triage.analysis.test_states import TestState
from hud.triage.queries.coverage import DisabledTest, disabled_tests
from hud.triage.queries.hosts import host_summaries
from hud.triage.queries.test_states import TestSummary, failing_tests

MAX_NAME_LENGTH = 140
MAX_LINKED_NAME_LENGTH = 300
"""A longer name would swell the message, so its link leads to the list."""


def flaky_section(week: ReportWeek) -> ReportSection:
    """Write the section on flaky tests: the new, the worst and the fixed."""
    worst = [item for item in _failing_tests(week, week.selection) if item.state == TestState.FLAKY]
    two_weeks = _failing_tests(week, week.two_weeks)
    # Without the week before, every flaky test would look new.
    knows_before = week.before.has_data and not week.before.gaps
    new = [
        item
        for item in two_weeks
        if item.state == TestState.FLAKY and (knows_before or item.assessment.began_at)
        if not any(day.flakes for day in item.days if day.day < week.monday)
    ]
    fixed_before = {(item.test, item.gpu) for item in _failing_tests(week, week.before.two_weeks) if _is_fixed(item)}
    fixed = [item for item in two_weeks if _is_fixed(item) and (item.test, item.gpu) not in fixed_before]
    groups = (
        ("New", new, 14, ""),
        ("Worst", worst, 7, ""),
        ("Fixed", fixed, 14, "stopped"),
    )
    if worst or new or fixed:
        summary = (
            f"{_count_tests(worst):,} flaky this week, {_count_tests(new):,} new and {_count_tests(fixed):,} fixed."
        )
    else:
        summary = "No test is known to have been flaky."
    return ReportSection(
        "Flaky tests",
        summary,
        week.path("flaky"),
        [
            make_group(label, week.path("flaky", days, state=state), [_flaky_item(week, item, days) for item in tests])
            for label, tests, days, state in groups
            if tests
        ],
    )


def _failing_tests(week: ReportWeek, selection: Selection) -> list[TestSummary]:
    """Return the summaries of the tests that failed within the filters.

    A test's state is kept by GPU family. A branch or workflow only narrows which tests are named.
    """
    tests = failing_tests(selection)
    if not selection.branch and not selection.workflows:
        return tests
    failures = selection.failures()
    failed = set(failures.order_by().values_list("test", "job__gpu").distinct())
    return [item for item in tests if (item.test, item.gpu) in failed]


def _is_fixed(item: TestSummary) -> bool:
    return item.state == TestState.HEALTHY and item.assessment.stopped


def _count_tests(tests: list[TestSummary]) -> int:
    """Count each test once, on however many GPU families it is listed."""
    return len({item.test for item in tests})


def _flaky_item(week: ReportWeek, item: TestSummary, days: int) -> ReportItem:
    """Describe a flaky test for a list, with its evidence over these days and its cost."""
    assessment = item.assessment
    where = "" if week.chosen.gpu else on_gpu_text(item.gpu)
    cost = f" That cost {amount_text(assessment.gpu_hours)} GPU-hours." if assessment.gpu_hours else ""
    span = f"Over {days} days{where}, {assessment.reason[:1].lower()}{assessment.reason[1:]}"
    return ReportItem(one_line(item.test, MAX_NAME_LENGTH), _test_path(week, item.test, days, "flaky"), span + cost)


def _test_path(week: ReportWeek, test: str, days: int, otherwise: str) -> str:
    """Return the path of a test's page, or that of the page `otherwise` if its name is too long for a link."""
    path = week.path("test", days, id=test)
    return path if len(path) - len(week.path("test", days)) <= MAX_LINKED_NAME_LENGTH else week.path(otherwise, days)


def hosts_section(week: ReportWeek) -> ReportSection | None:
    """Write the section on suspect hosts, or return None if no host is known."""
    hosts = host_summaries(week.selection)
    if not hosts:
        return None
    rows = host_rows(week.selection.unfiltered, hosts)
    suspects = [
        ReportItem(
            one_line(f"{host.name} on {host.node}" if host.node else host.name, MAX_NAME_LENGTH),
            week.path("host", name=host.name),
            one_line(host.reason, 300),
        )
        for host in rows
        if host.present_state == PresentState.SUSPECT
    ]
    verb = "are" if len(suspects) > 1 else "is"
    summary = f"{len(suspects) or 'None'} of {count_text(len(hosts), 'host')} {verb} suspect."
    counts = Counter(host.present_state for host in rows)
    for state in (
        PresentState.DRAINED,
        PresentState.BURN_IN,
        PresentState.SILENT,
        PresentState.SLOW,
        PresentState.RECOVERED,
    ):
        if counts[state]:
            summary += f" {state.capitalize().replace('_', '-')}: {counts[state]}."
    path = week.path("hosts")
    return ReportSection("Suspect hosts", summary, path, [make_group("", path, suspects)] if suspects else [])


def disabled_section(week: ReportWeek) -> ReportSection | None:
    """Write the section on disabled tests, or return None if there are none."""
    all_disabled = disabled_tests(week.two_weeks)
    tests = [item for item in all_disabled if not week.chosen.gpu or week.chosen.gpu in item.gpus]
    if not tests:
        return None
    ready = [item for item in tests if item.recovery.passes]
    new = [item for item in tests if week.selection.includes(item.waiver.opened_at) and not item.recovery.passes]
    summary = f"{count_text(len(tests), 'test')} disabled now, and {len(ready) or 'none'} ready to re-enable."
    path = week.path("disabled", 14)
    groups = {"Ready to re-enable": ready, "Disabled this week": new}
    return ReportSection(
        "Disabled tests",
        summary,
        path,
        [
            make_group(label, path, [_disabled_item(week, item) for item in members])
            for label, members in groups.items()
            if members
        ],
    )


def _disabled_item(week: ReportWeek, item: DisabledTest) -> ReportItem:
    path = _test_path(week, item.tests[0], 14, "disabled") if item.tests else week.path("disabled", 14)
    issue = f"Issue #{item.waiver.issue}. " if item.waiver.issue else ""
    return ReportItem(one_line(item.waiver.test, MAX_NAME_LENGTH), path, issue + one_line(item.recovery.reason))
