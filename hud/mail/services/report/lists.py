"""The report's flaky tests, suspect hosts and disabled tests."""

from collections import Counter
from collections.abc import Collection

from hud.ci.queries.selections import Selection
from hud.core.analysis.formatting import count_text, percent_text
from hud.fleet.analysis.host_states import PresentState
from hud.fleet.queries.host_activity import host_rows
from hud.mail.services.report.content import (
    MAX_TITLE_LENGTH,
    ReportGroup,
    ReportItem,
    ReportSection,
    join_facts,
    one_line,
)
from hud.mail.services.report.tables import amount_text
from hud.mail.services.report.week import ReportWeek
from hud.triage.analysis.test_states import TestState
from hud.triage.queries.coverage import DisabledTest, disabled_tests
from hud.triage.queries.hosts import host_summaries
from hud.triage.queries.test_states import TestSummary, failing_tests
from ingest.records.results import split_parameters

MAX_NAME_LENGTH = 140
MAX_WORST = 2
MAX_NAMED = 2
"""The limit for the lists of hosts and of disabled tests."""
MAX_LINKED_NAME_LENGTH = 300
"""A longer name would swell the message, so its link leads to the list."""


def flaky_section(week: ReportWeek, named: Collection[str] = ()) -> ReportSection:
    """Write the section on flaky tests: the worst, one new and one fixed. It lists no test twice, nor any `named`."""
    worst = [item for item in _failing_tests(week, week.selection) if item.state == TestState.FLAKY]
    two_weeks = _failing_tests(week, week.two_weeks)
    # Without the week before, every flaky test would look new.
    knows_before = week.before.has_data and week.before.is_whole
    new = [
        item
        for item in two_weeks
        if item.state == TestState.FLAKY and (knows_before or item.assessment.began_at)
        if not any(day.flakes for day in item.days if day.day < week.monday)
    ]
    fixed_before = {(item.test, item.gpu) for item in _failing_tests(week, week.before.two_weeks) if _is_fixed(item)}
    fixed = [item for item in two_weeks if _is_fixed(item) and (item.test, item.gpu) not in fixed_before]
    new_tests = {item.test for item in new}
    items: dict[str, ReportItem] = {}
    for tests, limit, days in ((worst, MAX_WORST, 7), (new, 1, 14), (fixed, 1, 14)):
        unlisted = {item.test: item for item in reversed(tests) if item.test not in items and item.test not in named}
        for item in [item for item in tests if unlisted.get(item.test) is item][:limit]:
            state = "Fixed" if tests is fixed else "New" if item.test in new_tests else ""
            items[item.test] = _flaky_item(week, item, days, state)
    summary = join_facts(
        f"{_count_tests(worst):,} flaky", f"{_count_tests(new):,} new", f"{_count_tests(fixed):,} fixed"
    )
    path = week.path("flaky")
    groups = [ReportGroup("", path, list(items.values()), 0)] if items else []
    return ReportSection("Flaky tests", summary if worst or new or fixed else "None known", path, groups)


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


def _flaky_item(week: ReportWeek, item: TestSummary, days: int, state: str) -> ReportItem:
    """Describe a flaky test for a list, with its flakes over these days. Rate and cost are given only for a week."""
    assessment = item.assessment
    is_weekly = days == 7
    detail = join_facts(
        state,
        f"Flaked in {count_text(assessment.flakes, 'job')}{'' if is_weekly else f' in {days} days'}",
        is_weekly and assessment.flake_rate and f"{percent_text(assessment.flake_rate)} of runs",
        is_weekly and assessment.gpu_hours and f"{amount_text(assessment.gpu_hours)} GPU-hours",
        not week.chosen.gpu and (item.gpu or "").upper(),
    )
    return _test_item(item.test, _test_path(week, item.test, days, "flaky"), detail)


def _test_item(test: str, path: str, detail: str) -> ReportItem:
    """Make a list item whose short title is the test's name without its file and class."""
    name, parameters = split_parameters(test)
    short_title = one_line(name.rpartition("::")[2] + parameters, MAX_TITLE_LENGTH)
    return ReportItem(one_line(test, MAX_NAME_LENGTH), path, detail, short_title=short_title)


def _test_path(week: ReportWeek, test: str, days: int, otherwise: str) -> str:
    """Return the path of a test's page, or that of the page `otherwise` if its name is too long for a link."""
    path = week.path("test", days, id=test)
    return path if len(path) - len(week.path("test", days)) <= MAX_LINKED_NAME_LENGTH else week.path(otherwise, days)


def hosts_section(week: ReportWeek, named: Collection[str] = ()) -> ReportSection | None:
    """Write the section on hosts, listing the suspects that are not `named`. Return None if no host is known."""
    hosts = host_summaries(week.selection)
    if not hosts:
        return None
    rows = host_rows(week.selection.unfiltered, hosts)
    suspects = [
        ReportItem(
            one_line(f"{host.name} on {host.node}" if host.node else host.name, MAX_NAME_LENGTH),
            week.path("host", name=host.name),
            "Suspect",
        )
        for host in rows
        if host.present_state == PresentState.SUSPECT and not {host.name, host.node} & set(named)
    ]
    counts = Counter(host.present_state for host in rows)
    states = (
        PresentState.DRAINED,
        PresentState.BURN_IN,
        PresentState.SILENT,
        PresentState.SLOW,
        PresentState.RECOVERED,
    )
    summary = join_facts(
        f"{counts[PresentState.SUSPECT]:,} of {len(hosts):,} suspect",
        *(f"{counts[state]:,} {state.replace('_', '-')}" for state in states if counts[state]),
    )
    return _short_section("Hosts", summary, week.path("hosts"), suspects)


def disabled_section(week: ReportWeek) -> ReportSection | None:
    """Write the section on disabled tests, listing those ready to re-enable. Return None if there are none."""
    all_disabled = disabled_tests(week.two_weeks)
    tests = [item for item in all_disabled if not week.chosen.gpu or week.chosen.gpu in item.gpus]
    if not tests:
        return None
    ready = [_disabled_item(week, item) for item in tests if item.recovery.passes]
    new = sum(week.selection.includes(item.waiver.opened_at) for item in tests)
    summary = join_facts(f"{len(tests):,} disabled", f"{new:,} new", f"{len(ready):,} ready to re-enable")
    return _short_section("Disabled tests", summary, week.path("disabled", 14), ready)


def _short_section(title: str, summary: str, path: str, items: list[ReportItem]) -> ReportSection:
    group = ReportGroup("", path, items[:MAX_NAMED], len(items[MAX_NAMED:]))
    return ReportSection(title, summary, path, [group] if items else [])


def _disabled_item(week: ReportWeek, item: DisabledTest) -> ReportItem:
    path = _test_path(week, item.tests[0], 14, "disabled") if item.tests else week.path("disabled", 14)
    detail = join_facts("Ready to re-enable", item.waiver.issue and f"issue #{item.waiver.issue}")
    return _test_item(item.waiver.test, path, detail)
