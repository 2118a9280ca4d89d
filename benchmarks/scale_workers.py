"""New MI200 runs on top of the full history, from a local GitHub to their verdicts, by real Celery workers."""

import io
import random
import subprocess
import time
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from scale_fill import NAME
from scratch import peak_memory, start_django

from hud.simulator.formats import Case, job_log, junit_xml, zip_archive
from hud.simulator.github import LocalGitHub
from hud.simulator.world import World
from tests.support.processes import HUD, environment
from tests.support.servers import free_port, redis_server, wait_until

REAL_RESULTS_A_DAY = 2_400_000
DOWNLOADS = ("log_blob", "artifact_blob")


class Shard(NamedTuple):
    """A job with its zip of reports. `failed` is the test that failed, or empty."""

    name: str
    pool: str
    host: str
    reports: bytes
    failed: str


def write_shards(database: str, folder: Path) -> tuple[str, list[Shard]]:
    """Return the tip of main, and the jobs of the newest whole MI200 run with their JUnit reports. Two fail."""
    start_django(folder, DATABASE_URL=database)
    from django.db.models import Count

    from hud.ci.models import Report, TrunkCommit
    from hud.ci.queries.results import read_pack

    runs = Report.objects.values_list("run_id").annotate(jobs=Count("id")).order_by("-jobs", "-run_id")
    rng = random.Random(0)
    shards = []
    for number, report in enumerate(Report.objects.filter(run_id=runs[0][0]).order_by("job_id")):
        members = {}
        failed = ""
        for results in map(read_pack, report.packs.select_related("file", "test_list")):
            cases = [
                Case(f"{results.file}::{name}", "passed" if outcome else "skipped", seconds * rng.uniform(0.8, 1.2))
                for name, outcome, seconds in zip(results.names, results.outcomes, results.seconds, strict=True)
            ]
            if number < 2 and not failed:
                failed = cases[0].test
                cases[0] = Case(failed, "failed", 1, "AssertionError: Scalars are not equal!")
            members[f"test-reports/python-pytest/{results.file.removesuffix('.py')}/report.xml"] = junit_xml(cases)
        shards.append(Shard(report.job.name, report.job.pool, report.job.host, zip_archive(members), failed))
    return TrunkCommit.objects.filter(branch="main").latest("position").commit.sha, shards


def world_of(tip: str, shards: Sequence[Shard], runs: int, at: datetime) -> World:
    """Return a world in which the shards run `runs` times on the commit `tip`."""
    world = World(NAME)
    commit = world.add_commit(at)
    commit.sha = tip
    world.commits[tip] = commit
    for _ in range(runs):
        run = world.add_run(commit, workflow="rocm-mi200", event="schedule")
        for name, pool, host, reports, failed in shards:
            log = job_log(f"FAILED CONSISTENTLY: test/{failed}", exit_code=1) if failed else job_log("All passed")
            outcome = {"conclusion": "failure" if failed else "success", "log": log, "seconds": 1}
            job = world.add_job(run, name, labels=[pool], runner=host, **outcome)
            world.add_artifact(run, f"test-reports-test_{job.id}.zip", reports)
    return world


def is_idle() -> bool:
    """Return whether no work is due or running."""
    from hud.core.models import Work

    return not Work.objects.filter(set_aside=False, due_at__lte=datetime.now(UTC)).exists()


@contextmanager
def running_workers(env: dict[str, str], workers: int) -> Iterator[subprocess.Popen[bytes]]:
    """Run `hud worker` and `hud beat`, and yield the first once they have nothing left to do."""
    from hud.core.models import Heartbeat, Work
    from hud.core.models.work import WorkKind
    from hud.mail.models import WeeklyReport
    from hud.triage.models import KeptList

    # As on a site that has been running: the lists of other windows than the default are in their cooldown.
    KeptList.objects.update(made_at=datetime.now(UTC))
    Heartbeat.objects.all().delete()
    # Timing the track record's page has queued one.
    Work.objects.filter(kind=WorkKind.BACKTEST).delete()
    children = [subprocess.Popen([HUD, name], env=env | {"HUD_WORKERS": str(workers)}) for name in ("worker", "beat")]
    try:
        wait_until(lambda: Heartbeat.objects.count() > 1, "the workers")
        # The scheduler's first beat finds last week's reports to build.
        wait_until(lambda: WeeklyReport.objects.filter(gpu="").exists() and is_idle(), "the reports", seconds=900)
        yield children[0]
    finally:
        for child in children:
            child.terminate()
            child.wait()


def ingest(database: str, folder: Path, tip: str, shards: Sequence[Shard], runs: int, workers: int) -> str:
    """Time real workers on the new runs, and return a line of results. It changes the database, so give it a copy."""
    world = world_of(tip, shards, runs, datetime.now(UTC) - timedelta(minutes=1))
    with LocalGitHub(world) as github, redis_server(free_port()) as broker:
        settings = {"DATABASE_URL": database, "REDIS_URL": broker}
        start_django(folder, GITHUB_API_URL=github.url, GITHUB_TOKEN=github.token, **settings)
        from django.db.models import F, Sum

        from hud.ci.models import Artifact, Report
        from hud.core.models import Repository, Work
        from hud.core.tasks.notify import notify_workers_on_commit
        from hud.github.services.client import github_for
        from hud.sync.services.runs import store_runs
        from hud.triage.models import JobVerdict

        repository = Repository.objects.get(slug=NAME)
        records = [github_for(repository).run(key) for key in world.runs]
        with running_workers(environment(folder, github, **settings), workers) as worker:
            began = time.monotonic()
            store_runs(repository, records)
            notify_workers_on_commit()
            read = Artifact.objects.filter(run__in=world.runs, done=True)
            wait_until(lambda: read.count() == runs * len(shards), "the reports", seconds=900)
            stored = time.monotonic() - began
            wait_until(is_idle, "idleness", seconds=900)
            seconds = time.monotonic() - began
            memory = peak_memory(worker.pid)
        counted = Sum(F("passed") + F("failed") + F("flaky") + F("skipped"))
        results = Report.objects.filter(run__in=world.runs).aggregate(results=counted)["results"]
        judged = JobVerdict.objects.filter(job__run__in=world.runs).count()
        if judged != runs * sum(bool(shard.failed) for shard in shards) or Work.objects.exclude(error="").exists():
            raise RuntimeError(f"Only {judged} jobs were judged: {list(Work.objects.values_list('kind', 'error'))}")
        downloads = Counter(request.path for request in github.requests if request.route in DOWNLOADS)
    daily = results / seconds * 86_400
    noun = "workers" if workers > 1 else "worker"
    return (
        f"{workers} {noun}: {results:,} results stored in {stored:.1f} s, judged and summed "
        f"in {seconds:.1f} s: {daily / 1e6:,.0f} million a day, {daily / REAL_RESULTS_A_DAY:,.0f} times the real rate; "
        f"{downloads.total() - len(downloads)} of {len(downloads)} downloads repeated; peak {memory:.0f} MB"
    )


def store_as_rows(database: str, folder: Path, shards: Sequence[Shard]) -> str:
    """Time the peer: junitparser, and a row for each result. It downloads and judges nothing, and knows the names."""
    start_django(folder, DATABASE_URL=database)
    from django.db import connection, transaction
    from junitparser import JUnitXml

    from hud.ci.models import Test

    ids = dict(Test.objects.values_list("name", "id"))
    count = 0
    with connection.cursor() as cursor:
        cursor.execute("CREATE TABLE peer (job bigint, test bigint, outcome smallint, seconds real)")
        cursor.execute("CREATE INDEX ON peer (job); CREATE INDEX ON peer (test)")
        began = time.monotonic()
        for job, shard in enumerate(shards):
            with zipfile.ZipFile(io.BytesIO(shard.reports)) as archive, transaction.atomic():
                suites = [suite for name in archive.namelist() for suite in JUnitXml.fromstring(archive.read(name))]
                with cursor.copy("COPY peer FROM STDIN") as copy:
                    for case in (case for suite in suites for case in suite):
                        copy.write_row((job, ids[f"{case.classname}::{case.name}"], len(case.result), case.time))
                        count += 1
        daily = count / (time.monotonic() - began) * 86_400
        cursor.execute("SELECT pg_total_relation_size('peer')")
        size = cursor.fetchone()[0] / count
    return f"the peer, junitparser and COPY of a row for each: {daily / 1e6:,.0f} million a day, {size:.0f} bytes each"
