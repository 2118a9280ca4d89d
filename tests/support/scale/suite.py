"""The simulated test suite: files of very different sizes, whose lists of tests change as the days pass."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from hud.ci.models import Pack, Test, TestFile, TestList
from hud.ci.models.packing import pack_ids, pack_results, ran_digest
from hud.core.models.digests import digest_of
from ingest.records.results import Outcome
from tests.support.scale.tables import Tables

TESTS_PER_FILE = 200
EDITS_PER_FILE_AND_DAY = 0.01
SKIPPED_SHARE = 0.2
TIMINGS = 2
"""Each list of tests has this many sets of durations, which its runs share. Their size is that of fresh ones."""
FOLDERS = ("", "", "inductor/", "dynamo/", "distributed/", "export/", "functorch/", "nn/")
SUBJECTS = ("ops", "linalg", "sparse", "autograd", "fft", "meta", "decomp", "foreach", "conv", "fusion", "graph")
CHECKS = ("reference", "noncontiguous_samples", "out_warning", "variant_consistency", "comprehensive", "grad")
DTYPES = ("float16", "float32", "float64", "bfloat16", "int64", "complex64")


@dataclass
class Edition:
    """A file's tests between two edits."""

    list_id: int
    names: Sequence[str]
    outcomes: bytes
    timings: Sequence[Sequence[float]]
    packed: Sequence[tuple[bytes, float]]


@dataclass
class SuiteFile:
    id: int
    path: str
    names: list[str]
    ids: list[int]
    seconds: list[float]
    outcomes: bytes
    edits: list[float]
    """The days on which it changed. Most edits add a test; one in five also takes one away."""
    steady: list[str]
    """Tests that pass in every edition."""
    edition: tuple[int, Edition] | None = field(default=None, repr=False)


class Suite:
    def __init__(self, tables: Tables, repository_id: int, tests: int, days: float, rng: Random) -> None:
        self.tables = tables
        self.rng = rng
        self.list_ids = dict[tuple[int, str], int]()
        weights = [rng.lognormvariate(0, 1.5) for _ in range(max(8, tests // TESTS_PER_FILE))]
        scale = (tests - 10 * len(weights)) / sum(weights)
        sizes = [10 + int(weight * scale) for weight in weights]
        sizes[0] += tests - sum(sizes)
        self.files = [self._file(repository_id, number, size, days) for number, size in enumerate(sizes)]

    def _file(self, repository_id: int, number: int, size: int, days: float) -> SuiteFile:
        rng = self.rng
        subject = self.rng.choice(SUBJECTS)
        path = f"{rng.choice(FOLDERS)}test_{subject}_{number}.py"
        key = self.tables.add(TestFile, repository_id=repository_id, path=path)["id"]
        names = sorted(
            f"Test{subject.title()}CUDA::test_{CHECKS[n // 6 % 6]}_op{number}x{n // 36}_cuda_{DTYPES[n % 6]}"
            for n in range(size)
        )
        ids = [self.tables.add(Test, file_id=key, name=name)["id"] for name in names]
        edits = sorted(rng.uniform(0, days) for _ in range(4) if rng.random() < EDITS_PER_FILE_AND_DAY * days / 4)
        skipped = [n not in (4, 5) and rng.random() < SKIPPED_SHARE for n in range(size)]
        outcomes = bytes(Outcome.SKIPPED if skip else Outcome.PASSED for skip in skipped)
        seconds = [0.001 if skip else rng.lognormvariate(-3, 1.6) for skip in skipped]
        steady = [name for name, skip in zip(names[4:-4], skipped[4:-4], strict=True) if not skip]
        return SuiteFile(key, path, names, ids, seconds, outcomes, edits, steady)

    def shards(self, files: Sequence[SuiteFile], count: int, week: int) -> list[list[SuiteFile]]:
        """Split the files into shards: longest first, anew each week, so that files move between shards."""
        rng = Random(week)
        shards = [list[SuiteFile]() for _ in range(count)]
        loads = [0] * count
        for file in sorted(files, key=lambda file: -len(file.names) * rng.uniform(0.9, 1.1)):
            lightest = loads.index(min(loads))
            shards[lightest].append(file)
            loads[lightest] += len(file.names)
        return shards

    def add_pack(self, report_id: int, file: SuiteFile, day: float, failures: Mapping[str, Outcome]) -> bytes:
        """Write a file's results for a report, and return their outcomes.

        Days must not go back by much, since only one edition is cached.
        """
        edition = self._edition(file, bisect_right(file.edits, day))
        timing = self.rng.randrange(TIMINGS)
        outcomes = edition.outcomes
        (packed, seconds) = edition.packed[timing]
        if failures:
            changed = bytearray(outcomes)
            for name, outcome in failures.items():
                changed[bisect_right(edition.names, name) - 1] = outcome
            outcomes = bytes(changed)
            packed = pack_results(outcomes, edition.timings[timing])
        columns = {"file_id": file.id, "test_list_id": edition.list_id, "packed_results": packed, "seconds": seconds}
        self.tables.add(Pack, report_id=report_id, ran_digest=ran_digest(outcomes), **columns)
        return outcomes

    def _edition(self, file: SuiteFile, number: int) -> Edition:
        if not file.edition or file.edition[0] != number:
            removed = sum((file.id + edit) % 5 == 0 for edit in range(number))
            part = slice(removed, len(file.names) - len(file.edits) + number)
            names = file.names[part]
            outcomes = file.outcomes[part]
            digest = digest_of("\0".join(names))
            key = file.id, digest
            if key not in self.list_ids:
                row = self.tables.add(TestList, file_id=file.id, digest=digest, packed_ids=pack_ids(file.ids[part]))
                self.list_ids[key] = row["id"]
            noise = self.rng.random
            timings = [
                [round(usual * (0.8 + 0.4 * noise()), 3) for usual in file.seconds[part]] for _ in range(TIMINGS)
            ]
            packed = [(pack_results(outcomes, seconds), sum(seconds)) for seconds in timings]
            file.edition = number, Edition(self.list_ids[key], names, outcomes, timings, packed)
        return file.edition[1]
