"""What goes wrong in the simulated history. The product's own log reader says what each error looks like."""

import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from random import Random
from typing import NamedTuple

from hud.simulator.formats import job_log
from ingest.parsers.logs.explain import explain
from ingest.parsers.logs.rules import load_rules
from ingest.records.failures import Failure
from ingest.records.results import Outcome
from tests.support.scale.suite import SuiteFile

FLAKE_RATE = 0.02
"""Of the median flaky test, in each run."""
STAND_IN = "test_stand_in.py::TestStandIn::test_stand_in"
COMMON_ERRORS = (
    "AssertionError: Tensor-likes are not close!",
    "AssertionError: Scalars are not equal!",
    "AssertionError: False is not true",
    "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB",
    "RuntimeError: HIP error: invalid device function",
)
GPU_HANG = "HW Exception by GPU node-2 (Agent handle: 0x55d0c8a2f0b0) reason :GPU Hang"
NO_DISK = "Error: Available diskspace is less than 30 percent. Not enough diskspace."
NO_IMAGE = "error pulling image configuration: received unexpected HTTP status: 503 Service Unavailable"
NO_NETWORK = "fatal: unable to access 'https://github.example/': Could not resolve host: github.example"
NO_WHEEL = "ERROR: No matching distribution found for torch"
STRAY_STEP_FAILURES = (("Pull docker image", NO_IMAGE), ("Checkout PyTorch", NO_NETWORK))


class PlantedFailure(NamedTuple):
    """A test that fails with this error. If it is `recovered`, it passes on a retry."""

    file: SuiteFile
    name: str
    error: str
    recovered: bool = False

    @property
    def test(self) -> str:
        return f"{self.file.path}::{self.name}"

    @property
    def outcome(self) -> Outcome:
        return Outcome.FLAKY if self.recovered else Outcome.FAILED


@dataclass(frozen=True)
class Outage:
    """A period in which a host or a pool fails a share of its jobs."""

    since: datetime
    until: datetime
    share: float
    step: str
    error: str


@cache
def explained(error: str, in_test: bool) -> Failure:
    """Return what the log reader makes of an error, printed by a test or else by a step."""
    trace = ["Traceback (most recent call last):", '  File "/var/lib/jenkins/pytorch/test/test_stand_in.py", line 81']
    lines = [*trace, error, f"FAILED [0.4120s] {STAND_IN} - {error}", f"FAILED CONSISTENTLY: test/{STAND_IN}"]
    log = job_log(*(lines if in_test else [error]), script=".ci/pytorch/test.sh", exit_code=1)
    return explain(io.BytesIO(log), rules=load_rules("")).failures[0]


def failure_of(planted: PlantedFailure) -> Failure:
    """Return the failure that the log reader would find for a planted one."""
    template = explained(planted.error, in_test=True)
    texts = {
        name: getattr(template, name).replace(STAND_IN, planted.test) for name in ("text", "excerpt_text", "reproduce")
    }
    return replace(template, test=planted.test, **texts)


class FailurePlan:
    """Decides at random which tests and steps fail."""

    def __init__(self, files: Sequence[SuiteFile], share: float, rng: Random) -> None:
        self.files = files
        self.rng = rng
        self.outages: defaultdict[str, list[Outage]] = defaultdict(list)
        self.flaky = [self.breakage(1)[0] for _ in range(max(6, round(600 * share)))]
        weights = [min(rng.lognormvariate(0, 1.2), 15) for _ in self.flaky]
        self._flakes_of: defaultdict[int, list[tuple[PlantedFailure, float]]] = defaultdict(list)
        for planted, weight in zip(self.flaky, weights, strict=True):
            self._flakes_of[planted.file.id].append((planted, weight))

    def unique_error(self) -> str:
        word = "".join(self.rng.choices("bcdfghklmnprstvz", k=7))
        return f"AttributeError: module 'torch' has no attribute '{word}'"

    def breakage(self, most: int) -> list[PlantedFailure]:
        """Return up to `most` tests of one file that fail with the same error: usually one, sometimes dozens."""
        rng = self.rng
        file = self.rng.choice(self.files)
        error = rng.choice(COMMON_ERRORS) if rng.random() < 0.5 else self.unique_error()
        count = min(int(rng.paretovariate(1.2)), most, len(file.steady))
        return [PlantedFailure(file, name, error) for name in rng.sample(file.steady, count)]

    def flakes(self, files: Sequence[SuiteFile]) -> list[PlantedFailure]:
        """Return the flakes of one run of these files. Nearly all pass on a retry."""
        rng = self.rng
        candidates = (pair for file in files if file.id in self._flakes_of for pair in self._flakes_of[file.id])
        failing = [planted for planted, weight in candidates if rng.random() < weight * FLAKE_RATE]
        return [planted._replace(recovered=rng.random() > 0.01) for planted in failing]

    def step_failure(self, places: Sequence[str], at: datetime) -> tuple[str, str] | None:
        """Return the step in which a job on this host or pool fails for no fault of its code, and the error."""
        for outage in (outage for place in places for outage in self.outages.get(place, ())):
            if outage.since <= at < outage.until and self.rng.random() < outage.share:
                return outage.step, outage.error
        return self.rng.choice(STRAY_STEP_FAILURES) if self.rng.random() < 0.008 else None

    def add_outage(self, place: str, since: datetime, hours: float, share: float, step: str, error: str) -> None:
        self.outages[place].append(Outage(since, since + timedelta(hours=hours), share, step, error))
