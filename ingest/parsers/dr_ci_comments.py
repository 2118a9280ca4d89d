"""Reads how Dr. CI, PyTorch's bot, classified a pull request's failed jobs in its comment."""

import re

from ingest.records.comments import CommentRecord

DR_CI_ACCOUNT = "pytorch-bot[bot]"
MARKER = "<!-- drci-comment-start -->"
DR_CI_SECTION = re.compile(r"<details[^>]*><summary><b>(?P<heading>[^<]*)</b>")
JOB_LINE = re.compile(r"\* \[.*?\]\([^\s()#]*#(?P<job>\d{1,18})\) \(\[gh\]")
"""A job that is still running has an hourglass before its name, and does not match."""
VERDICT_OF_HEADING = {
    "NEW FAILURE": "new",
    "NEW FAILURES": "new",
    "UNCLASSIFIED FAILURE": "unknown",
    "UNCLASSIFIED FAILURES": "unknown",
    "CANCELLED JOB": "unknown",
    "CANCELLED JOBS": "unknown",
    "BROKEN TRUNK": "broken_trunk",
    "FLAKY": "flaky",
    "NEW FAILURES SUPPRESSED BY AI (non-blocking)": "flaky",
    "UNSTABLE": "unstable",
}


def parse_dr_ci_comment(comment: CommentRecord) -> dict[int, str]:
    """Return Dr. CI's verdicts by job id, in our words. Any other comment, or a copy by another account, has none."""
    if comment.author.lower() != DR_CI_ACCOUNT or MARKER not in comment.body:
        return {}
    verdicts: dict[int, str] = {}
    verdict = None
    for line in comment.body.split("\n"):
        section = DR_CI_SECTION.match(line)
        job = JOB_LINE.match(line)
        if section:
            verdict = VERDICT_OF_HEADING.get(section["heading"])
        elif job and verdict:
            verdicts.setdefault(int(job["job"]), verdict)
    return verdicts
