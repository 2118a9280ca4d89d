"""How long triage takes for one new job, with a month of history and with ten times as much.

The history is simulated. Each lane has 6 shards of 10 files of 200 tests, and runs 8 times a day on trunk and 8 times
on pull requests, on 24 hosts. One test in each second file is flaky, and trunk breaks for a day in each week.
"""

import argparse
import multiprocessing
import random
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

from scratch import machine, start_django

SHARDS = 6
FILES_PER_SHARD = 10
TESTS_PER_FILE = 200
HOSTS = 24
RUNS_A_DAY = 8
COMMITS_PER_RUN = 5
FLAKE_RATE = 0.04
END = datetime(2026, 6, 5, tzinfo=UTC)
REPEATS = 7
KINDS = {
    "failed PR job": {"on_trunk": False, "broken": True},
    "passing trunk job": {"on_trunk": True, "broken": False},
    "failed trunk job": {"on_trunk": True, "broken": True},
}


class History:
    """Writes rows as ingest would, but in bulk."""

    def __init__(self, days: int, lanes: int) -> None:
        from hud import models
        from hud.ci.models.packing import pack_ids

        self.models = models
        self.random = random.Random(0)
        self.rows = list[Any]()
        self.start = END - timedelta(days=days)
        self.jobs = 0
        self.repository = models.Repository.objects.create(full_name="a/b", slug="a/b", since=self.start)
        self.owned = {"repository": self.repository}
        self.lanes = [models.Lane.objects.create(digest=str(lane), **self.owned) for lane in range(lanes)]
        self.lists = []
        for index in range(lanes * SHARDS * FILES_PER_SHARD):
            file = models.TestFile.objects.create(path=f"test_{index}.py", **self.owned)
            tests = [models.Test(file=file, name=f"test_{number:03}") for number in range(TESTS_PER_FILE)]
            ids = pack_ids([test.id for test in models.Test.objects.bulk_create(tests)])
            self.lists.append(models.TestList.objects.create(file=file, packed_ids=ids))

    def time_of(self, run: int) -> datetime:
        """Return when the run with this number starts."""
        return self.start + timedelta(days=run / RUNS_A_DAY)

    def add_commits(self, run: int) -> None:
        """Add the trunk commits that land before a run."""
        for position in range(run * COMMITS_PER_RUN + 1, (run + 1) * COMMITS_PER_RUN + 1):
            facts = {"sha": f"{position:040}", "committed_at": self.time_of(run), "files": []}
            self.rows.append(self.models.Commit(id=position, **facts, **self.owned))
            self.rows.append(
                self.models.TrunkCommit(branch="main", position=position, commit_id=position, **self.owned)
            )

    def add_job(self, run: int, lane: int, shard: int, *, on_trunk: bool, broken: bool) -> int:
        """Add one shard with its run and results, and return its id. With `broken`, one test fails."""
        from hud.ci.models.logs import signature_digest
        from hud.ci.models.packing import pack_results, ran_digest
        from ingest.records.results import Outcome

        self.jobs += 1
        models = self.models
        key = self.jobs
        at = self.time_of(run)
        tip = f"{(run + 1) * COMMITS_PER_RUN:040}"
        code = {"origin": "trunk", "branch": "main", "sha": tip}
        if not on_trunk:
            code = {"origin": "pull", "branch": "change", "sha": f"head{key}", "pull": key}
            times = {"created_at": at, "updated_at": at}
            self.rows.append(models.PullRequest(id=key, number=key, author=f"dev{key % 97}", **times, **self.owned))
            self.rows.append(models.PullHead(pull_id=key, sha=code["sha"], target_branch="main", merge_base_sha=tip))
        first = (lane * SHARDS + shard) * FILES_PER_SHARD
        failures = []
        evidence = []
        for index in range(first, first + FILES_PER_SHARD):
            outcomes = bytearray([Outcome.PASSED] * TESTS_PER_FILE)
            test_list = self.lists[index]
            if index % 2 and self.random.random() < FLAKE_RATE:
                outcomes[0] = self.random.choice([Outcome.FLAKY, Outcome.FLAKY, Outcome.FAILED])
                failures.append((index, 0, "Tensor-likes are not close!", outcomes[0] == Outcome.FLAKY))
            if broken and index == first:
                number = 1 + run // (7 * RUNS_A_DAY)
                outcomes[number] = Outcome.FAILED
                failures.append((index, number, f"Regression {number}", False))
            packed = pack_results(bytes(outcomes), [0.1] * TESTS_PER_FILE)
            place = {"report_id": key, "file_id": test_list.file_id, "test_list": test_list}
            ran = ran_digest(bytes(outcomes))
            evidence.append(models.Pack(packed_results=packed, ran_digest=ran, seconds=20, **place))
        for position, (index, number, error, recovered) in enumerate(failures):
            facts = {
                "test": f"test_{index}.py::test_{number:03}",
                "signature": error,
                "digest": signature_digest(error),
            }
            facts |= {"kind": "test", "generic": False, "recovered": recovered, "position": position}
            evidence.append(models.Failure(job_id=key, happened_at=at, **facts, **self.owned))
        failed = not all(recovered for *_, recovered in failures)
        common = {"id": key, "attempt": 1, "status": "completed", "created_at": at, **code, **self.owned}
        placed = {"lane": self.lanes[lane], "shard": shard + 1, "gpu": "mi200", "pool": "mi250", "started_at": at}
        placed |= {"host": f"host{self.random.randrange(HOSTS)}", "conclusion": "failure" if failed else "success"}
        self.rows += [
            models.Run(workflow_key=1, from_fork=False, updated_at=at, **common),
            models.Job(run_id=key, check_run_id=key, failed=failed, **placed, **common),
            models.Report(id=key, run_id=key, job_id=key, attempt=1),
            *evidence,
        ]
        return key

    def save(self) -> None:
        """Insert the rows that have been added."""
        from django.db import transaction

        with transaction.atomic():
            for model in dict.fromkeys(map(type, self.rows)):
                model.objects.bulk_create([row for row in self.rows if type(row) is model])
        self.rows = []


def measure(days: int, lanes: int, database_url: str) -> dict[str, float]:
    """Return the number of jobs, and the seconds for a full rebuild and for one more job of each kind."""
    with tempfile.TemporaryDirectory() as folder:
        start_django(Path(folder), **({"DATABASE_URL": database_url} if database_url else {}))
        from django.core.management import call_command

        from hud.triage.services.changes import jobs_changed, request_reanalysis, trunk_changed
        from hud.triage.services.rounds import run_triage_round

        call_command("flush", interactive=False)
        history = History(days, lanes)
        runs = days * RUNS_A_DAY
        repository = history.repository
        for run in range(runs):
            history.add_commits(run)
            for lane, shard, on_trunk in product(range(lanes), range(SHARDS), (True, False)):
                broken = shard == 0 and (runs - run) // RUNS_A_DAY % 7 == 3
                history.add_job(run, lane, shard, on_trunk=on_trunk, broken=broken)
            history.save()
        began = time.perf_counter()
        trunk_changed(repository, "main")
        request_reanalysis(repository)
        while history.models.Change.objects.exists():
            run_triage_round(repository)
        results = {"jobs": history.jobs, "rebuild": time.perf_counter() - began}
        for shard, (name, kind) in enumerate(KINDS.items()):
            seconds = []
            for run in range(runs, runs + REPEATS):
                history.add_commits(run)
                job = history.add_job(run, 0, shard, **kind)
                history.save()
                began = time.perf_counter()
                trunk_changed(repository, "main")
                jobs_changed(repository, [job])
                run_triage_round(repository)
                seconds.append(time.perf_counter() - began)
            results[name] = median(seconds)
            runs += REPEATS
        return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30, help="of the shorter history")
    parser.add_argument("--lanes", type=int, default=1, help="each adds 96 jobs a day")
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10], help="the lengths to compare")
    parser.add_argument("--database-url", default="", help="a PostgreSQL database that may be emptied")
    options = parser.parse_args()
    print(f"Simulated history; {machine()}; the median of {REPEATS} rounds for each kind of job")
    for times in options.times:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results = pool.submit(measure, options.days * times, options.lanes, options.database_url).result()
        each = ", ".join(f"{name} {results[name]:.2f} s" for name in KINDS)
        print(f"{options.days * times} days, {results['jobs']:,} jobs: {each}; full rebuild {results['rebuild']:.0f} s")


if __name__ == "__main__":
    main()
