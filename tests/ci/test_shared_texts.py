"""Excerpts and tracebacks are stored once, and read and are found as if each were whole."""

from random import Random

import pytest
from django.db import connection

from hud.ci.models import Failure, Job, JobLog, ReportedError
from hud.ci.models.shared_texts import GAP, SharedText
from hud.ci.services.shared_texts import create_with_shared_texts, delete_unused_shared_texts
from hud.sync.services.artifact_reading import store_results
from hud.sync.services.repositories import remove_repository
from ingest.records import results
from tests.support.scenes import Scene

FRAMES = "".join(f'  File "torch/nn/module_{depth}.py", line {depth}, in forward\n' for depth in range(20))
NAMES = [f"TestNN::test_{number:02}" for number in range(20)]


def traceback(name, run=0):
    return f"Traceback:\n  in {name}\n{FRAMES}RuntimeError: bad pointer {run}_{name[-2:]}"


@pytest.fixture
def scene(db):
    return Scene()


def add_storm(scene, run):
    job = Job.objects.get(pk=scene.run(run, failed=True))
    failed = results.Outcome.FAILED
    file = results.FileResults("test_x.py", NAMES, bytes([failed] * len(NAMES)), [1.0] * len(NAMES))
    errors = [results.TestError(f"test_x.py::{name}", failed, "bad", traceback(name, run), 1) for name in NAMES]
    store_results(scene.repository, job, results.TestReport([file], errors))
    return job


def stored_length(table, column):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT max(length(CAST({column} AS text))) FROM {table}")
        return cursor.fetchone()[0]


def test_common_lines_are_stored_once_for_all_jobs_and_every_way_of_reading_gives_the_whole(scene):
    add_storm(scene, 1)
    job = add_storm(scene, 2)
    assert SharedText.objects.count() == 1
    assert max(stored_length("hud_failure", "excerpt_text"), stored_length("hud_reportederror", "details")) < 60
    expected = [traceback(name, 2) for name in NAMES]
    assert [failure.excerpt_text for failure in job.failures.all()] == expected
    assert [failure.excerpt_text for failure in job.failures.defer("excerpt_text")] == expected
    assert sorted(Job.objects.filter(pk=job.pk).values_list("failures__excerpt_text", flat=True)) == expected
    assert sorted(error.details for error in ReportedError.objects.filter(report__job=job)) == expected


def test_a_search_finds_shared_and_own_words_and_not_another_failures(scene):
    add_storm(scene, 1)
    counts = [Failure.objects.filter(excerpt_text__icontains=word).count() for word in ("MODULE_7", "1_07", "%", "x_y")]
    assert counts == [20, 1, 0, 0]
    assert Failure.objects.exclude(excerpt_text__icontains="1_07").count() == 19
    for lookup in ({"excerpt_text__icontains": "bad pointer 1_07"}, {"excerpt_text": traceback(NAMES[7], 1)}):
        assert Failure.objects.get(**lookup).test.endswith("07")
    assert Job.objects.filter(pk__in=Failure.objects.filter(excerpt_text__icontains="forward").values("job")).exists()


def test_a_row_that_is_saved_again_keeps_its_text(scene):
    failure = add_storm(scene, 1).failures.first()
    failure.save()
    assert Failure.objects.get(pk=failure.pk).excerpt_text == traceback(NAMES[0], 1)


def test_any_texts_read_as_they_were_written(scene):
    report = add_storm(scene, 1).report
    random = Random(0)
    for _ in range(20):
        lines = ["", " ", "\r", "é" * 90, "x" * 200, "100% of\t%s {x} \\ " * 9] * 5 + [GAP]
        texts = [
            "\n".join(random.choice(lines) + random.choice(["", "", "", str(random.random())]) for _ in range(length))
            for length in random.choices(range(8), k=30)
        ]
        rows = [ReportedError(report=report, outcome=0, failed_tries=1, details=text) for text in texts]
        create_with_shared_texts(scene.repository.pk, rows, "details")
        stored = ReportedError.objects.in_bulk([row.pk for row in rows])
        assert [stored[row.pk].details for row in rows] == [row.details for row in rows] == texts


def test_a_shared_text_is_deleted_with_its_last_row_or_its_repository(scene):
    add_storm(scene, 1)
    Failure.objects.all().delete()
    delete_unused_shared_texts()
    assert SharedText.objects.count() == 1
    ReportedError.objects.all().delete()
    delete_unused_shared_texts()
    assert SharedText.objects.count() == 0
    add_storm(scene, 2)
    remove_repository(scene.repository)
    assert SharedText.objects.count() == 0


def test_a_long_explanation_is_stored_compressed(scene):
    explanation = {"failures": [{"excerpt_text": traceback(name)} for name in NAMES]}
    JobLog(job_id=scene.run(1), found=True, explanation=explanation).save()
    assert JobLog.objects.get().explanation == JobLog.objects.values_list("explanation").get()[0] == explanation
    assert stored_length("hud_joblog", "explanation") < 1000
