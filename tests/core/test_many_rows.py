"""The helpers for reading many rows give what Django's own ways do."""

import pytest

from hud.ci.models import Job
from hud.core.queries.instances import load_only
from tests.support.scenes import Scene


@pytest.fixture
def ids(db):
    return Scene().trunk("..F")


def test_any_matches_what_in_does(ids):
    for wanted in ([], ids[:1], {*ids[1:], -5, 10**12}, dict.fromkeys(ids)):
        assert set(Job.objects.filter(id__any=wanted)) == set(Job.objects.filter(id__in=wanted))
    assert [job.id for job in Job.objects.exclude(id__any=ids[:2])] == ids[2:]
    shas = list(Job.objects.order_by("id").values_list("sha", flat=True))
    for wanted in ([], shas[:1], {*shas[1:], "a,b", 'it\'s "%s"'}):
        assert set(Job.objects.filter(sha__any=wanted)) == set(Job.objects.filter(sha__in=wanted))


def test_load_only_defers_the_other_fields(ids, django_assert_num_queries):
    with django_assert_num_queries(1):
        *_, job = load_only(Job.objects.order_by("id"), "id", "run_id", "failed")
        assert (job.pk, job.failed) == (ids[-1], True)
    usual = Job.objects.only("run", "failed").get(id=job.id)
    assert (job, job.get_deferred_fields()) == (usual, usual.get_deferred_fields())
    assert (job.branch, job.run.id) == ("main", job.run_id)
