"""Reads PyTorch's `UNSTABLE` and `DISABLED` issues."""

import re

from ingest.records.issues import IssueRecord, WaiverRecord

LABELS = {"UNSTABLE": "unstable", "DISABLED": "skipped"}
"""By the title's first word, the label with which a maintainer vouches for an issue."""
TRUSTED_AUTHORS = ("OWNER", "MEMBER", "COLLABORATOR")
TEST = re.compile(r"(?P<name>[^\s()]\S*) \((?P<suite>[\w.]+)\)")
PLATFORMS = re.compile(r"^[ \t]*Platforms?:(.*)", re.IGNORECASE | re.MULTILINE)
MAX_LINE_LENGTH = 1000


def parse_waivers(issue: IssueRecord) -> list[WaiverRecord]:
    """Return the waivers that an issue gives.

    Anyone can open an issue, so one from an untrusted author counts only once it has the label.
    """
    word, _, subject = " ".join(issue.title.split()).partition(" ")
    if issue.is_pull or word not in LABELS or not subject:
        return []
    if issue.association not in TRUSTED_AUTHORS and LABELS[word] not in map(str.lower, issue.labels):
        return []
    disables = word == "DISABLED"
    if disables and subject.startswith("MULTIPLE"):
        return _listed_tests(issue.body)
    test = TEST.fullmatch(subject)
    if test:
        platforms = PLATFORMS.search(issue.body)
        return [_test_waiver(test, platforms[1] if platforms else "", disables)]
    # `DISABLED` with one bare word is more likely a mistyped test than a whole workflow.
    return [WaiverRecord(disables, job_name=subject)] if " / " in subject or not disables else []


def _listed_tests(body: str) -> list[WaiverRecord]:
    """Return a waiver for each line `test (suite): platforms` in the body's first fenced block."""
    _, _, after_fence = body.partition("```")
    block, _, _ = after_fence.partition("```")
    waivers = {}
    for line in block.splitlines():
        if len(line) > MAX_LINE_LENGTH:
            continue
        name, _, platforms = line.strip().partition("):")
        test = TEST.fullmatch(name.removesuffix(")") + ")")
        if test:
            waivers[test[0]] = _test_waiver(test, platforms, disables=True)
    return list(waivers.values())


def _test_waiver(test: re.Match[str], platforms: str, disables: bool) -> WaiverRecord:
    """Return the waiver for a match of `TEST`, on the platforms that the text lists."""
    names = tuple(sorted(set(re.findall(r"[a-z]\w*", platforms.lower()))))
    return WaiverRecord(disables, test=f"{test['suite'].rpartition('.')[2]}::{test['name']}", platforms=names)
