"""Loads the tables that say what names mean: an operator's, then the built-in ones."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ingest.errors import UnreadableError
from ingest.limits import MB
from ingest.parsers.text import utf8_chunks

BUILT_IN = Path(__file__).with_name("conventions.toml")
BUILT_IN_PARITY = Path(__file__).with_name("parity.toml")
MAX_GPUS = 100_000

Words = tuple[str, ...]


@dataclass(frozen=True)
class Patterns:
    """Regular expressions that are tried in order."""

    patterns: tuple[re.Pattern[str], ...]

    def search(self, text: str) -> re.Match[str] | None:
        """Return the match of the first pattern that has one."""
        for pattern in self.patterns:
            match = pattern.search(text)
            if match:
                return match
        return None

    def fullmatch(self, text: str) -> re.Match[str] | None:
        """Return the match of the first pattern that matches the whole text."""
        for pattern in self.patterns:
            match = pattern.fullmatch(text)
            if match:
                return match
        return None

    def every_match(self, text: str) -> list[re.Match[str]]:
        """Return all the patterns' matches. Where two overlap, only the earlier pattern's counts."""
        matches: list[re.Match[str]] = []
        for pattern in self.patterns:
            taken = [match.span() for match in matches]
            matches += [
                match
                for match in pattern.finditer(text)
                if not any(start < match.end() and match.start() < end for start, end in taken)
            ]
        return matches


@dataclass(frozen=True)
class GpuFamily:
    """A `[[families]]` entry: a GPU family, how names spell it, and its gfx targets."""

    name: str
    spellings: Patterns
    gfx: Words


@dataclass(frozen=True)
class PoolRule:
    """A `[[pools]]` entry: the GPU family and count of the pools whose label matches."""

    pattern: re.Pattern[str]
    family: str | None
    """None for a mixed pool."""
    gpus: int | None


@dataclass(frozen=True)
class RunnerConventions:
    """The `[runners]` table: what runners' labels and names mean."""

    generic_labels: Patterns
    fleet_labels: Patterns
    system_labels: Patterns
    gpu_labels: Patterns
    cpu_labels: Patterns
    foreign_gpu_labels: Patterns
    throwaway_names: Patterns
    throwaway_groups: Patterns
    gpu_counts: Patterns = field(metadata={"groups": "count"})
    hosts: Patterns = field(metadata={"groups": "host"})
    cuda_labels: Patterns = Patterns(())


@dataclass(frozen=True)
class JobConventions:
    """The `[jobs]` table: what the parts of a job's name mean."""

    modes: Words
    unstable_flags: Words
    owner_prefixes: Words
    image_pull: Patterns
    other: Patterns
    lint: Patterns
    test: Patterns
    build: Patterns
    configs: Patterns = field(metadata={"groups": "config"})
    verification_modes: Words = field(default=(), metadata={"replaced": True})


@dataclass(frozen=True)
class StepConventions:
    """The `[steps]` table: which phase of a job a step belongs to."""

    pull: Patterns
    chores: Patterns
    test: Patterns
    build: Patterns


@dataclass(frozen=True)
class ArtifactConventions:
    """The `[artifacts]` table: what an artifact contains, going by its name."""

    certain_reports: Patterns
    never: Patterns
    usage: Patterns
    reports: Patterns
    shards: Patterns = field(metadata={"groups": "shard"})


@dataclass(frozen=True)
class ImageConventions:
    """The `[images]` table: which jobs build images, and how to read their logs and tags."""

    builders: Patterns
    tags: Patterns
    branch_folders: Words
    built: Patterns = field(metadata={"groups": "image"})
    pushed: Patterns = field(metadata={"groups": "image"})
    ingredients: Patterns = field(metadata={"groups": "value"})


@dataclass(frozen=True)
class BotConventions:
    """The `[bots]` table: how bots word builds and cherry-picks."""

    conflicts: Patterns
    picks: Patterns = field(metadata={"groups": "pull"})
    needless_picks: Patterns = field(metadata={"groups": "target"})
    branches: Patterns = field(metadata={"groups": "source"})
    descriptions: Patterns = field(metadata={"groups": "source"})
    builds: Patterns = field(metadata={"groups": "sha result"})


@dataclass(frozen=True)
class ParityConventions:
    """The `[parity]` table: which results are compared between two GPU families, and how they pair."""

    baselines: Words = ()
    excluded_lanes: Patterns = Patterns(())
    excluded_reports: Patterns = Patterns(())
    excluded_files: Patterns = Patterns(())
    excluded_classes: Patterns = Patterns(())
    verification_reasons: Patterns = Patterns(())
    backends: Patterns = field(default=Patterns(()), metadata={"groups": "backend"})
    config_aliases: Patterns = field(default=Patterns(()), metadata={"groups": "config"})
    file_configs: Patterns = field(default=Patterns(()), metadata={"groups": "config"})
    version_guards: Patterns = field(default=Patterns(()), metadata={"groups": "version"})


@dataclass(frozen=True)
class SkipCategory:
    """A `[[skip_categories]]` entry: the category of the gaps whose reason and test id match."""

    name: str
    reason: re.Pattern[str] | None
    test: re.Pattern[str] | None


@dataclass(frozen=True)
class PageConventions:
    """The `[pages]` table: what pages show before the reader chooses."""

    default_gpu: str = ""


@dataclass(frozen=True, eq=False)
class Conventions:
    """Every table of conventions.toml and parity.toml, which explain the keys.

    It is compared by identity, so that it is a cheap cache key.
    """

    families: tuple[GpuFamily, ...]
    pools: tuple[PoolRule, ...]
    runners: RunnerConventions
    jobs: JobConventions
    steps: StepConventions
    images: ImageConventions
    artifacts: ArtifactConventions
    bots: BotConventions
    pages: PageConventions = PageConventions()
    parity: ParityConventions = ParityConventions()
    skip_categories: tuple[SkipCategory, ...] = ()

    def family_of_gfx(self, gfx: str, expected: str | None = None) -> str | None:
        """Return the GPU family of a gfx target, which may have features: `gfx90a:sramecc+:xnack-`.

        Of several families with that target, it returns the `expected` one, or else the first.
        """
        target = re.split("[:-]", gfx.strip().lower())[0]
        names = [family.name for family in self.families if target in family.gfx]
        return expected if expected in names else next(iter(names), None)

    def family_named_in(self, text: str) -> str | None:
        """Return the first GPU family that the text names, if any."""
        return next((family.name for family in self.families if family.spellings.search(text)), None)

    def pool_of(self, label: str) -> PoolRule | None:
        """Return the first pool rule that matches a runner's label, if any."""
        return next((pool for pool in self.pools if pool.pattern.search(label)), None)


Section = TypeVar(
    "Section",
    RunnerConventions,
    JobConventions,
    StepConventions,
    ArtifactConventions,
    ImageConventions,
    BotConventions,
    ParityConventions,
)


@cache
def load_conventions(extra: Path | None = None) -> Conventions:
    """Return the built-in conventions, extended by the file `extra`. The result is cached.

    Raises UnreadableError, naming the file and the entry, if `extra` is malformed.
    """
    files = [_File(path) for path in (extra, BUILT_IN, BUILT_IN_PARITY) if path]
    return Conventions(
        families=tuple(family for file in files for family in file.families()),
        pools=tuple(pool for file in files for pool in file.pools()),
        runners=_merged(RunnerConventions, "runners", files),
        jobs=_merged(JobConventions, "jobs", files),
        steps=_merged(StepConventions, "steps", files),
        images=_merged(ImageConventions, "images", files),
        artifacts=_merged(ArtifactConventions, "artifacts", files),
        bots=_merged(BotConventions, "bots", files),
        pages=_page_conventions(files),
        parity=_merged(ParityConventions, "parity", files),
        skip_categories=tuple(category for file in files for category in file.skip_categories()),
    )


def _page_conventions(files: list["_File"]) -> PageConventions:
    """Read `[pages]`, where the operator's value replaces the built-in one."""
    for file in files:
        table = file.table(file.content.get("pages", {}), "pages", ["default_gpu"])
        if "default_gpu" in table:
            return PageConventions(file.text(table["default_gpu"], "pages.default_gpu").lower())
    return PageConventions()


def _merged(section: type[Section], title: str, files: list["_File"]) -> Section:
    """Build one table by joining each key's lists from the files. A `replaced` key takes only the first file's."""
    keys = fields(section)
    tables = [(file, file.table(file.content.get(title, {}), title, [key.name for key in keys])) for file in files]
    values: dict[str, Any] = {}
    for key in keys:
        entry = f"{title}.{key.name}"
        sources = [(file, table[key.name]) for file, table in tables if key.name in table]
        if key.metadata.get("replaced"):
            sources = sources[:1]
        texts = [(file, text) for file, value in sources for text in file.words(value, entry)]
        if key.type is Patterns:
            groups = key.metadata.get("groups", "").split()
            values[key.name] = Patterns(tuple(file.pattern(text, entry, groups) for file, text in texts))
        else:
            values[key.name] = tuple(text for _, text in texts)
    return section(**values)


class _File:
    """One TOML file, whose values are checked as they are taken."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with path.open("rb") as stream:
                content = tomllib.loads(b"".join(utf8_chunks(stream, str(path), MB)).decode())
        except OSError as error:
            raise UnreadableError(f"{path} cannot be read: {error.strerror}") from error
        except (ValueError, RecursionError) as error:
            raise UnreadableError(f"{path} is not valid TOML: {error}") from error
        self.content = self.table(content, "the top level", [key.name for key in fields(Conventions)])

    def families(self) -> Iterator[GpuFamily]:
        """Yield the `[[families]]` entries."""
        for entry, table in self._entries("families", ["name", "pattern", "gfx"]):
            name = self.text(table.get("name"), f"name of {entry}").lower()
            gfx = tuple(target.lower() for target in self.words(table.get("gfx", []), f"gfx of {entry}"))
            spellings = [self.pattern(rf"(?<![a-z]){re.escape(word)}(?![a-z\d])", entry) for word in (name, *gfx)]
            if "pattern" in table:
                spellings.append(self.pattern(table["pattern"], f"pattern of {entry}"))
            yield GpuFamily(name, Patterns(tuple(spellings)), gfx)

    def pools(self) -> Iterator[PoolRule]:
        """Yield the `[[pools]]` entries."""
        for entry, table in self._entries("pools", ["pattern", "family", "gpus"]):
            family = self.text(table["family"], f"family of {entry}").lower() if "family" in table else None
            gpus = table.get("gpus")
            if gpus is not None and (type(gpus) is not int or not 0 < gpus <= MAX_GPUS):
                raise self._error(f"gpus of {entry}", f"must be a whole number above 0, and at most {MAX_GPUS:,}")
            yield PoolRule(self.pattern(table.get("pattern"), f"pattern of {entry}"), family, gpus)

    def skip_categories(self) -> Iterator[SkipCategory]:
        """Yield the `[[skip_categories]]` entries."""
        for entry, table in self._entries("skip_categories", ["name", "reason", "test"]):
            reason, test = (
                self.pattern(table[key], f"{key} of {entry}") if key in table else None for key in ("reason", "test")
            )
            if not (reason or test):
                raise self._error(entry, "needs a pattern for the reason, the test or both")
            yield SkipCategory(self.text(table.get("name"), f"name of {entry}"), reason, test)

    def table(self, value: object, entry: str, keys: list[str]) -> dict[str, Any]:
        """Check that the value is a table with only these keys. `entry` names it in an error."""
        if not isinstance(value, dict):
            raise self._error(entry, "must be a table")
        unknown = sorted(set(value) - set(keys))
        if unknown:
            raise self._error(entry, f"has the unknown key {unknown[0]!r}; use one of {', '.join(keys)}")
        return value

    def words(self, value: object, entry: str) -> Words:
        """Check that the value is a list of texts."""
        if not isinstance(value, list):
            raise self._error(entry, "must be a list of texts")
        return tuple(self.text(item, f"each item of {entry}") for item in value)

    def pattern(self, value: object, entry: str, groups: Sequence[str] = ()) -> re.Pattern[str]:
        """Compile the value, which must have these named groups."""
        text = self.text(value, entry)
        try:
            pattern = re.compile(text, re.IGNORECASE)
        except (re.error, OverflowError, ValueError, RecursionError) as error:
            raise self._error(entry, f"has the malformed pattern {text!r}: {error}") from error
        missing = [group for group in groups if group not in pattern.groupindex]
        if missing:
            raise self._error(entry, f"needs a group (?P<{missing[0]}>...) in the pattern {text!r}")
        return pattern

    def _entries(self, title: str, keys: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each table of a `[[title]]` array, with its name for errors."""
        tables = self.content.get(title, [])
        if not isinstance(tables, list):
            raise self._error(title, f"must be written as [[{title}]]")
        for number, table in enumerate(tables, 1):
            entry = f"{title} entry {number}"
            yield entry, self.table(table, entry, keys)

    def text(self, value: object, entry: str) -> str:
        """Check that the value is text that is not empty."""
        if not isinstance(value, str) or not value:
            raise self._error(entry, "must be text that is not empty")
        return value

    def _error(self, entry: str, problem: str) -> UnreadableError:
        return UnreadableError(f"{self._path}: {entry} {problem}")
