"""What every runner's reader has: the lines that it wants, and the failed tries that it has found."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from ingest.parsers.logs.attempts import MAX_TESTS, Attempt, reach_for
from ingest.parsers.logs.node_ids import capped_id
from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.places import Block, Place
from ingest.parsers.logs.rules import RuleSet

Groups = dict[str, str]
Method = TypeVar("Method", bound=Callable[[Any, Groups, Block, int], None])


def reads(pattern: str) -> Callable[[Method], Method]:
    """Have a runner's method called for each line that matches, with its groups, its block and its offset."""

    def mark(method: Method) -> Method:
        vars(method)["pattern"] = pattern
        return method

    return mark


class Runner:
    """Reads one runner's lines in one step. It is made when the first of them is seen."""

    rule = ""
    """The name under which its failures are listed."""

    def __init__(self, rules: RuleSet) -> None:
        self.rules = rules
        self.failed: list[Attempt] = []
        self.flaky: list[Attempt] = []
        self.overflowed = False
        self.has_build_errors = False
        """Part of the run did not compile, so compiler errors are failures beside its tests'."""

    def place(self, block: Block, start: int) -> Place:
        """Return a line to keep for a failure."""
        return block.place(start, reach_for(len(self.failed)))

    def fail(self, attempt: Attempt) -> None:
        """Record a failed try."""
        if len(self.failed) >= MAX_TESTS:
            self.overflowed = True
            return
        attempt.rule = self.rule
        attempt.test = attempt.test and capped_id(attempt.test)
        self.failed.append(attempt)

    def close(self, block: Block, start: int) -> None:
        """Take in that the step ends on this line."""


class RunnerLine(NamedTuple):
    """A kind of line, and the method that reads it."""

    pattern: str
    compiled: Pattern
    runner: type[Runner]
    method: Callable[[Any, Groups, Block, int], None]


def lines_of(runner: type[Runner]) -> list[RunnerLine]:
    """Return the lines that a runner's methods ask for, in the order of the methods."""
    methods = [method for method in vars(runner).values() if callable(method) and hasattr(method, "pattern")]
    return [RunnerLine(method.pattern, Pattern(method.pattern), runner, method) for method in methods]
