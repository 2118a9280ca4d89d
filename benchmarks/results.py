"""From report zips to the database: speed beside junitparser and bulk_create, bytes stored, and memory.

The reports are simulated: 300,000 tests in 1,500 files of very different sizes, over 18 shards. Each run is stored by a
process of its own, so that its peak memory is that of a worker.
"""

import argparse
import multiprocessing
import random
import resource
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from scratch import machine, start_django

from hud.simulator.formats import Case, junit_xml, zip_archive

TESTS = 300_000
FILES = 1_500
SHARDS = 18
RUNS = 4
DTYPES = ("float16", "float32", "float64", "bfloat16", "int64", "complex64")


def write_run(folder: Path, run: int) -> None:
    """Files change shards from run to run, and one in fifty gains a test, as on a busy trunk."""
    shape = random.Random(0)
    luck = random.Random(run)
    weights = [shape.lognormvariate(0, 1.5) for _ in range(FILES)]
    scale = (TESTS - FILES) / sum(weights)
    sizes = [1 + int(weight * scale) for weight in weights]
    sizes[0] += TESTS - sum(sizes)
    shards: list[dict[str, bytes]] = [{} for _ in range(SHARDS)]
    for file, size in enumerate(sizes):
        first = int(run > 1 and luck.random() < 0.02) * run
        names = (f"test_op{n // 6}_reference_cuda_{DTYPES[n % 6]}" for n in range(first, first + size))
        cases = [make_case(f"test_f{file}.py::TestF{file}CUDA::{name}", luck) for name in names]
        luck.choice(shards)[f"test-reports/python-pytest/test_f{file}/report-{run}.xml"] = junit_xml(cases)
    for shard, members in enumerate(shards):
        (folder / f"{run}-{shard}.zip").write_bytes(zip_archive(members))


def make_case(test: str, luck: random.Random) -> Case:
    draw = luck.random()
    if draw < 0.0002:
        return Case(test, "failed", 1.0, "AssertionError: Tensor-likes are not close!")
    return (
        Case(test, "skipped", 0.001, "needs two GPUs") if draw < 0.2 else Case(test, seconds=luck.lognormvariate(-3, 2))
    )


def store_ours(folder: Path, run: int) -> float:
    from django.utils import timezone

    from hud.ci.models import Artifact, Job, Lane, Run
    from hud.core.models import Repository
    from hud.sync.services.artifact_reading import store_artifact

    now = timezone.now()
    repository = Repository.objects.get_or_create(slug="a/b", defaults={"full_name": "a/b", "since": now})[0]
    lane = Lane.objects.get_or_create(repository=repository)[0]
    common = {"repository": repository, "attempt": 1, "created_at": now}
    row = Run.objects.create(id=run, workflow_key=1, from_fork=False, updated_at=now, **common)
    began = time.perf_counter()
    for shard in range(SHARDS):
        job = Job.objects.create(id=run * 100 + shard, run=row, lane=lane, failed=True, check_run_id=0, **common)
        store_artifact(repository, Artifact(run=row, job=job, attempt=1, name="reports"), folder / f"{run}-{shard}.zip")
    return time.perf_counter() - began


def store_peer(folder: Path, run: int) -> float:
    """One row for each result. The test names are known already, and are in memory before the clock starts."""
    from django.db import connection, models, transaction
    from junitparser import JUnitXml

    from hud.ci.models import Test

    class Row(models.Model):
        job = models.BigIntegerField(db_index=True)
        test = models.BigIntegerField(db_index=True)
        outcome = models.SmallIntegerField()
        seconds = models.FloatField()

        class Meta:
            app_label = "peer"
            db_table = "peer_row"

    if "peer_row" not in connection.introspection.table_names():
        with connection.schema_editor() as editor:
            editor.create_model(Row)
    ids = {(path, name): key for path, name, key in Test.objects.values_list("file__path", "name", "id")}
    began = time.perf_counter()
    for shard in range(SHARDS):
        rows = []
        with zipfile.ZipFile(folder / f"{run}-{shard}.zip") as archive:
            for member in archive.namelist():
                path = f"{member.split('/')[2]}.py"
                for case in (case for suite in JUnitXml.fromstring(archive.read(member)) for case in suite):
                    test = ids[path, f"{case.classname}::{case.name}"]
                    rows.append(Row(job=run * 100 + shard, test=test, outcome=len(case.result), seconds=case.time))
        with transaction.atomic():
            Row.objects.bulk_create(rows, batch_size=5000)
    return time.perf_counter() - began


def table_bytes(folder: Path, run: int) -> dict[str, int]:
    """With indexes."""
    from django.db import connection

    sizes = {
        "sqlite": "SELECT tbl_name, SUM(pgsize) FROM dbstat JOIN sqlite_master USING (name) GROUP BY tbl_name",
        "postgresql": "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables",
    }
    with connection.cursor() as cursor:
        cursor.execute(sizes[connection.vendor])
        return dict(cursor.fetchall())


def in_child(task: Callable[[Path, int], Any], folder: Path, run: int, database: str) -> tuple[Any, float]:
    start_django(folder, DATABASE_URL=database)
    result = task(folder, run)
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", default="", metavar="URL", help="an empty PostgreSQL database; default: SQLite")
    database = parser.parse_args().database
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def measure(task: Callable[[Path, int], Any], run: int) -> tuple[Any, float]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                return pool.submit(in_child, task, folder, run, database).result()

        ours = []
        peer = []
        for run in range(1, RUNS + 1):
            measure(write_run, run)
            ours.append(measure(store_ours, run))
            peer.append(measure(store_peer, run))
        sizes, _ = measure(table_bytes, 0)

    known = median(seconds for seconds, _ in ours[1:])
    rival = median(seconds for seconds, _ in peer[1:])
    stored = sum(sizes[f"hud_{name}"] for name in ("pack", "testlist", "report", "reportederror", "failure"))
    names = sizes["hud_test"] + sizes["hud_testfile"]
    print(f"{'PostgreSQL' if database else 'SQLite'}; {machine()}; {RUNS} simulated runs of {TESTS:,} results")
    print(f"first run, with new names:     {ours[0][0]:5.1f} s, peak {ours[0][1]:.0f} MB")
    print(f"later runs, median:            {known:5.1f} s, peak {max(peak for _, peak in ours[1:]):.0f} MB")
    print(f"junitparser and bulk_create:   {rival:5.1f} s, so GPU HUD is {rival / known:.1f} times as fast")
    as_rows = sizes["peer_row"] / RUNS / TESTS
    print(f"bytes a result, names aside:   {stored / RUNS / TESTS:5.2f}, against {as_rows:.0f} as rows")
    print(f"names, stored once:            {names / 2**20:5.0f} MB")


if __name__ == "__main__":
    main()
