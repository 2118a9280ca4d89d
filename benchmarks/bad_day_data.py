"""Writes the day on which one commit breaks thousands of tests, as the rows that ingest would store.

It needs only names that version 0.1.0 had, so that it also fills the database of a baseline checkout.
"""

import warnings
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from itertools import count
from pkgutil import resolve_name
from typing import Any

NAME = "simulated/bad-day"
TESTS_PER_FILE = 50
HOSTS = 12
GPU_ERROR = "RuntimeError: HIP error: an illegal memory access was encountered"
TRACEBACK = "".join(f'  File "torch/nn/module_{depth}.py", line 1{depth}, in forward\n' for depth in range(40))


def released(name: str) -> Any:
    """Return the object that version 0.1.0 had under a dotted name."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return resolve_name(name)


class BadDay:
    """A repository whose `tests` are spread over `shards`. A broken job fails them all, with `messages` errors.

    Each shard also has a test that passes, unless it is told to fail. Runs are five minutes apart, from 20 hours ago.
    """

    def __init__(self, tests: int, shards: int, messages: int = 1) -> None:
        from hud import models

        self.models = models
        self.shards = shards
        self.messages = messages
        self.numbers = [range(shard * tests // shards, (shard + 1) * tests // shards) for shard in range(shards)]
        self.now = datetime.now(UTC) - timedelta(hours=20)
        self.ids = count(1)
        self.tip = ""
        self.repository = models.Repository.objects.create(
            full_name=NAME, slug=NAME, since=self.now, private=False, polled_at=datetime.now(UTC)
        )
        self.owned = {"repository": self.repository}
        names = {"workflow": "rocm", "prefix": "linux / test", "config": "default", "role": "test"}
        self.lane = models.Lane.objects.create(digest="default", **names, **self.owned)

    def add_commit(self, *, broken: bool) -> list[int]:
        """Land a commit on main and run every shard on it. Return the jobs' ids."""
        position = self.models.TrunkCommit.objects.count()
        self.tip = f"{position + 1:07}".ljust(40, "a")
        facts = {"sha": self.tip, "message": "Change", "author": f"dev{position}", "files": []}
        commit = self.models.Commit.objects.create(committed_at=self.now, **facts, **self.owned)
        self.models.TrunkCommit.objects.create(branch="main", position=position, commit=commit, **self.owned)
        released("hud.services.changes:trunk_changed")(self.repository, "main")
        return self._add_run({"origin": "trunk", "branch": "main", "sha": self.tip}, range(self.shards), broken, False)

    def add_pull(
        self, number: int, *, broken: bool, own_failure: bool = False, shards: Collection[int] | None = None
    ) -> list[int]:
        """Open a pull request on main's tip, unless it is open, and run some shards or all. Return the jobs' ids."""
        sha = f"{number:07}".ljust(40, "b")
        facts = {"author": f"author{number}", "state": "open", "head_sha": sha}
        facts |= {"created_at": self.now, "updated_at": self.now}
        pull, _ = self.models.PullRequest.objects.get_or_create(number=number, defaults=facts, **self.owned)
        head = {"target_branch": "main", "merge_base_sha": self.tip, "files": [f"torch/change_{number}.py"]}
        self.models.PullHead.objects.get_or_create(pull=pull, sha=sha, defaults=head)
        code = {"origin": "pull", "branch": f"change-{number}", "sha": sha, "pull": number}
        return self._add_run(code, range(self.shards) if shards is None else shards, broken, own_failure)

    def _add_run(self, code: dict[str, Any], shards: Collection[int], broken: bool, own_failure: bool) -> list[int]:
        from django.db import transaction

        self.now += timedelta(minutes=5)
        common = {"attempt": 1, "status": "completed", "created_at": self.now, **code, **self.owned}
        with transaction.atomic():
            facts = {"workflow": "rocm", "workflow_key": 1, "from_fork": False, "updated_at": datetime.now(UTC)}
            run = self.models.Run.objects.create(id=next(self.ids), **facts, **common)
            job_ids = [self._add_job(run, common, shard, broken, own_failure) for shard in shards]
            released("hud.services.changes:jobs_changed")(self.repository, job_ids)
        return job_ids

    def _add_job(self, run: Any, common: dict[str, Any], shard: int, broken: bool, own_failure: bool) -> int:
        from ingest.records.results import FileResults, Outcome, TestReport

        key = next(self.ids)
        failed = broken or own_failure
        job = self.models.Job.objects.create(
            id=key,
            run=run,
            lane=self.lane,
            check_run_id=key,
            name=f"linux / test (default, {shard + 1}, {self.shards})",
            shard=shard + 1,
            num_shards=self.shards,
            gpu="mi200",
            pool="mi250",
            host=f"host{key * 7 // 3 % HOSTS}",
            failed=failed,
            conclusion="failure" if failed else "success",
            started_at=self.now,
            completed_at=self.now + timedelta(minutes=4),
            duration_seconds=240,
            **common,
        )
        self.models.JobLog.objects.create(job=job, found=True)
        errors = {
            (f"test_{shard}_{number // TESTS_PER_FILE}.py", f"TestOps::test_{number:05}"): broken
            and self._error(number)
            for number in self.numbers[shard]
        }
        errors[f"test_{shard}_other.py", "TestOther::test_own"] = own_failure and "AssertionError: Not close"
        files: dict[str, dict[str, Outcome]] = {}
        for (file, name), error in errors.items():
            files.setdefault(file, {})[name] = Outcome.FAILED if error else Outcome.PASSED
        results = [
            FileResults(file, list(tests), bytes(tests.values()), [0.5] * len(tests)) for file, tests in files.items()
        ]
        released("hud.services.results:store_report")(self.repository, run, 1, job, TestReport(results, []))
        failing = [(f"{file}::{name}", error) for (file, name), error in errors.items() if error]
        self._store([self._failure(job, position, test, error) for position, (test, error) in enumerate(failing)])
        return key

    def _store(self, failures: list[Any]) -> None:
        if hasattr(self.models.Failure, "shared_text"):
            create = resolve_name("hud.ci.services.shared_texts:create_with_shared_texts")
            create(self.repository.pk, failures, "excerpt_text")
        else:
            self.models.Failure.objects.bulk_create(failures)

    def _error(self, number: int) -> str:
        return GPU_ERROR if self.messages == 1 else f"RuntimeError: no kernel for op_{number % self.messages:x}_out"

    def _failure(self, job: Any, position: int, test: str, error: str) -> Any:
        return self.models.Failure(
            job=job,
            position=position,
            recovered=False,
            happened_at=job.created_at,
            kind="gpu_fault" if error == GPU_ERROR else "test",
            test=test,
            text=f"FAILED {test} - {error}",
            error=error,
            signature=error,
            digest=sha256(error.encode()).hexdigest()[:16],
            generic=False,
            excerpt_text=TRACEBACK + error,
            **self.owned,
        )


def write_storm(tests: int, pulls: int, shards: int = 18, messages: int = 1) -> BadDay:
    """Write three good commits, one that breaks `tests` tests, and `pulls` pull requests that inherit them."""
    day = BadDay(tests, shards, messages)
    for broken in (False, False, False, True):
        day.add_commit(broken=broken)
    for number in range(1, pulls + 1):
        day.add_pull(number, broken=True)
    return day
