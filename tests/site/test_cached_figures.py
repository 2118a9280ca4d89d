"""The figures that a worker caches for a busy repository's default window."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from hud.ci.models import Job, Lane
from hud.ci.queries.selections import Selection
from hud.core.services.conventions import conventions
from hud.features import registered_items
from hud.fleet.queries.comparison_sides import parse_sides
from hud.fleet.queries.comparisons import compare_sides, run_samples
from hud.fleet.queries.pools import pools_overview
from hud.lanes.models import LaneSample
from hud.lanes.queries.job_times import job_times
from hud.lanes.queries.planner import PlannerOptions, plan_shards
from hud.lanes.queries.summaries import lane_days, lane_summaries
from hud.mail.queries.health import JOB_TIMES
from hud.triage.models import KeptList
from tests.support.pages import text_of
from tests.support.scenes import FLAKE, B, C, Error, Scene
from tests.support.work import drain


@pytest.fixture
def scene(db, monkeypatch):
    monkeypatch.setattr("hud.triage.services.cached_lists.MIN_JOBS", 10)
    monkeypatch.setattr("hud.fleet.queries.history.MIN_JOBS_TO_CACHE", 10)
    scene = Scene(hours_apart=48)
    scene.trunk("...F..F..", FLAKE, queue_seconds=60)
    scene.trunk("----.FF..", Error(C), lane="mi300", gpu="mi300", queue_seconds=5)
    scene.pull(1, 4, queue_seconds=600)
    return scene


@pytest.fixture
def latest(scene):
    return triaged(scene)


def triaged(scene):
    Job.objects.update(completed_at=F("created_at") + timedelta(hours=2), shard=1, num_shards=1, test_seconds=7000)
    drain()
    return Selection.latest(scene.repository)


@pytest.mark.slow
def test_each_cached_figure_equals_one_that_is_computed(scene, client):
    scene.trunk("------.FF", Error(B), lane="gfx950", gpu="mi355", host="node-1", queue_seconds=1)
    latest = triaged(scene)
    assert "1 red lane" in text_of(client.get("/repos/example/torch/"))
    for figure in registered_items("tasks", "CACHED_FIGURES"):
        assert any(map(figure.cached, figure.selections(latest))), figure.name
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


def test_lanes_and_comparisons_are_the_same_with_the_cache_and_without(latest):
    lane = Lane.objects.get(config="mi300").pk
    filters = [{}, {"gpu": "mi300"}, {"branch": "main"}, {"config": "default", "branch": "main"}, {"lanes": [lane]}]
    periods = [{}, {"branch": "main"}, {"b_since": f"{latest.since + timedelta(days=3):%Y-%m-%d}"}]

    def figures():
        selections = [replace(latest, **fields) for fields in filters]
        return (
            [(lane_summaries(part), lane_days(part), job_times(part, lane)) for part in selections],
            [compare_sides(parse_sides(latest.repository, given)).coverage for given in periods],
        )

    lanes, coverage = figures()
    assert [sum(day.failed_jobs for day in days) for _, days, _ in lanes] == [4, 2, 4, 2, 2]
    assert [times.queue for *_, times in lanes] == [5, 5, 5, None, 5]
    assert coverage[0].runs != coverage[2].runs
    KeptList.objects.all().delete()
    assert figures() == (lanes, coverage)


def test_the_cached_pools_have_the_queues_of_now(latest, monkeypatch):
    def queued():
        return {pool.name: pool.now.queued for pool in pools_overview(latest).pools if pool.now.queued}

    monkeypatch.setattr(timezone, "now", lambda: latest.until)
    newest = Job.objects.filter(created_at=latest.last)
    pool = newest[0].pool
    assert queued() == {}
    count = newest.update(status="queued", pool=pool)
    assert queued() == {pool: count}
    newest.update(pool="new")
    assert queued() == {"new": count}


def test_a_cached_backtest_serves_until_a_sample_changes(latest, monkeypatch):
    def walls():
        advice = plan_shards(latest.repository, Lane.objects.get(config="default"), PlannerOptions(), conventions())
        return {check.wall_seconds for check in advice.checks}

    with monkeypatch.context() as patch:
        patch.delattr("hud.lanes.queries.planner.backtest")
        assert walls() == {7200}
    LaneSample.objects.update(wall_seconds=7300)
    assert walls() == {7300}
