"""What a run was asked to test, from its title, build parameters or image, without what changes from run to run."""

import hashlib
import re
from collections.abc import Iterable, Mapping

PARAMETERIZED_EVENTS = ("workflow_dispatch", "schedule")
"""A push or a pull request starts a workflow once, so their titles only name the change."""
MAX_LENGTH = 100
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
PULL_REQUEST = re.compile(r"\b(?:pr|pull request)[ #-]*\d+(?:\s*[:-].*|[^(\[]*)", re.IGNORECASE)
NOISE = re.compile(
    "|".join(
        (
            r"https?://\S+",
            r"(?:\bby |@)@?[\w-]+(?:\[bot\])?",
            # Dates and times, also inside a version such as 2.10.0a20251120.
            r"(?<!\d)20\d\d([-/._]?)[01]\d\1[0-3]\d(?:[T_-]?\d{4,6}Z?|T(?=\d))?",
            r"\b\d{1,2}[-/.]\d{1,2}[-/.]20\d\d\b|\b\d{1,2}/\d{1,2}(?:/\d\d)?\b(?!\.)",
            r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d| ?[AP]M)?(?: UTC)?",
            rf"\b(?:\d{{1,2}} {MONTH}|{MONTH} \d{{1,2}}(?:st|nd|rd|th)?)\b",
            r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b",
            # Ids and serial numbers.
            r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
            r"(?:\bgit|\bg|(?<![\w.]))(?=[a-f]*\d)[0-9a-f]{7,64}\b",
            r"(?:#|\b(?:run|build|attempt|number|week|dev)[ #:._-]*)\d+\b(?!\.\d)",
            r"(?<![\w.])\d{4,}(?![\w.])|\d{8,}",
        )
    ),
    re.IGNORECASE,
)
WORD = re.compile(r"\w(?:[\w.+=/-]*\w)?|\*")
ENVIRONMENT_PARAMETER = re.compile(
    r"version|rocm|cuda|python|torch|(?<![a-z])(?:arch|os)(?![a-z])|gpu|gfx|distro|platform|compiler|config|suite"
    r"|backend|build_?type|test_?type",
    re.IGNORECASE,
)
CHANGE_PARAMETER = re.compile(r"^ghprb|branch|commit|sha(?![a-z])|hash|ref(?![a-z])|url|repo", re.IGNORECASE)


def title_parameters(title: str, *, workflow: str, subject: str, branch: str, number: int | None) -> str:
    """Return the words of a run's title, without the workflow's name, the commit's subject, dates and the like.

    If the run's `number` is not known, any whole number may be it.
    """
    if subject.startswith(title.rstrip(".…")):
        return ""
    for known in filter(None, (subject, workflow, branch)):
        title = re.sub(rf"(?<![\w./-]){re.escape(known)}(?![\w/-]|\.\d)", " ", title, flags=re.IGNORECASE)
    words = _stable_words(PULL_REQUEST.sub(" ", title))
    return _shortened(word for word in words if not (word == str(number) if number else word.isdecimal()))


def build_parameters(parameters: Mapping[str, str]) -> str:
    """Return those of a Jenkins build's parameters whose names say that they choose a version, hardware or suite."""
    return _shortened(
        f"{name}={','.join(_stable_words(value))}"
        for name, value in sorted(parameters.items())
        if value and ENVIRONMENT_PARAMETER.search(name) and not CHANGE_PARAMETER.search(name)
    )


def image_parameters(image: str) -> str:
    """Return a container image's name and tag, without its registry, its digest, dates and SHAs."""
    return _shortened(_stable_words(image.partition("@")[0].rpartition("/")[2].replace(":", " ")))


def _stable_words(text: str) -> list[str]:
    return WORD.findall(NOISE.sub("", text[:1000]))


def _shortened(words: Iterable[str]) -> str:
    """Join the words. If they are too long for a lane's name, a hash stands for the end."""
    text = " ".join(words)
    if len(text) <= MAX_LENGTH:
        return text
    return f"{text[: MAX_LENGTH - 8]}…{hashlib.sha256(text.encode()).hexdigest()[:7]}"
