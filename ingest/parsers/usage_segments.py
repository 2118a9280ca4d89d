"""Finds when each test file ran, from the command lines that a usage log lists."""

import re
from collections.abc import Iterable
from functools import lru_cache

from ingest.parsers.text import storable
from ingest.records.usage import Segment

MAX_GAP_SECONDS = 60
MAX_COMMAND_LENGTH = 2000
TEST_FILE = re.compile(r"(?:^|/)(?!run_test\.py)(?:test[^/]*|[^/]*_tests?)\.py$")
PART = re.compile(r"--shard-id[= ](\d+)")
PARTS = re.compile(r"--num-shards[= ](\d+)")


class SegmentFinder:
    """Builds the periods in which each test file ran. A gap of over a minute starts a new one."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[float, float]] = {}
        self._closed: list[Segment] = []

    def add(self, time: float, commands: Iterable[str]) -> None:
        """Record the commands that were running at a time."""
        for command in commands:
            name = _segment_name(command[:MAX_COMMAND_LENGTH])
            if name:
                start, end = self._open.get(name, (time, time))
                if time - end > MAX_GAP_SECONDS:
                    self._closed.append(Segment(name, start, end))
                    start = time
                self._open[name] = start, time

    def move(self, wrong: float, time: float) -> None:
        """Correct the time that was added last, from `wrong` to `time`."""
        for name, (start, end) in self._open.items():
            if end == wrong:
                if start == wrong:
                    start = self._reopen(name, time)
                self._open[name] = start, time

    def _reopen(self, name: str, time: float) -> float:
        """Reopen the file's last segment if only the wrong time had closed it. Return its start, or else `time`."""
        earlier = next((segment for segment in reversed(self._closed) if segment.name == name), None)
        if earlier is None or time - earlier.end > MAX_GAP_SECONDS:
            return time
        self._closed.remove(earlier)
        return earlier.start

    def segments(self) -> list[Segment]:
        """Return all segments, ordered by their start."""
        segments = [*self._closed, *(Segment(name, start, end) for name, (start, end) in self._open.items())]
        return sorted(segments, key=lambda segment: (segment.start, segment.name))


@lru_cache(maxsize=1024)
def _segment_name(command: str) -> str | None:
    """Return the test file that a command runs, like `test_nn.py` or for a part `test_nn.py 1/4`, or None.

    Other arguments are left out, since they change when a test is retried.
    """
    paths = (argument.partition("::")[0] for argument in command.replace("\\", "/").split())
    script = next((path for path in paths if path.endswith(".py")), "")
    if not TEST_FILE.search(script):
        return None
    # The same name as in test ids, wherever the checkout is.
    name = storable(script.rpartition("/test/")[2] if script.startswith("/") else script)
    name = name.removeprefix("./").removeprefix("test/")
    part = PART.search(command)
    parts = PARTS.search(command)
    return f"{name} {part[1]}/{parts[1]}" if part and parts and parts[1] != "1" else name
