"""The figures that a worker caches for a busy repository's default window."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.db.models import F

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.features import registered_items
from hud.fleet.queries.comparisons import run_samples
from hud.mail.queries.health import JOB_TIMES
from hud.triage.models import KeptList
from tests.support.scenes import FLAKE, C, Error, Scene
from tests.support.work import drain


@pytest.fixture
def latest(db, monkeypatch):
    monkeypatch.setattr("hud.triage.services.cached_lists.MIN_JOBS", 10)
    scene = Scene(hours_apart=48)
    scene.trunk("...F..F..", FLAKE, queue_seconds=60)
    scene.trunk("----.FF..", Error(C), lane="mi300", gpu="mi300", queue_seconds=5)
    scene.pull(1, 4, queue_seconds=600)
    Job.objects.update(completed_at=F("created_at") + timedelta(hours=2))
    drain()
    return Selection.latest(scene.repository)


@pytest.mark.slow
def test_each_cached_figure_equals_one_that_is_computed(latest):
    for figure in registered_items("tasks", "CACHED_FIGURES"):
        assert figure.cached(latest), figure.name
        for selection in figure.selections(latest):
            assert figure.cached(selection) == figure.compute(selection), figure.name


def test_a_figure_is_computed_for_any_other_selection(latest):
    others = [{"config": "mi300"}, {"host": "a"}, {"owner": "@a"}, {"branch": "release/2.9"}, {"pinned": True}]
    others += [{"gpu": "mi210"}, {"since": latest.since + timedelta(days=7)}]
    assert [fields for fields in others if JOB_TIMES.cached(replace(latest, **fields))] == []
    metrics, _ = JOB_TIMES.get(replace(latest, config="mi300"))
    assert (metrics.jobs, metrics.failed) == (5, 2)


def test_a_comparison_joins_the_cached_runs_with_older_and_newer_ones(latest):
    periods = [
        replace(latest, since=latest.since + timedelta(days=start), until=latest.until + timedelta(days=end), **fields)
        for start, end in ((-5, 0), (0, -7), (7, 0), (-5, -15), (14, 1))
        for fields in ({}, {"branch": "main"}, {"gpu": "mi200"})
    ]
    joined = [run_samples(period) for period in periods]
    assert [len(samples) for samples, _ in joined[:3]] == [15, 14, 10]

    Job.objects.update(queue_seconds=F("queue_seconds") + 1)
    samples, _ = run_samples(periods[0])
    assert [sample.queue_seconds for sample in samples if sample.queue_seconds in (60, 61)] == [61, *[60] * 7, 61]

    Job.objects.update(queue_seconds=F("queue_seconds") - 1)
    KeptList.objects.all().delete()
    assert [run_samples(period) for period in periods] == joined


def test_triage_shows_the_same_with_the_cache_and_without(latest, client):
    def page(gpu):
        context = client.get("/repos/example/torch/", {"gpu": gpu}).context
        rows = (*context["incidents"].rows, *context["flaky"], *context["resolved"])
        return context["figures"], context["flaky_count"], {row.incident.kind: row.cost.failed_jobs for row in rows}

    cached = [page(gpu) for gpu in ("all", "mi200")]
    assert [costs for *_, costs in cached] == [{"flaky": 2, "regression": 2}, {"flaky": 2}]
    KeptList.objects.all().delete()
    assert [page(gpu) for gpu in ("all", "mi200")] == cached
