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
STRAY_HALTS = (("Pull docker image", NO_IMAGE), ("Checkout PyTorch", NO_NETWORK))


class Mishap(NamedTuple):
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
class Spell:
    """A stretch of time in which a host or a pool fails a share of its jobs."""

    since: datetime
    until: datetime
    share: float
    step: str
    error: str


@cache
def explained(error: str, in_test: bool) -> Failure:
    trace = ["Traceback (most recent call last):", '  File "/var/lib/jenkins/pytorch/test/test_stand_in.py", line 81']
    lines = [*trace, error, f"FAILED [0.4120s] {STAND_IN} - {error}", f"FAILED CONSISTENTLY: test/{STAND_IN}"]
    log = job_log(*(lines if in_test else [error]), script=".ci/pytorch/test.sh", exit_code=1)
    return explain(io.BytesIO(log), rules=load_rules("")).failures[0]


def failure_of(mishap: Mishap) -> Failure:
    found = explained(mishap.error, in_test=True)
    texts = {
        name: getattr(found, name).replace(STAND_IN, mishap.test) for name in ("text", "excerpt_text", "reproduce")
    }
    return replace(found, test=mishap.test, **texts)


class Troubles:
    def __init__(self, files: Sequence[SuiteFile], share: float, luck: Random) -> None:
        self.files = files
        self.luck = luck
        self.spells: defaultdict[str, list[Spell]] = defaultdict(list)
        self.flaky = [self.breakage(1)[0] for _ in range(max(6, round(600 * share)))]
        weights = [min(luck.lognormvariate(0, 1.2), 15) for _ in self.flaky]
        self._flakes_of: defaultdict[int, list[tuple[Mishap, float]]] = defaultdict(list)
        for mishap, weight in zip(self.flaky, weights, strict=True):
            self._flakes_of[mishap.file.id].append((mishap, weight))

    def own_error(self) -> str:
        word = "".join(self.luck.choices("bcdfghklmnprstvz", k=7))
        return f"AttributeError: module 'torch' has no attribute '{word}'"

    def breakage(self, most: int) -> list[Mishap]:
        """Tests of one file that fail alike: usually one, and now and then dozens."""
        luck = self.luck
        file = self.luck.choice(self.files)
        error = luck.choice(COMMON_ERRORS) if luck.random() < 0.5 else self.own_error()
        count = min(int(luck.paretovariate(1.2)), most, len(file.steady))
        return [Mishap(file, name, error) for name in luck.sample(file.steady, count)]

    def flakes(self, files: Sequence[SuiteFile]) -> list[Mishap]:
        """Those that strike one run of these files. A retry saves nearly all."""
        luck = self.luck
        candidates = (pair for file in files if file.id in self._flakes_of for pair in self._flakes_of[file.id])
        struck = [mishap for mishap, weight in candidates if luck.random() < weight * FLAKE_RATE]
        return [mishap._replace(recovered=luck.random() > 0.01) for mishap in struck]

    def halt(self, places: Sequence[str], at: datetime) -> tuple[str, str] | None:
        """The step in which a job on this host or pool fails for no fault of its code, and the error."""
        for spell in (spell for place in places for spell in self.spells.get(place, ())):
            if spell.since <= at < spell.until and self.luck.random() < spell.share:
                return spell.step, spell.error
        return self.luck.choice(STRAY_HALTS) if self.luck.random() < 0.008 else None

    def add_spell(self, place: str, since: datetime, hours: float, share: float, step: str, error: str) -> None:
        self.spells[place].append(Spell(since, since + timedelta(hours=hours), share, step, error))
