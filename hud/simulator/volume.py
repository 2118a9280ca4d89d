"""A repository with PyTorch's volume of runs and jobs, but tiny logs and reports, for measuring the API budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from random import Random

from hud.simulator.entities import Commit, Deferred, Job, Pull, Run, Step, Store
from hud.simulator.formats import Case, job_log, junit_xml, zip_archive
from hud.simulator.world import World

COMMITS_A_DAY = 50
PULL_REQUESTS_A_DAY = 80
PUSHES_PER_PULL_REQUEST = 3
FORK_SHARE = 0.7
ROCM_FAILURE_RATE = 0.08
OTHER_FAILURE_RATE = 0.01
BUILD_SECONDS = 1_800
MAX_QUEUE_SECONDS = 900


@dataclass(frozen=True)
class Matrix:
    """The shards of one config, on each of `platforms` builds."""

    prefix: str
    config: str
    shards: int
    pool: str
    platforms: int = 1

    @property
    def prefixes(self) -> list[str]:
        """The job name prefix of each platform."""
        return [self.prefix.format(index) for index in range(self.platforms)]

    @property
    def is_rocm(self) -> bool:
        """Whether the shards run on AMD GPUs."""
        return ".rocm." in self.pool


@dataclass(frozen=True)
class Pipeline:
    """A workflow, and how often it runs: on a share of trunk commits and of PR pushes, and on a schedule."""

    name: str
    matrices: tuple[Matrix, ...]
    on_trunk: float = 0
    on_pulls: float = 0
    every_hours: int = 0
    by_ciflow: bool = True
    test_seconds: int = 7_200

    @property
    def seconds(self) -> int:
        """How long a whole run takes."""
        return self.build_seconds + MAX_QUEUE_SECONDS + self.test_seconds

    @property
    def build_seconds(self) -> int:
        """How long a run's build jobs take."""
        return min(BUILD_SECONDS, self.test_seconds)


MI200, MI300, MI350 = (f"linux-jammy-rocm-py3.10-{family}" for family in ("mi200", "mi300", "mi350"))
TRUNK_MATRICES = (
    Matrix("linux-jammy-cuda12.{}-py3.10-gcc11", "default", 6, "linux.g6.4xlarge.nvidia.gpu", platforms=8),
    Matrix(MI350, "default", 8, "linux.rocm.gpu.gfx950.1"),
    Matrix(MI350, "distributed", 3, "linux.rocm.gpu.gfx950.2"),
    Matrix("win-vs2022-cpu-py3.1{}", "default", 6, "windows.4xlarge", platforms=8),
)
CPU_MATRIX = Matrix("linux-jammy-py3.10-clang1{}", "default", 5, "linux.4xlarge", platforms=10)
LINT_MATRIX = Matrix("lintrunner-{}", "lint", 1, "linux.2xlarge", platforms=6)
PIPELINES = (
    Pipeline("trunk", TRUNK_MATRICES, on_trunk=1, on_pulls=0.32),
    Pipeline("pull", (CPU_MATRIX,), on_trunk=1, on_pulls=1, by_ciflow=False, test_seconds=4_500),
    Pipeline("Lint", (LINT_MATRIX,), on_trunk=1, on_pulls=1, by_ciflow=False, test_seconds=400),
    Pipeline("BC Lint", (Matrix("bc", "lint", 1, "ubuntu-latest"),), on_pulls=1, by_ciflow=False, test_seconds=90),
    Pipeline("inductor", (Matrix("cuda-sm8{}", "inductor", 4, "linux.g5.4xlarge", 4),), on_trunk=1, on_pulls=0.3),
    Pipeline("rocm-mi300", (Matrix(MI300, "default", 6, "linux.rocm.gpu.gfx942.1"),), on_trunk=0.7, on_pulls=0.035),
    Pipeline("rocm-mi200", (Matrix(MI200, "default", 10, "linux.rocm.gpu.mi210.1"),), on_pulls=0.006, every_hours=3),
    Pipeline("periodic-rocm-mi200", (Matrix(MI200, "distributed", 3, "linux.rocm.gpu.mi250.4"),), every_hours=3),
    Pipeline("inductor-rocm-mi200", (Matrix(MI200, "inductor", 4, "linux.rocm.gpu.mi210.1"),), every_hours=4),
    Pipeline("slow-rocm-mi200", (Matrix(MI200, "slow", 2, "linux.rocm.gpu.mi210.1"),), every_hours=6),
)
TESTS = [f"test_ops.py::TestCommonCUDA::test_case_{number}_cuda" for number in range(5)]
ERROR = "AssertionError: Tensor-likes are not close!"


def pytorch_volume_world(end: datetime, days: float = 14, seed: int = 0) -> World:
    """Return a world with `days` of commits, pull requests and runs, up to `end`.

    A run's jobs and artifacts are created when they are first requested.
    """
    world = World("pytorch/pytorch")
    random = Random(seed)
    world.next_number = 170_000
    end = end.replace(microsecond=0)
    start = end - timedelta(days=days)

    def random_times(per_day: int) -> list[datetime]:
        offsets = (random.randrange(int(days * 86_400)) for _ in range(round(days * per_day)))
        return sorted(start + timedelta(seconds=offset) for offset in offsets)

    def launch(pipeline: Pipeline, commit: Commit, at: datetime, event: str | None, pull: Pull | None = None) -> None:
        tag = f"ciflow/{pipeline.name}/{pull.number}" if pull and pipeline.by_ciflow else None
        run = world.add_run(commit, workflow=pipeline.name, event=event, branch=tag, at=at, pull=pull)
        _defer_jobs(world, run, pipeline, random)

    for at in [start, *random_times(COMMITS_A_DAY)]:
        commit = world.add_commit(at, message=f"Land change {len(world.commits)}", files=["torch/functional.py"])
        for pipeline in PIPELINES:
            if random.random() < pipeline.on_trunk:
                launch(pipeline, commit, at, "push")
    for pipeline in PIPELINES:
        for at in _schedule(start, end, pipeline.every_hours):
            launch(pipeline, world.tip(at=at) or commit, at, "schedule")
    for at in random_times(PULL_REQUESTS_A_DAY):
        author = f"sim-dev-{random.randrange(1, 100):02}"
        pull = world.add_pull(at, author=author, fork=f"{author}/pytorch" if random.random() < FORK_SHARE else None)
        for _ in range(PUSHES_PER_PULL_REQUEST - 1):
            pushed_at = pull.head.at + timedelta(minutes=random.randint(180, 600))
            if pushed_at <= end:
                world.push(pull, pushed_at)
        pull.closed_at = pull.head.at + timedelta(hours=random.randint(6, 72))
        for head in pull.heads:
            for pipeline in PIPELINES:
                if random.random() < pipeline.on_pulls:
                    launch(pipeline, head, head.at, None, pull)
    return world


def _schedule(start: datetime, end: datetime, every_hours: int) -> Iterator[datetime]:
    """Yield the times after `start` at which a schedule fires. With 0 hours it never does."""
    if not every_hours:
        return
    interval = timedelta(hours=every_hours)
    at = start + interval
    while at <= end:
        yield at
        at += interval


def _defer_jobs(world: World, run: Run, pipeline: Pipeline, random: Random) -> None:
    """Make the run create its jobs when they are first needed.

    Which shards fail is settled now, so that listing a run does not need its jobs.
    """
    failing = {
        (prefix, matrix.config, shard)
        for matrix in pipeline.matrices
        for prefix in matrix.prefixes
        for shard in range(1, matrix.shards + 1)
        if random.random() < (ROCM_FAILURE_RATE if matrix.is_rocm else OTHER_FAILURE_RATE)
    }
    completed_at = run.created_at + timedelta(seconds=pipeline.seconds)
    run.deferred = Deferred(partial(_fill, world, pipeline, failing), completed_at, "failure" if failing else "success")


def _fill(world: World, pipeline: Pipeline, failing: set[tuple[str, str, int]], run: Run) -> None:
    """Create a deferred run's build jobs, test shards and artifacts."""
    random = Random(run.id)
    built_at = run.created_at + timedelta(seconds=pipeline.build_seconds)
    for prefix in dict.fromkeys(prefix for matrix in pipeline.matrices for prefix in matrix.prefixes):
        log = partial(job_log, "Successfully built torch", start=run.created_at)
        seconds = pipeline.build_seconds
        labels = ["linux.12xlarge"]
        world.add_job(run, f"{prefix} / build", seconds=seconds, labels=labels, log=log, store=Store.BOTH)
        world.add_artifact(run, f"{prefix}-wheel", b"not a report", size=400_000_000)
    for matrix in pipeline.matrices:
        for prefix in matrix.prefixes:
            for shard in range(1, matrix.shards + 1):
                failed = (prefix, matrix.config, shard) in failing
                conclusion = "failure" if failed else "success"
                started_at = built_at + timedelta(seconds=random.randrange(MAX_QUEUE_SECONDS))
                seconds = int(pipeline.test_seconds * random.uniform(0.6, 1))
                job = world.add_job(
                    run,
                    f"{prefix} / test ({matrix.config}, {shard}, {matrix.shards}, {matrix.pool})",
                    conclusion=conclusion,
                    created_at=built_at,
                    started_at=started_at,
                    labels=[matrix.pool],
                    runner=_runner(matrix, random),
                    steps=[Step("Set up job", 0), Step("Test", seconds, conclusion)],
                    log=partial(_log, started_at, failed),
                    store=Store.BOTH,
                )
                _upload(world, job, matrix, shard)
    # The last shard uses all of its time, so that the run ends when it was said to.
    job.seconds = pipeline.seconds - (job.started_at - run.created_at).total_seconds()


def _runner(matrix: Matrix, random: Random) -> str:
    """Return a runner name: that of a host for MI200, of a pod for other AMD GPUs, and otherwise of an instance."""
    if matrix.prefix == MI200:
        return f"example-{matrix.pool.split('.')[-2]}-{random.randint(1, 24):02}"
    if matrix.is_rocm:
        return f"{matrix.pool}-b7k2x-runner-{random.getrandbits(20):05x}"
    return f"i-0{random.getrandbits(64):016x}"


def _upload(world: World, job: Job, matrix: Matrix, shard: int) -> None:
    """Add a test shard's three artifacts.

    ROCm jobs upload to GitHub, and their logs zips are never copied. The others upload straight to S3.
    """
    attempt = "runattempt1-" if matrix.is_rocm else ""
    suffix = f"{attempt}test-{matrix.config}-{shard}-{matrix.shards}-{matrix.pool}_{job.id}.zip"
    copied = Store.BOTH if matrix.is_rocm else Store.S3
    uncopied = Store.GITHUB if matrix.is_rocm else Store.S3
    world.add_artifact(job.run, f"test-reports-{suffix}", partial(_reports, job.conclusion == "failure"), store=copied)
    world.add_artifact(job.run, f"test-jsons-{suffix}", _jsons, store=copied)
    world.add_artifact(job.run, f"logs-{suffix}", _file_logs, store=uncopied)


def _log(start: datetime, failed: bool) -> bytes:
    failure = (ERROR, f"FAILED CONSISTENTLY: test/{TESTS[0]}", "test_ops 1/1 failed!")
    output = failure if failed else ("test_ops 1/1 was successful",)
    return job_log(*output, script=".ci/pytorch/test.sh", exit_code=int(failed), start=start)


def _reports(failed: bool) -> bytes:
    cases = [Case(TESTS[0], "failed", message=ERROR) if failed else Case(TESTS[0]), *map(Case, TESTS[1:])]
    return zip_archive({"test-reports/python-pytest/test_ops/test_ops-0000000000000001.xml": junit_xml(cases)})


def _jsons() -> bytes:
    return zip_archive({"allowlist_for_publicAPI.json": "{}"})


def _file_logs() -> bytes:
    return zip_archive({"test/test-reports/test_ops_1.1_0000000000000001_.log": "5 tests ran"})
