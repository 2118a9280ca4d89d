"""Writes a history straight into the database, in the steps that ingest takes and through its hooks."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count

from hud.ci.models import Commit, Failure, Job, JobLog, Lane, PullHead, PullRequest, Run, TrunkCommit
from hud.ci.models.logs import signature_digest
from hud.ci.queries.selections import Selection
from hud.ci.services.results import store_report
from hud.core.models import Repository
from hud.triage.models import Change
from hud.triage.queries.hosts import host_summaries
from hud.triage.queries.incidents import incident_summaries
from hud.triage.queries.jobs import verdict_of
from hud.triage.queries.test_states import failing_tests
from hud.triage.services.changes import jobs_changed, trunk_changed
from hud.triage.services.rounds import run_triage_round
from ingest.records.results import FileResults, Outcome, TestReport

START = datetime(2026, 3, 2, tzinfo=UTC)
FILE = "test_nn.py"
NAMES = ("TestNN::test_a", "TestNN::test_b", "TestNN::test_c")
A, B, C = (f"{FILE}::{name}" for name in NAMES)


def sha(position):
    return f"{position:07}".ljust(40, "a")


@dataclass(frozen=True)
class Error:
    test: str | None = A
    signature: str = "AssertionError: boom"
    kind: str = "test"
    recovered: bool = False
    generic: bool = False
    step: str = "Test"


FLAKE = Error(signature="TimeoutError")
RETRIED = Error(signature="TimeoutError", recovered=True)
HANG = Error(B, "GPU Hang", "gpu_fault")
FULL_DISK = Error(None, "No space left on device", "disk", step="Setup ROCm")
NO_IMAGE = Error(None, "503 from the registry", "registry", step="Pull docker image")
EXIT_CODE = Error(None, "Process completed with exit code 1", "other", generic=True)


@dataclass
class Scene:
    """Commit N lands N times `hours_apart` after the start. With `held`, steps wait there to be taken in any order."""

    hours_apart: float = 1
    held: list | None = None
    start: datetime = START
    name: str = "example/torch"
    ids: count = field(default_factory=partial(count, 1))

    def __post_init__(self):
        self.repository = Repository.objects.create(full_name=self.name, slug=self.name, since=START, private=False)
        self.tip = -1

    def step(self, *steps):
        """Steps that depend on the order given."""
        if self.held is None:
            for step in steps:
                step()
        else:
            self.held.append(list(steps))

    def write_once(self, once, write):
        """Call `write` and return its result, through the fixture `once`: later tests of the file get a copy."""
        result, self.tip, next_id = once(lambda: (write(), self.tip, next(self.ids)), write.__qualname__)
        self.ids = count(next_id)
        return result

    def time(self, position):
        return self.start + timedelta(hours=position * self.hours_apart)

    def land(self, up_to, messages=None, pulls=None):
        """Extends main to a position."""
        positions = range(self.tip + 1, up_to + 1)
        self.tip = max(self.tip, up_to)
        for position in positions:
            commit = Commit.objects.create(
                repository=self.repository,
                sha=sha(position),
                message=(messages or {}).get(position, "Change"),
                author=f"dev{position}",
                committed_at=self.time(position),
                pull=(pulls or {}).get(position),
                files=[],
            )
            TrunkCommit.objects.create(repository=self.repository, branch="main", position=position, commit=commit)
        if positions:
            trunk_changed(self.repository, "main")

    def trunk(self, marks, error=None, *, start=0, **options):
        """One mark for each commit: `.` passes, `F` fails with the error, `-` is not run. Returns the job ids."""
        return [
            self.run(position, *([error or Error()] if mark == "F" else []), **options)
            for position, mark in enumerate(marks, start)
            if mark != "-"
        ]

    def run(self, position, *errors, **options):
        if self.held is None:
            self.land(position)
        return self.job(self.time(position), errors, origin="trunk", branch="main", sha=sha(position), **options)

    def pull(self, number, base, *errors, at=None, head=None, body="", files=(), **options):
        """One job of a pull request. With no `base`, GitHub gave no merge base."""
        head, at = head or f"head{number}", self.time((base or 0) + 1 if at is None else at)
        if self.held is None and base is not None:
            self.land(base)

        def read_head():
            texts = {"body": body, "author": f"author{number}", "created_at": at, "updated_at": at}
            pull = PullRequest.objects.get_or_create(repository=self.repository, number=number, defaults=texts)[0]
            found = {"target_branch": "main", "merge_base_sha": None if base is None else sha(base), "files": files}
            PullHead.objects.get_or_create(pull=pull, sha=head, defaults=found)
            jobs_changed(self.repository, list(Job.objects.filter(sha=head).values_list("id", flat=True)))

        self.step(read_head)
        return self.job(at, errors, origin="pull", branch=f"change-{number}", sha=head, pull=number, **options)

    def job(self, at, errors, *, lane="default", report=NAMES, fork=False, failed=None, mode="", **fields):
        """`report` names the tests that ran. Returns the job's id."""
        key = next(self.ids)
        real = [error for error in errors if not error.recovered]
        failed = bool(real) if failed is None else failed
        common = {"id": key, "repository": self.repository, "attempt": 1, "status": "completed", "created_at": at}
        common |= {name: fields.pop(name, None) for name in ("origin", "branch", "sha", "pull")}

        def list_job():
            names = {"workflow": "rocm", "prefix": "linux / test", "config": lane, "mode": mode}
            own = Lane.objects.get_or_create(repository=self.repository, digest=lane + mode, defaults=names)[0]
            Job.objects.create(
                run=Run.objects.create(workflow_key=1, from_fork=fork, updated_at=at, **common),
                lane=own,
                failed=failed,
                conclusion="failure" if failed else "success",
                started_at=at,
                check_run_id=key,
                step_rows=[[real[0].step, "completed", "failure", None, None]] if real else [],
                **{"gpu": "mi200", "pool": "mi250.1", "duration_seconds": 7200, **common, **fields},
            )
            jobs_changed(self.repository, [key])

        evidence = [partial(self.explain, key, *errors)] if errors else []
        if report and not any(error.test is None for error in errors):
            evidence.insert(key % 2, partial(self._store_report, key, report, errors))
        self.step(list_job, *evidence)
        return key

    def explain(self, job_id, *errors):
        """Replaces the job's failures."""
        job = Job.objects.get(pk=job_id)
        JobLog(job=job, found=True).save()
        job.failures.all().delete()
        for position, error in enumerate(errors):
            facts = {name: getattr(error, name) for name in ("test", "signature", "kind", "recovered", "generic")}
            place = {"repository": self.repository, "job": job, "position": position, "happened_at": job.created_at}
            Failure.objects.create(digest=signature_digest(error.signature), text=error.signature, **facts, **place)
        jobs_changed(self.repository, [job_id])

    def _store_report(self, job_id, names, errors):
        job = Job.objects.get(pk=job_id)
        bad = {error.test: Outcome.FLAKY if error.recovered else Outcome.FAILED for error in errors}
        outcomes = bytes(bad.get(f"{FILE}::{name}", Outcome.PASSED) for name in names)
        results = FileResults(FILE, names, outcomes, [1.5] * len(names))
        store_report(self.repository, job.run, 1, job, TestReport([results], []))
        jobs_changed(self.repository, [job_id])

    def triage(self):
        run_triage_round(self.repository)
        assert not Change.objects.filter(repository=self.repository).exists()
        return self

    def judged(self, job_id):
        """The job's verdict and reason."""
        return verdict_of(self.triage().get(job_id))

    def verdict(self, job_id):
        return self.judged(job_id)[0]

    def get(self, job_id):
        return Job.objects.get(pk=job_id)

    @property
    def selection(self):
        return Selection.latest(self.triage().repository)

    def incidents(self, gpu="", **filters):
        return [item.incident for item in incident_summaries(replace(self.selection, gpu=gpu), **filters)]

    def states(self):
        return {(item.test, item.gpu): item.state for item in failing_tests(self.selection)}

    def hosts(self):
        return {item.name: item for item in host_summaries(self.selection)}
