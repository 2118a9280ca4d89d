"""Log rules: TOML data that says what a line means. docs/logs.md describes the format."""

import hashlib
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property, lru_cache
from importlib import resources
from itertools import islice
from typing import IO, NamedTuple, TypeVar

from ingest.errors import UnreadableError
from ingest.limits import DEFAULT_LIMITS, Limits
from ingest.parsers.logs.blocks import BlockReader
from ingest.parsers.logs.excerpts import printable
from ingest.parsers.logs.patterns import Pattern, PatternError, PatternSet
from ingest.records.failures import FailureKind

ENGINE_VERSION = 2
"""Raise it when the same log and rules give another explanation."""
BUILTIN_FILES = (
    "noise",
    "tests",
    "totals",
    "gpu",
    "machine",
    "network",
    "exits",
    "wrappers",
    "builds",
    "lint",
    "general",
)
"""In order of precedence: a line belongs to the first rule that matches it."""
REQUIRED_KEYS = ("name", "kind", "pattern", "example")

Choice = TypeVar("Choice", bound=StrEnum)


class RuleError(UnreadableError):
    """A rule is refused. The message names it."""


class Role(StrEnum):
    """How much weight a line has."""

    CERTAIN = "certain"
    """A failure wherever it occurs in a failed step."""
    LIKELY = "likely"
    """Steps often survive such a line, so it counts only near the end of one.

    With the kind `test`, it counts only if an error is indented beneath it.
    """
    HEADING = "heading"
    """Certain, but left out when a more precise failure follows it."""
    AFTERMATH = "aftermath"
    """Likely, but often what one process says when another has failed, so an earlier error outranks it."""
    EXIT = "exit"
    """Only says that a process ended. Any earlier error outranks it, and alone it is generic."""
    TOTAL = "total"
    """A test runner's count of failed tests, in groups whose names start with `failed`."""
    WRAPPER = "wrapper"
    """Says that something failed, but not why."""
    IGNORE = "ignore"
    """Never a failure. It does not hide a test that pytest or unittest reports as failed."""


@dataclass(frozen=True)
class Rule:
    """What the lines that match a pattern mean."""

    name: str
    kind: FailureKind
    pattern: str
    example: str
    role: Role = Role.CERTAIN
    builtin: bool = False

    @cached_property
    def compiled(self) -> Pattern:
        """The pattern, ready to search with."""
        return Pattern(self.pattern)

    @property
    def names_a_cause(self) -> bool:
        """Whether its line can be listed as a failure."""
        return self.role not in (Role.TOTAL, Role.WRAPPER, Role.IGNORE)

    @property
    def is_scanned(self) -> bool:
        """Whether a log is searched for its lines. Other rules only judge lines that were found anyway."""
        return self.role not in (Role.WRAPPER, Role.IGNORE)


class RuleMatch(NamedTuple):
    """A line that a rule matches, for a preview."""

    rule: str
    line: int
    text: str


class RuleSet:
    """Rules in order of precedence."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = tuple(rules)
        self.operator_rules = tuple(rule for rule in rules if not rule.builtin)
        self.operator_causes = tuple(rule for rule in self.operator_rules if rule.is_scanned)
        meaning = [(rule.name, rule.kind.value, rule.pattern, rule.role.value) for rule in rules]
        self.version = hashlib.sha256(repr((ENGINE_VERSION, meaning)).encode()).hexdigest()[:16]
        self._patterns = PatternSet([rule.pattern for rule in rules])

    def match(self, line: str) -> Rule | None:
        """Return the first rule that matches the line."""
        indexes = self._patterns.matching(line)
        return self.rules[min(indexes)] if indexes else None

    def read_blocks(self, stream: IO[bytes], limits: Limits) -> BlockReader:
        """Read a log, leaving a launcher's prefix on each line that an operator's rule matches only with it."""
        return BlockReader(stream, limits, self._needs_prefix if self.operator_rules else None)

    def _needs_prefix(self, prefixed: bytes, bare: bytes) -> bool:
        first = min(self._patterns.matching_bytes(prefixed), default=len(self.rules))
        return first < len(self.operator_rules) and first not in self._patterns.matching_bytes(bare)


@cache
def builtin_rules() -> RuleSet:
    """Return the rules in `ruleset/`."""
    folder = resources.files("ingest.parsers.logs") / "ruleset"
    texts = [(folder / f"{name}.toml").read_text(encoding="utf-8") for name in BUILTIN_FILES]
    return RuleSet([rule for text in texts for rule in _parse(text, builtin=True)])


@lru_cache(maxsize=32)
def load_rules(extra_toml: str = "") -> RuleSet:
    """Return an operator's rules, then the built-in ones."""
    extra = _operator_rules(extra_toml)
    try:
        return RuleSet([*extra, *builtin_rules().rules]) if extra else builtin_rules()
    except PatternError as error:
        raise RuleError(f"The rules are refused: {error}") from None


def preview_rules(stream: IO[bytes], extra_toml: str, *, limit: int = 20) -> list[RuleMatch]:
    """Return the first lines of a log that an operator's rules match, in any step."""
    rules = load_rules(extra_toml)
    matches: list[RuleMatch] = []
    for block in rules.read_blocks(stream, DEFAULT_LIMITS):
        names: dict[int, str] = {}
        for rule in rules.operator_rules:
            for start in islice(rule.compiled.line_starts(block.text, block.start, block.end), limit):
                names.setdefault(start, rule.name)
        matches += (RuleMatch(names[at], block.number_at(at), printable(block.line(at))) for at in sorted(names))
        if len(matches) >= limit:
            break
    return matches[:limit]


def check_rule(rule: Rule) -> None:
    """Raise RuleError unless the pattern compiles, matches its example and does not match an empty line."""
    try:
        pattern = rule.compiled
    except PatternError as error:
        raise RuleError(f"Rule {rule.name!r} has a pattern that does not compile: {error}") from None
    if pattern.matches(""):
        raise RuleError(f"Rule {rule.name!r} has a pattern that matches an empty line")
    if not pattern.matches(rule.example):
        raise RuleError(f"Rule {rule.name!r} does not match its own example")


def _operator_rules(text: str) -> list[Rule]:
    rules = _parse(text, builtin=False)
    names: set[str] = set()
    for rule in rules:
        check_rule(rule)
        if rule.name in names:
            raise RuleError(f"Rule {rule.name!r} is defined twice")
        names.add(rule.name)
    return rules


def _parse(text: str, *, builtin: bool) -> list[Rule]:
    try:
        document = tomllib.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise RuleError(f"The rules are not valid TOML: {error}") from None
    tables = document.pop("rule", [])
    if document or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise RuleError(f"Each rule must be a [[rule]] table, but found {next(iter(document), 'rule')!r}")
    return [_rule(table, position, builtin) for position, table in enumerate(tables, 1)]


def _rule(table: dict[str, object], position: int, builtin: bool) -> Rule:
    label = f"Rule {table['name']!r}" if table.get("name") else f"Rule number {position}"
    unknown = sorted(table.keys() - {*REQUIRED_KEYS, "role"})
    if unknown:
        raise RuleError(f"{label} has the unknown key {unknown[0]!r}; use {', '.join(REQUIRED_KEYS)} and role")
    values = {key: value for key, value in {"role": "certain", **table}.items() if isinstance(value, str) and value}
    missing = [key for key in (*REQUIRED_KEYS, "role") if key not in values]
    if missing:
        raise RuleError(f"{label} needs text for {missing[0]!r}")
    kind = _choice(FailureKind, values, "kind", label)
    role = _choice(Role, values, "role", label)
    return Rule(values["name"], kind, values["pattern"], values["example"], role, builtin)


def _choice(choices: type[Choice], values: dict[str, str], key: str, label: str) -> Choice:
    try:
        return choices(values[key])
    except ValueError:
        raise RuleError(f"{label} has the unknown {key} {values[key]!r}; use one of {', '.join(choices)}") from None
