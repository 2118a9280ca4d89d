"""Parses the arguments of commands, and fills in another bot's commands."""

import re
import shlex
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn

MAX_TARGETS = 10
MAX_REASON_LENGTH = 1000
SHA = re.compile(r"[0-9a-f]{7,64}")
BRANCH = re.compile(r"(?![-/.])(?!.*(?:\.\.|//|@\{))[^\s~^:?*\[\\\x00-\x1f\x7f]{1,200}(?<![/.])")
SMART_PUNCTUATION = str.maketrans({"\u2014": "--", "\u2013": "--", "\u201c": '"', "\u201d": '"'})
"""What a phone's keyboard makes of two hyphens, and of quotes."""


@dataclass(frozen=True)
class Arguments:
    """What follows a command's name."""

    sha: str = ""
    onto: Sequence[str] = ()
    reason: str = ""
    incident: int | None = None

    def __str__(self) -> str:
        """Return the text that `parse_arguments` reads back."""
        words = [self.sha] if self.sha else []
        words += ["--onto", *self.onto] if self.onto else []
        words += [f"--incident={self.incident}"] if self.incident else []
        words += [f"--message={self.reason}"] if self.reason else []
        return shlex.join(words)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def parse_arguments(text: str, accepted: Iterable[str]) -> Arguments:
    """Parse a command's arguments. `accepted` names fields of `Arguments`; any other raises ValueError."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    for name in accepted:
        match name:
            case "sha":
                parser.add_argument("sha", nargs="?", default="")
            case "onto":
                parser.add_argument("--onto", nargs="+", action="extend", required=True)
            case "reason":
                parser.add_argument("-m", "--message", dest="reason", default="")
            case "incident":
                parser.add_argument("--incident", type=int)
    given = vars(parser.parse_args(shlex.split(text.translate(SMART_PUNCTUATION))))
    sha = given.get("sha", "").strip("`")
    if sha and not SHA.fullmatch(sha.lower()):
        raise ValueError(f"{sha} is not a commit's SHA")
    onto = _branches(given["onto"]) if "onto" in given else ()
    return Arguments(sha.lower(), onto, given.get("reason", ""), given.get("incident"))


def _branches(words: Sequence[str]) -> list[str]:
    """Return the distinct branch names, which may be separated by commas or written as code."""
    names = list(dict.fromkeys(" ".join(words).replace(",", " ").replace("`", " ").split()))
    if not 0 < len(names) <= MAX_TARGETS:
        raise ValueError(f"--onto takes 1 to {MAX_TARGETS} branches")
    for name in names:
        if not BRANCH.fullmatch(name):
            raise ValueError(f"{name} is not a branch's name")
    return names


def other_bot_command(lines: Iterable[str], word: str, *, branch: str = "", reason: str = "") -> str:
    """Return another bot's command from lines such as `merge: @pytorchbot merge`, or "" if it has none."""
    templates = {name.strip(): template.strip() for name, _, template in (line.partition(":") for line in lines)}
    values = {"branch": branch or "BRANCH", "reason": " ".join(reason.replace('"', "'").split()) or "REASON"}
    return re.sub(r"\{(branch|reason)\}", lambda match: values[match[1]], templates.get(word, ""))
