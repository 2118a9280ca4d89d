"""Reads the stored results of two GPU families on a commit, and pairs them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from functools import cached_property

from hud.ci.models import Pack, ReportedError
from hud.ci.queries.results import read_packs
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.core.services.conventions import conventions
from hud.parity.analysis.pairing import PairedFile, Pairing, ShardResults
from hud.parity.queries.lane_runs import FamilyRuns, LaneRun
from ingest.records.results import FileResults, Outcome, split_test_id

FILES_PER_READ = 100
NEARBY = timedelta(days=14)


class StoredResults:
    """The results of some lanes' runs, read a few files at a time."""

    def __init__(self, runs: Iterable[LaneRun]) -> None:
        self._shards = {
            shard.job.report.pk: (run.config, shard) for run in runs for shard in run.shards if shard.has_results
        }

    @cached_property
    def _packs(self) -> dict[str, list[tuple[int, int, int, int]]]:
        """The id, report, list and `ran_digest` of each file's packs."""
        rows = Pack.objects.filter(report_id__in=self._shards).order_by("id")
        by_file = defaultdict(list)
        for file, key, report, tests, ran in rows.values_list("file__path", "id", "report", "test_list", "ran_digest"):
            by_file[file].append((key, report, tests, ran))
        return dict(by_file)

    @cached_property
    def _errors(self) -> dict[tuple[int, str], dict[str, str]]:
        """The message of each failed test, by report and file."""
        by_file: defaultdict[tuple[int, str], dict[str, str]] = defaultdict(dict)
        rows = ReportedError.objects.filter(report_id__in=self._shards, outcome=Outcome.FAILED)
        for report, test, message in rows.values_list("report_id", "test", "message"):
            file, name = split_test_id(test)
            by_file[report, file][name] = message
        return dict(by_file)

    @cached_property
    def _crashes(self) -> dict[str, list[ShardResults]]:
        """A failed result for each test that only the log names, by file."""
        by_file = defaultdict(list)
        for config, shard in self._shards.values():
            for test, error in shard.crashes.items():
                file, name = split_test_id(test)
                results = FileResults(file, [name], bytes([Outcome.FAILED]), [math.nan])
                by_file[file].append(ShardResults(config, shard.label, results, {name: error}))
        return dict(by_file)

    @property
    def files(self) -> set[str]:
        """The files that have results."""
        return self._packs.keys() | self._crashes.keys()

    @property
    def crashed_files(self) -> set[tuple[str, str]]:
        """The config and file of each process that crashed."""
        return {(config, file) for config, shard in self._shards.values() for file in shard.crashed_files}

    def configs_of(self, file: str) -> set[str]:
        """Return the configs that ran a file."""
        return {self._shards[report][0] for _, report, _, _ in self._packs.get(file, ())}

    def fingerprint(self, file: str) -> set[tuple[int, int]]:
        """Return a value that is equal for results that list the same tests of a file, and ran the same ones."""
        return {(tests, ran) for _, _, tests, ran in self._packs.get(file, ())}

    def read(self, files: Iterable[str]) -> Iterator[tuple[str, list[ShardResults]]]:
        """Yield each of these files with its results, of which there may be none."""
        for batch in batches(files, FILES_PER_READ):
            ids = [key for file in batch for key, *_ in self._packs.get(file, ())]
            packs = list(Pack.objects.filter(id__in=ids).select_related("file", "test_list").order_by("id"))
            by_file = {file: list(self._crashes.get(file, ())) for file in batch}
            for pack, results in zip(packs, read_packs(packs), strict=True):
                config, shard = self._shards[pack.report_id]
                errors = self._errors.get((pack.report_id, results.file), {})
                by_file[results.file].append(ShardResults(config, shard.label, results, errors))
            yield from by_file.items()


class CommitPair:
    """Two GPU families on one commit. `configs` are those that are complete on both."""

    def __init__(self, repository: Repository, baseline: FamilyRuns, candidate: FamilyRuns) -> None:
        self.repository = repository
        self.baseline = baseline
        self.candidate = candidate
        self._baseline_lanes = baseline.complete
        self.candidate_lanes = candidate.complete
        self.configs = sorted(self._baseline_lanes.keys() & self.candidate_lanes.keys())
        self._baseline = StoredResults(run for runs in self._baseline_lanes.values() for run in runs)
        self._candidate = StoredResults(run for runs in self.candidate_lanes.values() for run in runs)

    @property
    def compared_runs(self) -> list[LaneRun]:
        """The lanes of both sides in the compared configs."""
        sides = (self._baseline_lanes, self.candidate_lanes)
        return [run for side in sides for config in self.configs for run in side[config]]

    @property
    def not_compared(self) -> dict[str, str]:
        """Why each other config of either side is not compared."""
        configs = {run.config for run in (*self.baseline.runs, *self.candidate.runs)} - set(self.configs)
        causes = {}
        for side in (self.baseline, self.candidate):
            problems = side.problems
            for config in configs - side.complete.keys():
                causes[config] = f"{side.gpu.upper()} {problems.get(config, 'did not run it on this commit')}"
        return dict(sorted(causes.items()))

    def files(self, only: Collection[str] | None = None) -> Iterator[PairedFile]:
        """Yield the paired tests of every file, or of some, sorted by file."""
        files = sorted(self._baseline.files | self._candidate.files if only is None else only)
        unknown = self._candidate.crashed_files | self._files_of_other_lanes(files)
        names_configs = any(run.lane.config for run in self.candidate.runs)
        pairing = Pairing(conventions().parity, self.configs, self.candidate_lanes.keys(), unknown, names_configs)
        for (file, baseline), (_, candidate) in zip(
            self._baseline.read(files), self._candidate.read(files), strict=True
        ):
            yield PairedFile(file, baseline, candidate, pairing)

    def _files_of_other_lanes(self, files: Iterable[str]) -> set[tuple[str, str]]:
        """Find the files that the candidate lacks here, and runs only in lanes that have no complete run here."""
        absent = [file for file in files if not self._candidate.configs_of(file)]
        present = [run for runs in self.candidate_lanes.values() for run in runs]
        if not absent or not present:
            return set()
        at = present[0].shards[0].job.created_at
        lanes: defaultdict[str, set[int]] = defaultdict(set)
        for batch in batches(absent):
            packs = Pack.objects.filter(
                file__repository=self.repository,
                file__path__in=batch,
                report__job__gpu=self.candidate.gpu,
                report__job__lane__mode="",
                report__job__created_at__range=(at - NEARBY, at + NEARBY),
            )
            for file, lane_id in packs.values_list("file__path", "report__job__lane_id").distinct():
                lanes[file].add(lane_id)
        return {
            (config, file)
            for file, lane_ids in lanes.items()
            for config in self._baseline.configs_of(file)
            if lane_ids.isdisjoint(run.lane.pk for run in present)
        }
