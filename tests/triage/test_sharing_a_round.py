"""A round of triage is many work items, and a job's verdict waits for none that it does not need."""

from collections import Counter
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from hud.core.models import Work
from hud.core.models.work import LOWEST_PRIORITY, WorkKind
from hud.management.foreground import ForegroundWorker
from hud.site.worker import run_next_work
from hud.triage.models import Incident, JobVerdict
from hud.triage.services import fleet, incident_groups, verdict_groups
from hud.triage.services.changes import TRIAGE_KEY
from hud.triage.services.pacing import prioritize_round
from tests.support.scenes import FLAKE, FULL_DISK, START, A, B, C, Error, Scene
from tests.support.work import drain


def run_all(*kinds):
    while run_next_work(Q(kind__in=kinds)):
        pass


def plan_a_round():
    assert run_next_work(Q(kind=WorkKind.TRIAGE, key=TRIAGE_KEY))


def queued():
    return Counter(Work.objects.values_list("kind", flat=True))


def test_a_round_is_split_by_week_tests_day_and_problems(db, monkeypatch):
    monkeypatch.setattr(verdict_groups, "HISTORIES_PER_BATCH", 1)
    monkeypatch.setattr(incident_groups, "PROBLEMS_PER_BATCH", 1)
    scene = Scene(hours_apart=24)
    for position in range(9):
        flakes = [Error(test, FLAKE.signature, recovered=True) for test in (A, B, C)]
        scene.run(position, *flakes[position % 3 :][:1])
    plan_a_round()
    assert [queued()[kind] for kind in (WorkKind.HOSTS, WorkKind.VERDICTS, WorkKind.FILE_DAYS)] == [2, 3, 9]
    run_all(WorkKind.HOSTS, WorkKind.VERDICTS, WorkKind.FILE_DAYS)
    run_all(WorkKind.PLAN_INCIDENTS)
    assert queued()[WorkKind.INCIDENTS] == 3
    run_all(WorkKind.INCIDENTS)
    assert sorted(Incident.objects.values_list("tests", flat=True)) == [[A], [B], [C]]


def test_only_a_suspect_hosts_usual_error_waits_for_the_host_review(scene):
    scene.trunk("........", host="good")
    scene.trunk("-----FFF", FULL_DISK, host="bad")
    scene.triage()
    usual = scene.pull(1, 7, FULL_DISK, host="bad")
    others = {scene.pull(2, 7, Error(), host="bad"), scene.pull(3, 7, Error(B), host="good")}
    plan_a_round()
    judged = JobVerdict.objects.filter(job__pull__isnull=False)
    assert (set(judged.values_list("job_id", flat=True)), queued()[WorkKind.HOSTS]) == (others, 1)
    # Another round would make the groups of this one start again.
    assert not Work.objects.filter(kind=WorkKind.TRIAGE, key=TRIAGE_KEY).exists()
    assert "Known error of host bad" in scene.judged(usual)[1]


def test_a_busy_week_next_to_a_new_jobs_waits_for_its_review_and_holds_up_nothing(db, monkeypatch):
    monkeypatch.setattr(fleet, "BUSY_WEEK_JOBS", 2)
    monkeypatch.setattr(fleet, "JOBS_PER_CHANGE", 1)
    scene = Scene(hours_apart=24, start=fleet.start_of_week(START))
    scene.trunk("..")
    scene.triage()
    for position, wait in ((7, timedelta(hours=1)), (8, timedelta(days=1))):
        monkeypatch.setattr(fleet, "BUSY_WEEK_WAIT", wait)
        scene.run(position, Error())
        drain()
    prioritize_round(scene.repository)
    review = Work.objects.get(kind=WorkKind.HOSTS)
    assert (review.key, review.priority > LOWEST_PRIORITY) == (str(scene.start.date()), True)
    assert timezone.now() < review.due_at < timezone.now() + timedelta(hours=2)
    assert Incident.objects.get().job_count == 2
    ForegroundWorker(scene.repository, use_github=False).run()
    assert not queued()[WorkKind.HOSTS]
