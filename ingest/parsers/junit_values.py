"""Reads the attribute values of a JUnit case that runners do not agree on."""

import json
import math
import re

from ingest.parsers.text import storable

GROUPING = re.compile(r"[\s'\u2019_]|s$")
MAX_TRIES = 1_000_000
MAX_REASON_LENGTH = 500
# What gtest, Catch2, Go and pytest write around a skip's reason.
SKIP_FRAME = re.compile(r"(?i:skipped)|(at )?\S+:\d+|=== [A-Z]+ .*|--- SKIP: .*")
GO_LOCATION = re.compile(r"^\S+\.go:\d+: ")
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{7,16}(?=>)")
PYTEST_MODULE_SKIP = re.compile(r"""\(.*?, \d+, (["'])Skipped: (?P<reason>.*)\1\)""")


def parse_seconds(text: str) -> float:
    """Read a time as any locale writes it, or return NaN. The last separator is the decimal one, unless it repeats."""
    text = GROUPING.sub("", text)
    last = "," if text.rfind(",") > text.rfind(".") else "."
    text = text.replace("." if last == "," else ",", "")
    try:
        return float(text.replace(last, "." if text.count(last) == 1 else ""))
    except ValueError:
        return math.nan


def parse_counted_tries(message: str) -> tuple[int, int, str] | None:
    """Read the failed tries, passed tries and traceback that older PyTorch wrote as JSON in a skip message."""
    try:
        counts = json.loads(message)
        red = int(counts["num_red"])
        green = int(counts["num_green"])
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None
    if not (0 <= red <= MAX_TRIES and 0 <= green <= MAX_TRIES and red + green):
        return None
    return red, green, storable(str(counts.get("traceback_str") or ""))


def parse_skip_reason(text: str) -> str:
    """Reduce a skip's message to the reason, on one line, without the place that the runner adds."""
    lines = (line.strip() for line in text[: 4 * MAX_REASON_LENGTH].splitlines())
    reason = " ".join(GO_LOCATION.sub("", line) for line in lines if line and not SKIP_FRAME.fullmatch(line))
    module_skip = PYTEST_MODULE_SKIP.fullmatch(reason)
    if module_skip:
        reason = module_skip["reason"]
    # A memory address would make one reason a new one in every run.
    return ADDRESS.sub("", reason)[:MAX_REASON_LENGTH]


def cut_text(text: str, max_bytes: int) -> str:
    """Cut the text to a size in UTF-8, between two characters."""
    return text if len(text) * 4 <= max_bytes else text[:max_bytes].encode()[:max_bytes].decode(errors="ignore")
