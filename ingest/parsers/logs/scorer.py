"""Guesses the line that explains a failed step when no rule does."""

import zlib
from collections.abc import Container, Sequence
from functools import cache
from typing import NamedTuple

from ingest.parsers.logs.patterns import Pattern, PatternSet
from ingest.parsers.logs.rules import Role, RuleSet
from ingest.parsers.logs.signatures import signature

ERROR_WORDS = r"(?i)\b(?:errors?|fail(?:s|ed|ures?|ing)?|fatal|exception|panic|abort(?:ed|ing)?|ERR|KO)\b"
CAUSE_WORDS = (
    r"(?i)\b(?:can ?not|can't|could ?not|couldn't|unable to|not found|no such|missing|invalid|illegal|unknown"
    r"|undefined|unexpected|unrecogni[sz]ed|unsupported|denied|refused|timed out|does not|doesn't|did not|is not"
    r"|are not|was not|must|requires?|differs?|mismatch(?:ed)?|conflicts?|broken|dirty|incorrect|wrong|bad"
    r"|exceeded|too (?:many|long|large|old)|out of date|outdated|regression|violations?|not ok|no \w+ found)\b"
)
SHUTDOWN = Pattern(
    r"(?i)\b(?:drain\w*|shut(?:ting)? ?down|terminat(?:e|ed|ing)|kill(?:ed|ing)?|exiting|gracefully|clean(?:ing)? ?up"
    r"|destroy\w*|closing signal|sig(?:term|kill|quit|int)|waiting for|health check|leaked \w+ objects|core ?dump)\b"
    r"|kill_process_tree"
)
"""What a server or a launcher prints between a failure and its own end."""
FRAME = -9.0
FEATURES = (
    (ERROR_WORDS, 3.0),
    (CAUSE_WORDS, 2.5),
    (r"\b(?:ERROR|FAIL|FAILED|FAILURE|FATAL)\b|(?i:\berror)[:\]]|✗|✖|✘|❌|\x{2a2f}", 1.5),
    (r"(?i)\b(?:expected|assert\w*|actual)\b", 2.0),
    (r"\w\.[a-zA-Z]\w{0,5}(?::\d+|\(\d+|,? line \d+)|\b(?:at|on) line \d", 1.5),
    (r"(?i)\b(?:please|make sure|should)\b", 1.0),
    (
        r"(?i)\b(?:warn(?:ing)?s?|deprecat\w+|notice|debug|hint|retrying|skipp(?:ed|ing)|ignor(?:ed|ing))\b|\wWarning",
        -3.0,
    ),
    (
        r"(?i)\b\d+ (?:\w+ )?(?:errors?|fail\w+|pass\w+|tests?|examples?|problems?)\b|(?:errors?|fail\w+)[:= ] *\d+\b",
        -2.5,
    ),
    (r"(?i)\b(?:0|no) (?:errors?|fail\w+)|(?:errors?|fail\w+)[:= ]+0\b|\bsuccess(?:ful(?:ly)?)?\b", -4.0),
    (r"^(?:\[\w+\])?\s+(?:at |from |File \"|#\d+ )|:in `[^']*'$|^\s*raise ", FRAME),
    (
        r"^\s*(?:Downloading|Downloaded|Installing|Compiling|Fetching|Collecting|Using|Removing|Uploading|real|user|sys)\b",
        -4.0,
    ),
    (r"^.{400}", -2.0),
)
CONVINCING = 2.0
"""A line whose words score less is only the last thing that was printed."""
POSITION_WEIGHT = 4.0
POSITION_LINES = 15
ABOVE_WRAPPER = 1.5


class Guess(NamedTuple):
    """The index of a line, and whether its words alone make it an error."""

    position: int
    convincing: bool


def fingerprint(line: str) -> int:
    """Return a hash of the line's signature, to compare it with lines of passing logs."""
    return zlib.crc32(signature(line).encode())


def word_score(line: str) -> float:
    """Score how much a line reads like an error."""
    return sum([FEATURES[index][1] for index in _features().matching(line)])


def guess_failure_line(lines: Sequence[str], rules: RuleSet, baseline: Container[int]) -> Guess | None:
    """Pick the likeliest of a step's last lines: one that states a cause, near the end, and not seen when it passes."""
    words: dict[int, float] = {}
    scores: dict[int, float] = {}
    distance = 0
    above_wrapper = False
    skipped = _boilerplate(lines)
    for position in range(len(lines) - 1, -1, -1):
        line = lines[position]
        if position in skipped or not any(map(str.isalpha, line)):
            continue
        rule = rules.match(line)
        if rule and (not rule.names_a_cause or rule.role is Role.EXIT):
            above_wrapper |= rule.role is not Role.IGNORE and distance > 0
            continue
        words[position] = word_score(line)
        nearness = POSITION_WEIGHT * POSITION_LINES / (POSITION_LINES + distance)
        scores[position] = words[position] + nearness + ABOVE_WRAPPER * above_wrapper
        if words[position] > FRAME / 2:
            distance += 1
            above_wrapper = False
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    best = next((position for position in ranked if fingerprint(lines[position]) not in baseline), None)
    if best is None:
        return None
    # A report is several lines long and starts with its point.
    while words.get(best - 1, 0) >= max(CONVINCING, words[best] - 1) and fingerprint(lines[best - 1]) not in baseline:
        best -= 1
    return Guess(best, words[best] >= CONVINCING)


def _boilerplate(lines: Sequence[str]) -> range:
    """Find the usage text that a tool prints after its complaint, or Travis's echo of a long command."""
    for position, line in enumerate(lines):
        if (
            position
            and line.lower().startswith(("usage:", "synopsis:"))
            and word_score(lines[position - 1]) >= CONVINCING
        ):
            return range(position, len(lines))
        if line.startswith('The command "') and not line.endswith("."):
            return range(position, len(lines))
    return range(0)


@cache
def _features() -> PatternSet:
    return PatternSet([pattern for pattern, _ in FEATURES])
