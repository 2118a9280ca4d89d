"""Reads a commit's first-parent history, as `git log` or `git rev-list` prints it."""

import re
from datetime import UTC, datetime

from ingest.records.ci import CommitRecord

LOG_FORMAT = "%H%x09%ct%x09%an%x09%s"
MAX_COMMITS = 500
MAX_LINE_LENGTH = 300
LINE = re.compile(
    r"(?P<sha>[0-9a-f]{64}|[0-9a-f]{40})(?:\t(?P<seconds>[0-9]{0,18})\t(?P<author>[^\t]*)\t?(?P<title>.*))?"
)


def parse_ancestry(text: str, latest: datetime) -> list[CommitRecord]:
    """Return the commits, newest first, each with the next as its parent. Raises ValueError.

    A line is in `LOG_FORMAT`, or a SHA alone. A commit with no time, or one after `latest`, takes its child's.
    """
    lines = [line.strip()[:MAX_LINE_LENGTH] for line in text.split("\n") if line.strip()][: MAX_COMMITS + 1]
    matches = []
    for line in lines:
        match = LINE.fullmatch(line)
        if not match:
            raise ValueError(f"{line[:80]!r} is not a line of `git log --first-parent --format={LOG_FORMAT}`")
        matches.append(match)
    shas = [match["sha"] for match in matches]
    if len(set(shas)) < len(shas):
        raise ValueError("a commit is listed twice")
    commits = []
    at = latest
    for match, parent in zip(matches, [*shas[1:], None], strict=False):
        if match["seconds"] and int(match["seconds"]) <= latest.timestamp():
            at = datetime.fromtimestamp(int(match["seconds"]), UTC)
        commits.append(CommitRecord(match["sha"], match["title"] or "", match["author"] or "", at, parent))
    return commits
