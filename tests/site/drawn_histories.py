"""Draws a history of jobs, stores it, and counts it plainly, with none of the product's queries."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from statistics import median

from hud.ci.models import Job, Run
from hud.ci.services.usage import store_usage
from hud.triage.services.changes import jobs_changed
from ingest.records.usage import GpuUsage, Usage, UsageState
from tests.support.scenes import FULL_DISK, NAMES, RETRIED, START, A, B, Error, Scene, sha
from tests.support.work import drain

POD = "GPU-a"
CARDS = (["GPU-a", "GPU-b"], ["GPU-b"])
LANES = {"default": "mi200", "distributed": "mi200", "inductor": "mi300", "build": None}
FLAKE = Error(signature="TimeoutError")
OTHER_FLAKE = Error(B, "ConnectionResetError")
CRASH = Error(signature="Segmentation fault", kind="crash")
OUTCOMES = [(), (), (), (), (FLAKE,), (RETRIED,), (FLAKE, OTHER_FLAKE), (FULL_DISK,)]


@dataclass(frozen=True)
class Drawn:
    at: datetime
    config: str = "default"
    host: str = "rack-1"
    pool: str | None = "mi250.1"
    errors: tuple = ()
    on_main: bool = True
    hours: int = 1
    label_gpus: int | None = None
    logged_gpus: int = 0
    cancelled: bool = False
    backwards: bool = False
    from_fork: bool = False
    verifies: bool = False
    hours_after_run: int = 0
    queue_minutes: int = 0
    id: int = 0

    @property
    def gpu(self):
        return LANES[self.config]

    @property
    def failed(self):
        return any(not error.recovered for error in self.errors)

    @property
    def gpu_hours(self):
        return 0 if self.backwards else self.hours * (self.label_gpus or self.logged_gpus or bool(self.gpu))

    @property
    def run_at(self):
        return self.at - timedelta(hours=self.hours_after_run)

    @property
    def result_seconds(self):
        return None if self.cancelled or self.backwards else (self.hours_after_run + self.hours) * 3600

    @property
    def ran_tests(self):
        return bool(self.gpu) and not (self.cancelled or self.verifies or FULL_DISK in self.errors)


def at(days, hours=0):
    return START + timedelta(days=days, hours=hours)


DISPUTED = [
    # A day that a period cuts in two, and a job at midnight, which belongs to the later day alone.
    Drawn(at(7, 1)),
    Drawn(at(7, 23), errors=(FLAKE,)),
    Drawn(at(7)),
    # Its label gives no count, and its usage log has four GPUs.
    Drawn(at(6, 5), logged_gpus=4),
    # A re-run, created in a later week than its run.
    Drawn(at(7, 2), config="inductor", hours_after_run=30),
    # Two flaky tests fail one job.
    Drawn(at(6, 7), errors=(FLAKE, OTHER_FLAKE), hours=2),
    # The report has a pass, and the log a crash after it.
    Drawn(at(6, 9), errors=(CRASH,)),
    # A pod that shows one of its machine's cards, a fork on that machine, and an upload without a pool.
    Drawn(at(5), host=POD, pool="pods"),
    Drawn(at(6, 11), host=POD, pool="pods", config="distributed", on_main=False, from_fork=True),
    Drawn(at(6, 13), pool=None),
    Drawn(at(6, 15), backwards=True, errors=(FULL_DISK,)),
    Drawn(at(6, 17), verifies=True),
    Drawn(at(8, 12), host=POD, pool="pods"),
]
"""Jobs that the pages once counted in different ways. The last is the newest of any history."""


def draw_job(random):
    config = random.choice(["default", *LANES])
    host = random.choice(["rack-1", "rack-2", POD]) if LANES[config] else "rack-2"
    cancelled = random.random() < 0.1
    return Drawn(
        at=START + timedelta(minutes=random.randrange(8 * 24 * 60)),
        config=config,
        host=host,
        pool="pods" if host == POD else random.choice(["mi250.1", "mi250.4"]),
        errors=random.choice(OUTCOMES) if LANES[config] and not cancelled else (),
        on_main=random.random() < 0.6,
        hours=random.randint(1, 3),
        label_gpus=random.choice([None, 2]) if LANES[config] else None,
        logged_gpus=random.choice([0, 0, 4]) if LANES[config] else 0,
        cancelled=cancelled,
        hours_after_run=random.choice([0, 0, 5]),
        queue_minutes=random.randrange(40),
    )


def store_history(random, size):
    """Return the repository, and its jobs with their ids."""
    scene = Scene()
    jobs = sorted([*DISPUTED, *(draw_job(random) for _ in range(size))], key=lambda job: job.at)
    stored = [replace(job, id=_store(scene, position, job)) for position, job in enumerate(jobs)]
    drain()
    return scene.repository, stored


def _store(scene, position, job):
    scene.land(position)
    code = {"origin": "trunk", "branch": "main", "sha": sha(position)}
    if not job.on_main:
        code = {"origin": "pull", "branch": "main", "sha": f"head{position}", "pull": position + 1}
    in_pod = job.host == POD
    is_crash = CRASH in job.errors
    key = scene.job(
        job.at,
        () if is_crash else job.errors,
        lane=job.config,
        mode="rerun_disabled_tests" if job.verifies else "",
        report=NAMES if job.ran_tests or job.verifies else None,
        fork=job.from_fork,
        failed=job.failed,
        gpu=job.gpu,
        gpu_count=job.label_gpus,
        pool=job.pool,
        host=None if in_pod else job.host,
        gpu_uuids=CARDS[job.at.hour == 11] if in_pod else [],
        duration_seconds=None if job.backwards else job.hours * 3600,
        queue_seconds=job.queue_minutes * 60,
        completed_at=job.at + timedelta(hours=-1 if job.backwards else job.hours),
        **code,
    )
    if is_crash:
        scene.explain(key, CRASH)
    if job.cancelled:
        Job.objects.filter(pk=key).update(conclusion="cancelled")
    Run.objects.filter(pk=key).update(created_at=job.run_at)
    if job.logged_gpus:
        times = [job.at.timestamp(), job.at.timestamp() + 60]
        gpus = [GpuUsage(None, [50, 50], [50, 50], [1, 1])] * job.logged_gpus
        store_usage(scene.repository, scene.get(key), Usage(UsageState.OK, times, [1, 1], [1, 1], gpus, [], 0))
    jobs_changed(scene.repository, [key])
    return key


def select(jobs, since, until, gpu="", branch="", config="", time="at"):
    return [
        job
        for job in jobs
        if since <= getattr(job, time) < until
        and gpu in ("", job.gpu)
        and config in ("", job.config)
        and (job.on_main or not branch)
    ]


def count(jobs, **fields):
    """Return the number of jobs, of those that passed or failed and of those that failed, their GPU-hours and wait."""
    counted = [job for job in jobs if not job.backwards and fields.items() <= vars(job).items()]
    return {
        "jobs": len(counted),
        "decided": sum(not job.cancelled for job in counted),
        "failed": sum(job.failed for job in counted),
        "hours": sum(job.gpu_hours for job in counted),
        "queue": median_of(job.queue_minutes * 60 for job in counted),
    }


def median_of(values):
    return median([value for value in values if value is not None] or [0])


def count_runs(jobs, gpu, test=A):
    """Return a test's runs and failures on a GPU family."""
    runs = [job for job in jobs if job.ran_tests and job.gpu == gpu]
    return len(runs), sum(any(error.test == test for error in job.errors) for job in runs)
