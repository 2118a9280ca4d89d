"""The plan of one job. Stories edit it; the job's log, reports and usage log are then all written from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import Literal, NamedTuple

from hud.simulator.demo.catalogue import Suite
from hud.simulator.demo.fleet import DemoLane, Machine
from hud.simulator.entities import Run, Step
from hud.simulator.formats import zip_archive

CHECKOUT = "Checkout PyTorch"
SETUP_ROCM = "Setup ROCm"
PULL_IMAGE = "Pull docker image"
DOWNLOAD_BUILD = "Download build artifacts"
TEST = "Test"
UPLOAD = "Upload test artifacts"
TEARDOWN = "Teardown ROCm"
PUSH_IMAGE = "Tag & Push image for local registry"
BUILD_STEP = "Build"
LINT_STEP = "Run lintrunner"
USUAL_STEP_SECONDS = {
    "lint": {"Set up job": 3, CHECKOUT: 30, LINT_STEP: 260, "Complete job": 2},
    "build": {"Set up job": 3, CHECKOUT: 70, BUILD_STEP: 1500, "Complete job": 2},
    "pull-image": {"Set up job": 4, CHECKOUT: 25, SETUP_ROCM: 20, PULL_IMAGE: 240, PUSH_IMAGE: 90, "Complete job": 2},
    "test": {
        "Set up job": 4,
        CHECKOUT: 70,
        SETUP_ROCM: 20,
        PULL_IMAGE: 240,
        DOWNLOAD_BUILD: 45,
        TEST: 0,
        UPLOAD: 15,
        TEARDOWN: 10,
        "Complete job": 2,
    },
}
ALWAYS_RUN = {UPLOAD, TEARDOWN, "Complete job"}
FILE_STARTUP_SECONDS = 20
RETRY_SECONDS = 45
REPEATS_OF_A_DISABLED_TEST = 50


class RetryOutcome(Enum):
    """How far a failing test gets through run_test.py's retries."""

    PASSES_ON_RERUN = auto()
    PASSES_IN_NEW_PROCESS = auto()
    FAILS = auto()
    CRASHES = auto()


class ExpectedCause(NamedTuple):
    """The story behind a planted failure, and the verdicts that would be fair for it."""

    cause: str
    verdicts: tuple[str, ...]


@dataclass(frozen=True)
class PlantedFailure:
    """A test failure that a story plants: its error, its cause (`blame`) and how retries end (`course`).

    `error` may contain `{number}` and `{address}`, which differ from one failure to the next.
    """

    error: str
    blame: ExpectedCause
    course: RetryOutcome = RetryOutcome.FAILS
    signal: Literal["SIGABRT", "SIGSEGV"] = "SIGABRT"

    @property
    def is_fatal(self) -> bool:
        """Whether the test still fails after all retries, and so fails its job."""
        return self.course in (RetryOutcome.FAILS, RetryOutcome.CRASHES)


@dataclass(frozen=True)
class StepFailure:
    """The failure of a step other than the tests, with what it prints."""

    step: str
    output: str
    blame: ExpectedCause


@dataclass(frozen=True)
class Interruption:
    """A stop of the job from outside, whatever it is doing. With no `blame`, nothing went wrong."""

    at: datetime
    annotation: str
    blame: ExpectedCause | None = None
    runner_lost: bool = False


@dataclass(eq=False)
class JobPlan:
    """Where and when one job runs, and what goes wrong in it.

    `mishaps` has the planted failures by test id, and `halt` the failure of a step other than the tests.
    """

    run: Run
    lane: DemoLane
    shard: int
    # What the commit's code has in it, by the names that stories gave: a bug, a new image, a fix.
    traits: frozenset[str]
    machine: Machine
    runner: str
    queued_at: datetime
    started_at: datetime
    seed: int
    step_seconds: dict[str, int]
    suites: list[Suite]
    image: str
    rocm: str
    extras: list[str]
    mishaps: dict[str, PlantedFailure] = field(default_factory=dict)
    skip_messages: dict[str, str] = field(default_factory=dict)
    # In rerun_disabled_tests mode: each test that is repeated, and how many of its repeats fail.
    repeats: dict[str, int] = field(default_factory=dict)
    halt: StepFailure | None = None
    interruption: Interruption | None = None
    monitor: Literal["working", "no_gpu_data", "failing"] | None = None
    pack_reports: Callable[[Mapping[str, bytes]], bytes] = zip_archive
    log_expired: bool = False
    omitted: bool = False
    landmarks: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The job's name, as GitHub shows it."""
        lane = self.lane
        if not lane.config:
            return f"{lane.prefix} / {lane.kind}"
        matrix = ", ".join([lane.config, str(self.shard), str(lane.shards), lane.pool, *self.extras])
        return f"{lane.prefix} / test ({matrix})"

    @property
    def gpu(self) -> str | None:
        """The machine's GPU family, or None if it has no GPU."""
        return self.machine.gpu.family if self.machine.gpu else None

    @property
    def keep_going(self) -> bool:
        """Whether the tests continue after a failure: always on trunk, and by label on a pull request."""
        return not self.run.pull or "keep-going" in self.run.pull.labels

    @property
    def is_cut_short(self) -> bool:
        """Whether the job is omitted, interrupted, or stopped by a failing step."""
        return bool(self.halt or self.interruption or self.omitted)

    def move_to_cuda(self) -> None:
        """Leave out what only a job on an AMD GPU has."""
        self.step_seconds = {name: seconds for name, seconds in self.step_seconds.items() if "ROCm" not in name}
        self.image = self.image.replace("rocm-n", "cuda13.0")
        self.rocm = ""

    def runs(self, test: str) -> bool:
        """Return whether the test is in one of this job's files."""
        return any(test in suite.seconds for suite in self.suites)

    def fatal_failures(self) -> dict[str, PlantedFailure]:
        """Return the failures that fail the job, in running order. Without keep-going, only the first happens."""
        order = [test for suite in self.suites for test in suite.seconds] if self.mishaps else []
        fatal = [(test, self.mishaps[test]) for test in order if test in self.mishaps and self.mishaps[test].is_fatal]
        return dict(fatal if self.keep_going else fatal[:1])

    def suite_seconds(self) -> dict[Suite, int]:
        """Return the test files that the job reaches, and how long each takes."""
        fatal = self.fatal_failures()
        reached = {}
        for suite in self.suites:
            retries = sum(test in suite.seconds for test in self.mishaps)
            testing = sum(suite.seconds.values()) * self.machine.slowness
            reached[suite] = int(FILE_STARTUP_SECONDS + testing + retries * RETRY_SECONDS)
            if not self.keep_going and not suite.seconds.keys().isdisjoint(fatal):
                break
        return reached

    def steps(self) -> list[Step]:
        """Return the job's steps, each with its duration and conclusion."""
        planned = dict(self.step_seconds)
        if TEST in planned:
            planned[TEST] = sum(self.suite_seconds().values()) + len(self.repeats) * REPEATS_OF_A_DISABLED_TEST * 6
        failing = None
        if self.halt:
            failing = self.halt.step
        elif self.fatal_failures():
            failing = TEST
        stop = self.interruption
        time_left = max(1, (stop.at - self.started_at).total_seconds()) if stop else float("inf")
        steps = []
        stopped = False
        for name, seconds in planned.items():
            if stopped:
                steps.append(Step(name, 2) if name in ALWAYS_RUN else Step(name, 0, "skipped"))
            elif stop and seconds >= time_left:
                steps.append(Step(name, time_left, None if stop.runner_lost else "cancelled"))
            else:
                steps.append(Step(name, seconds, "failure" if name == failing else "success"))
            stopped = stopped or steps[-1].conclusion != "success"
            time_left -= seconds
        return steps
