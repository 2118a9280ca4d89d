from datetime import timedelta
from io import StringIO

import pytest
import time_machine
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection
from django.db.models import Q
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from hud.ci.models import Failure, JobLog, Pack, Report
from hud.core.models import Work
from hud.core.services.storage import stored_names
from hud.ops.services import pruning
from hud.site import environment, worker
from hud.site.tasks import tidy
from hud.triage.models import FileDay, Incident, JobVerdict
from tests.support.clock import ago
from tests.support.histories import add_failed_job
from tests.support.pull_requests import ADD, CONV, MUL, NOT_CLOSE, land
from tests.support.work import drain


@pytest.fixture
def jobs(world, sync):
    """By their age in days."""
    jobs = {days: add_failed_job(world, hours=24 * days) for days in (100, 95, 40, 2)}
    sync(ago(days=120))
    return jobs


def prune(*arguments):
    out = StringIO()
    call_command("prune", *arguments, stdout=out)
    return out.getvalue()


def kept(jobs):
    logs = set(JobLog.objects.exclude(stored_as="").values_list("job_id", flat=True))
    packs = set(Pack.objects.values_list("report__job_id", flat=True))
    assert len(list(stored_names())) == len(logs)
    return [[days for days, job in jobs.items() if job.id in ids] for ids in (logs, packs)]


def the_rest():
    return [
        sorted(JobVerdict.objects.values_list("job_id", "verdict")),
        sorted(Failure.objects.values_list("job_id", "text")),
        sorted(Report.objects.values_list("job_id", "passed")),
        sorted(FileDay.objects.values_list("day", "test_count")),
    ]


def test_old_logs_and_results_go_and_the_rest_stays_even_through_reanalyze(jobs, world, client):
    before = the_rest()
    assert "would delete 3 logs, and the results in 2 reports" in prune("--dry-run")
    assert kept(jobs) == [[100, 95, 40, 2]] * 2
    assert "deleted 3 logs, and the results in 2 reports" in prune()
    assert kept(jobs) == [[2], [40, 2]]
    assert "deleted 0 logs" in prune()
    call_command("reanalyze", stdout=StringIO())
    assert the_rest() == before
    assert "größe" in client.get(f"/{world.name}/job/{jobs[100].id}").text


def test_reanalyze_keeps_the_conclusions_whose_evidence_is_pruned(world, sync):
    for hours, failing in enumerate([[], [MUL], [ADD], [ADD, MUL], [ADD], [], []]):
        land(world, 24 * 100 - hours, fails=dict.fromkeys(failing, NOT_CLOSE))
    land(world, fails={CONV: NOT_CLOSE})
    sync(ago(days=120))
    verdicts = JobVerdict.objects.order_by("job__created_at").values_list("verdict", "reason")
    incidents = Incident.objects.order_by("pk").values()
    before = list(verdicts.all()), list(incidents.all())
    assert incidents.filter(kind="regression", resolved_at__isnull=False).exists()
    prune()
    verdicts.filter(job__created_at__gt=ago(days=1)).update(reason="By older rules")
    call_command("reanalyze", stdout=StringIO())
    assert (list(verdicts), list(incidents)) == before


def test_retention_is_a_setting(jobs, settings):
    settings.HUD_KEEP_LOGS_DAYS = None
    settings.HUD_KEEP_RESULTS_DAYS = 10
    assert "Keeping logs forever" in prune()
    assert kept(jobs) == [[100, 95, 40, 2], [2]]


def test_the_schedule_prunes_in_short_shifts(jobs, monkeypatch):
    monkeypatch.setattr(pruning, "TIME_SLICE_SECONDS", 0)
    monkeypatch.setattr(pruning, "LOGS_PER_BATCH", 2)
    tidy()
    with CaptureQueriesContext(connection) as queries:
        worker.run_next_work(Q(kind="prune"))
    assert (len(kept(jobs)[0]), sum('UPDATE "hud_joblog"' in query["sql"] for query in queries)) == (2, 1)
    with time_machine.travel(timezone.now()) as clock:
        while Work.objects.filter(kind="prune").exists():
            clock.shift(timedelta(seconds=3))
            drain()
    assert kept(jobs) == [[2], [40, 2]]
    tidy()
    assert not Work.objects.filter(kind="prune").exists()


def test_only_the_command_prunes_a_history_that_ended_long_ago(world, sync):
    jobs = {40: add_failed_job(world, hours=24 * 40)}
    sync(ago(days=50))
    tidy()
    drain()
    assert kept(jobs) == [[40], [40]]
    prune()
    assert kept(jobs) == [[], [40]]


@pytest.mark.parametrize("value", ["0", "-1", "30d", "9999999999"])
def test_an_unclear_retention_is_refused(monkeypatch, value):
    monkeypatch.setenv("HUD_KEEP_LOGS_DAYS", value)
    with pytest.raises(ImproperlyConfigured, match=r"HUD_KEEP_LOGS_DAYS .* or forever"):
        environment.days("HUD_KEEP_LOGS_DAYS", 30)
