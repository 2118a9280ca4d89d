"""The lists that a worker caches for a busy repository."""

from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

import pytest
from django.utils import timezone

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.models import Work
from hud.management.foreground import ForegroundWorker
from hud.triage.models import KeptList, Waiver
from hud.triage.queries.cached_lists import CACHE_VERSION, pack_rows
from hud.triage.queries.coverage import disabled_tests, stopped_files
from hud.triage.queries.hosts import host_summaries, pool_summaries
from hud.triage.queries.signatures import listed_signatures
from hud.triage.queries.test_catalogue import TestCatalogue
from hud.triage.queries.test_states import failing_tests
from tests.support.scenes import FLAKE, FULL_DISK, NAMES, C, Error, Scene, sha
from tests.support.work import drain


@pytest.fixture
def scene(once):
    scene = Scene(hours_apart=24)
    with patch("hud.triage.services.cached_lists.MIN_JOBS", 10):
        scene.write_once(once, lambda: write_history(scene))
        yield scene


def write_history(scene):
    scene.trunk(".F..F...", FLAKE, host="good")
    scene.trunk("....", lane="mi300", gpu="mi300")
    scene.trunk("----FFF.", Error(C), lane="mi300", gpu="mi300", report=NAMES[1:])
    scene.trunk("-----FFF", FULL_DISK, host="bad")
    disable(scene, NAMES[1])
    drain()


def disable(scene, name):
    Waiver.objects.create(repository=scene.repository, issue=1, disables=True, test=name, opened_at=scene.start)


def lists(scene, gpu):
    selection = Selection.latest(scene.repository, gpu=gpu or "")
    catalogue = TestCatalogue(selection)
    return {
        "tests": failing_tests(selection),
        "flaky": failing_tests(selection.unfiltered, state="flaky"),
        "catalogue": [catalogue.count(), *catalogue.page(1, 10)],
        "disabled": disabled_tests(selection.unfiltered),
        "stopped": stopped_files(selection),
        "errors": listed_signatures(selection.unfiltered),
        "hosts": host_summaries(selection.unfiltered),
        "pools": pool_summaries(selection.unfiltered),
    }


@pytest.mark.parametrize("gpu", [None, "mi300"])
def test_a_cached_list_equals_one_that_is_computed(scene, gpu):
    cached = lists(scene, gpu)
    assert set(KeptList.objects.values_list("days", flat=True)) == {3, 7, 14, 30, 90}
    assert [name for name, rows in cached.items() if not rows] == []
    KeptList.objects.all().delete()
    assert lists(scene, gpu) == cached


def test_a_list_is_used_only_for_its_own_window_and_while_it_is_near_the_newest_job(scene):
    def counted(selection):
        return sum(host.jobs for host in host_summaries(selection))

    before = Selection.latest(scene.repository)
    scene.job(scene.time(7.05), [], origin="trunk", branch="main", sha=sha(7), host="good")
    assert counted(Selection.latest(scene.repository)) == 11
    assert counted(replace(before, until=before.until + timedelta(hours=2))) == 12
    Job.objects.filter(created_at__gte=before.until).update(created_at=before.until + timedelta(hours=4))
    assert counted(Selection.latest(scene.repository)) == 12


def test_the_default_window_follows_each_round_and_the_others_wait(scene):
    scene.run(7, host="new")
    drain()
    assert "new" in {host.name for host in host_summaries(Selection.latest(scene.repository))}
    waiting = Work.objects.filter(kind="kept_lists", due_at__gt=timezone.now())
    assert set(waiting.values_list("key", flat=True)) >= {"7", "30", "90"}


def test_a_default_window_with_many_jobs_waits_too_unless_the_process_is_about_to_exit(scene, monkeypatch):
    monkeypatch.setattr("hud.triage.services.cached_lists.JOBS_PER_SECOND", 0.01)
    KeptList.objects.update(made_at=timezone.now())
    scene.run(7)
    drain()
    waiting = Work.objects.filter(kind="kept_lists").values_list("key", flat=True)
    assert {"14", "90"} <= set(waiting.all())
    ForegroundWorker(scene.repository, use_github=False).run()
    assert {"14", "90"} & set(waiting.all()) == {"90"}


def test_issues_that_open_or_close_show_at_once(scene):
    def disabled():
        return [item.waiver.test for item in disabled_tests(Selection.latest(scene.repository))]

    Waiver.objects.update(closed_at=timezone.now())
    assert disabled() == []
    disable(scene, NAMES[2])
    assert disabled() == [NAMES[2]]


def test_a_list_of_an_earlier_version_is_ignored_until_it_is_replaced(scene):
    current = lists(scene, None)
    KeptList.objects.update(layout=1, packed_rows=pack_rows([["rows", "by", "position"]]))
    assert lists(scene, None) == current
    scene.run(7)
    drain()
    assert set(KeptList.objects.filter(days=14).values_list("layout", flat=True)) == {CACHE_VERSION}
