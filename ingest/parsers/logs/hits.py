"""Lines that rules match."""

from collections.abc import Iterable
from typing import NamedTuple

from ingest.parsers.logs.excerpts import failure_at
from ingest.parsers.logs.outputs import describe_line
from ingest.parsers.logs.places import Place
from ingest.parsers.logs.rules import Role, Rule, RuleSet
from ingest.parsers.logs.signatures import error_signature
from ingest.parsers.logs.stacks import innermost_frame
from ingest.parsers.logs.tracebacks import (
    FRAME,
    LINKS,
    MAX_MESSAGE_LINES,
    SYMPTOMS,
    TRACEBACK,
    Link,
    Raised,
    describe_exception,
    has_no_message,
)
from ingest.records.failures import Failure

LINES_TO_FRAME = 5
MAX_TRACEBACK_LINES = 400


class Hit(NamedTuple):
    """A line, and the rule that it belongs to."""

    place: Place
    rule: Rule

    @property
    def ends_traceback(self) -> bool:
        """Whether it is an exception below Python's frames, and not just a line that mentions one."""
        margin = " " * (len(self.place.text) - len(self.place.text.lstrip()) + 1)
        return any(line.startswith(margin) and FRAME.match(line) for line in self.place.before(LINES_TO_FRAME))

    def link(self) -> Link | None:
        """Return how its exception is chained to the one above, if it is."""
        lines = self.place.before(MAX_TRACEBACK_LINES)
        header = max((index for index, line in enumerate(lines) if line.endswith(TRACEBACK)), default=0)
        return next((LINKS[line] for line in lines[max(0, header - 4) : header] if line in LINKS), None)

    def signature(self) -> str:
        """Return the signature of the line's own error."""
        return error_signature(describe_line(self.rule, [self.place.text, *self.place.after(3)]).error, None)

    def raised(self, rules: RuleSet) -> Raised:
        """Return the error. For a compiler's exception that is the diagnostic further down."""
        lines = [self.place.text, *self.place.after(MAX_MESSAGE_LINES)]
        raised = describe_line(self.rule, lines[:4])
        if self.rule.name == "python-fatal":
            return raised._replace(location=innermost_frame(lines))
        if not self.ends_traceback:
            return raised
        if has_no_message(raised.error):
            above = self.place.before(LINES_TO_FRAME)
            frame = max(index for index, line in enumerate(above) if FRAME.match(line))
            return raised._replace(location="".join(above[frame + 1 : frame + 2]).strip())
        inner = describe_exception(lines, rules)
        return inner if inner.lines_down else raised

    def failure(self, rules: RuleSet) -> Failure:
        """Return the failure to list. One that only says that a process ended is generic."""
        raised = self.raised(rules)
        inner_rule = rules.match(raised.error) if raised.error != self.place.text else None
        is_symptom = inner_rule and inner_rule.names_a_cause and inner_rule.kind in SYMPTOMS and self.rule.builtin
        return failure_at(
            self.place.moved(raised.lines_down),
            inner_rule.kind if inner_rule and is_symptom else self.rule.kind,
            error_signature(raised.error, None, raised.location),
            rule=self.rule.name,
            generic=self.rule.role is Role.EXIT,
        )


def confirm_hits(places: Iterable[Place], rules: RuleSet, fallback: Rule | None = None) -> list[Hit]:
    """Pair lines with their rules. The scan looks only for causes, so wrappers and noise drop out here."""
    matched = ((place, rules.match(place.text) or fallback) for place in places)
    return [Hit(place, rule) for place, rule in matched if rule and rule.names_a_cause]
