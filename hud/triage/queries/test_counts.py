"""Counts the runs of tests within a selection exactly: whole days from the rollups, and the rest from the packs."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from hud.ci.models import Pack, PullHead, Report, conditions
from hud.ci.models.packing import unpack_outcomes
from hud.ci.queries.selections import DAY, Selection, newest_job_time
from hud.core.queries.batching import IDS_PER_QUERY, batches
from hud.triage.analysis.facts import start_of_day
from hud.triage.analysis.infrastructure import includes_ci_setup
from hud.triage.queries.rollups import (
    FILES_PER_QUERY,
    DailyCounts,
    daily_counts_of_stored,
    positions_in_lists,
    stored_tests,
)
from ingest.records.results import Outcome


def counted_jobs(selection: Selection, path: str = "", *, among: Collection[int] | None = None) -> Q:
    """Match the jobs whose reports count as runs of a test, given that they are in the selection's period.

    Left out are those that test another commit or only disabled tests, and forks that edit the CI's set-up.
    If only the jobs with the ids in `among` will be matched, that is much quicker.
    """
    return conditions.evidence(path) & ~_fork_edits_setup(selection, f"{path}run__", among)


def counted_reports(selection: Selection) -> Iterator[QuerySet[Report]]:
    """Yield the reports that count: those of the selected jobs, then those that name no job.

    The latter have no GPU family or lane, so any filter leaves them out.
    """
    repository = selection.repository
    altered = _fork_edits_setup(selection, "run__")
    yield Report.objects.filter(
        selection.condition("job__"), conditions.evidence("job__"), ~altered, job__repository=repository
    )
    if not selection.filters():
        yield Report.objects.filter(
            conditions.of_named_commit("run__"),
            ~altered,
            job=None,
            run__repository=repository,
            **selection.during("run__created_at"),
        )


def _fork_edits_setup(selection: Selection, run: str, among: Collection[int] | None = None) -> Q:
    """Match the period's runs of forks that edit the CI's set-up, and so may have run the tests otherwise."""
    jobs = selection.unfiltered.jobs().filter(run__from_fork=True)
    if among is not None and len(among) <= IDS_PER_QUERY:
        jobs = jobs.filter(id__any=among)
    heads = PullHead.objects.filter(pull__repository=selection.repository, sha__in=jobs.values("sha"))
    shas = {sha for sha, files in heads.values_list("sha", "files") if includes_ci_setup(files)}
    return Q(**{f"{run}from_fork": True, f"{run}sha__in": shas})


def selected_counts(selection: Selection, tests: Collection[str]) -> dict[str, DailyCounts]:
    """Return each test's runs and failures in the selection's reports, by GPU family and day."""
    days, rest = _split(selection)
    stored = stored_tests(selection.repository, tests)
    counts = daily_counts_of_stored(stored if days.since < days.until else {}, days.since.date(), days.last.date())
    for part in rest if stored else ():
        for test, gpu, day, outcome, times in _results(part, stored):
            runs, failures = counts[test].setdefault(gpu, {}).get(day, (0, 0))
            counts[test][gpu][day] = runs + times, failures + (times if outcome >= Outcome.FLAKY else 0)
    return counts


def _split(selection: Selection) -> tuple[Selection, list[Selection]]:
    """Return the days that the rollups can give, and the rest. Rollups know a GPU family, but no other filter."""
    if replace(selection, gpu="").filters():
        return replace(selection, until=selection.since), [selection]
    if selection.until > (newest_job_time(selection.repository) or selection.until):
        # The rest of the last day has no job.
        selection = replace(selection, until=start_of_day(selection.last) + DAY)
    return selection.split_into_days()


def _results(
    selection: Selection, stored: dict[str, tuple[int, int]]
) -> Iterator[tuple[str, str | None, date, int, int]]:
    """Yield a test, a GPU family, a day, an outcome other than a skip, and in how many reports the test had it."""
    # Most packs of one file differ only in their durations, so equal outcomes are looked at once.
    variants = Counter[tuple[str | None, date, int, bytes]]()
    created_at = Coalesce("report__job__created_at", "report__run__created_at")
    for reports in counted_reports(selection):
        for files in batches({file for file, _ in stored.values()}, FILES_PER_QUERY):
            packs = Pack.objects.filter(file_id__in=files, report__in=reports)
            rows = packs.values_list("report__job__gpu", created_at, "test_list_id", "packed_results")
            for gpu, at, test_list, packed in rows:
                variants[gpu or None, at.date(), test_list, unpack_outcomes(packed)] += 1
    names = {test_id: test for test, (_, test_id) in stored.items()}
    positions = positions_in_lists({test_list for _, _, test_list, _ in variants}, names)
    for (gpu, day, test_list, outcomes), times in variants.items():
        for test, position in positions[test_list].items():
            if outcomes[position] >= Outcome.PASSED:
                yield test, gpu, day, outcomes[position], times
