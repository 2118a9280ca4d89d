"""Reads the two sides of `hud parity` from reports, zips or folders. It needs no database."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from hud.core.analysis.grouping import group_by
from hud.parity.analysis.pairing import PairedFile, Pairing, ShardResults, paired_config
from ingest.errors import UnreadableError
from ingest.limits import Limits
from ingest.parsers.bundles import read_bundle
from ingest.parsers.conventions import Conventions
from ingest.records.results import FileResults, TestReport, split_test_id

JOB_FOLDER = re.compile(
    r"(?:^|[/-])test-(?:osdc-)?(?P<config>(?!reports-)[a-z]\w*)-(?P<shard>\d{1,4})-(?P<shards>\d{1,4})(?![\d.]*\d)"
)
CONFIG_FOLDER = re.compile(r"(?:^|[/-])test-(?:osdc-)?(?P<config>default|distributed|inductor)(?![a-z])[^/]*/")


class Origin(NamedTuple):
    """What a report's path says about the job that wrote it."""

    config: str | None
    shard: int | None
    shards: int | None
    backend: str


@dataclass
class ReportFiles:
    """One side's results, by test file and backend."""

    name: str
    files: defaultdict[tuple[str, str], list[ShardResults]] = field(default_factory=lambda: defaultdict(list))
    configs: set[str] = field(default_factory=set)
    names_configs: bool = False
    incomplete: dict[str, str] = field(default_factory=dict)
    """What is wrong with each config that lacks a shard or has a damaged report."""
    warnings: list[str] = field(default_factory=list)


def read_side(source: str, limits: Limits, conventions: Conventions) -> ReportFiles:
    """Read a report, a zip or a folder. Raises UnreadableError if it has no results to compare."""
    rules = conventions.parity
    paths: dict[str, int] = {}
    # Each report is its own owner, since across reports the best result holds, and not the worst.
    bundles = read_bundle(Path(source), limits, name=source, owner_of=lambda path: paths.setdefault(path, len(paths)))
    side = ReportFiles(source)
    origins = set()
    if None in bundles:
        side.warnings += bundles[None].warnings
    for path, owner in paths.items():
        bundle = bundles.pop(owner, None)
        # The path of a lone file is the user's own, and says nothing of its job.
        member = "" if path == source else path
        if not bundle or _is_excluded(member, bundle.report, conventions):
            continue
        side.warnings += bundle.warnings
        if not bundle.report:
            continue
        origin = _origin(member, conventions)
        origins.add(origin)
        config = paired_config(origin.config, rules)
        side.configs.add(config)
        side.names_configs |= bool(origin.config)
        if bundle.report.damaged:
            side.incomplete[config] = bundle.warnings[0]
        _add_report(side, bundle.report, config, origin)
    side.warnings = list(dict.fromkeys(side.warnings))
    if not side.files:
        cause = f" ({side.warnings[0]})" if side.warnings else ""
        raise UnreadableError(f"{source} has no test results to compare{cause}")
    for (name, shards), of_config in group_by(origins, lambda origin: (origin.config, origin.shards)).items():
        lost = sorted(set(range(1, (shards or 0) + 1)) - {origin.shard or 0 for origin in of_config})
        if lost:
            side.incomplete[paired_config(name, rules)] = f"{source} has no report of shard {lost[0]}/{shards}"
    return side


def _is_excluded(path: str, report: TestReport | None, conventions: Conventions) -> bool:
    """Return whether a report is a fixture, or comes from a job in a special mode."""
    rules = conventions.parity
    if rules.excluded_reports.search(path) or any(mode in path.replace("-", "_") for mode in conventions.jobs.modes):
        return True
    reasons = {reason for results in report.files for reason in results.skip_reasons.values()} if report else ()
    return any(map(rules.verification_reasons.search, reasons))


def _origin(path: str, conventions: Conventions) -> Origin:
    named = conventions.parity.backends.search(path)
    backend = named["backend"] if named else ""
    job = JOB_FOLDER.search(path.rpartition("/")[0])
    if job:
        return Origin(job["config"], int(job["shard"]), int(job["shards"]), backend)
    folder = CONFIG_FOLDER.search(path)
    return Origin(folder["config"] if folder else None, None, None, backend)


def _add_report(side: ReportFiles, report: TestReport, config: str, origin: Origin) -> None:
    errors: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for error in report.errors:
        file, name = split_test_id(error.test)
        errors[file][name] = error.message
    shard = f"{origin.shard}/{origin.shards}" if origin.shard else ""
    for results in report.files:
        side.files[results.file, origin.backend].append(
            ShardResults(config, shard, _compact(results), errors[results.file])
        )


def _compact(results: FileResults) -> FileResults:
    """Keep the durations in an array, which takes a quarter of a list's memory."""
    return replace(results, seconds=array("d", results.seconds))


class FileComparison:
    """The configs that two sides can be compared on. With `partial`, incomplete ones count too."""

    def __init__(
        self, baseline: ReportFiles, candidate: ReportFiles, conventions: Conventions, *, partial: bool = False
    ) -> None:
        self._sides = (baseline, candidate)
        self.not_compared: dict[str, str] = {}
        for side in self._sides:
            absent = (baseline.configs | candidate.configs) - side.configs
            self.not_compared |= dict.fromkeys(sorted(absent), f"{side.name} has no report of this config")
            self.not_compared |= {} if partial else side.incomplete
        self.configs = sorted(baseline.configs - self.not_compared.keys())
        usable = candidate.configs if partial else candidate.configs - candidate.incomplete.keys()
        self._pairing = Pairing(conventions.parity, self.configs, usable, names_configs=candidate.names_configs)

    def files(self) -> Iterator[PairedFile]:
        """Yield each file's paired tests, sorted by file."""
        baseline, candidate = self._sides
        for key in sorted(baseline.files.keys() | candidate.files.keys()):
            file, backend = key
            yield PairedFile(file, baseline.files.get(key, ()), candidate.files.get(key, ()), self._pairing, backend)
