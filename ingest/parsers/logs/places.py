"""A block of a log, and a line in it with enough of its surroundings to quote after the block has been dropped."""

import weakref
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ingest.limits import KB

REACH_BYTES = 8 * KB


class Line(NamedTuple):
    """One line of a block."""

    start: int
    """Its offset in the block's text."""
    text: str


class Block:
    """Clean lines `text[start:end]`, the first being line `number`, between margins of the lines next to them."""

    MARGIN_BYTES = 128 * KB

    def __init__(
        self,
        text: bytes,
        start: int,
        end: int,
        number: int,
        offset: int = 0,
        sources: Mapping[int, int] | None = None,
        known_numbers: Sequence[tuple[int, int]] = (),
    ) -> None:
        self.text = text
        self.start = start
        self.end = end
        self.offset = offset
        """Where `text` starts in the clean text of the whole log."""
        self.sources = sources or {}
        """For each line that `ctest -V` printed, by its offset, the number of the test."""
        self._known_numbers = known_numbers
        """Some lines' offsets with their numbers, in order. They spare counting through long stretches."""
        self._counted_to = start
        self._number = number
        self._places: list[weakref.ref[Place]] = []

    def place(self, start: int, reach: int = REACH_BYTES) -> "Place":
        """Return the line that starts at this offset, to keep."""
        place = Place(self.text, start, self.number_at(start), reach, self.sources.get(start))
        self._places.append(weakref.ref(place))
        return place

    def line_start(self, offset: int) -> int:
        """Return the offset of the line that holds this offset."""
        return self.text.rfind(b"\n", 0, offset) + 1

    def line_end(self, start: int) -> int:
        """Return the offset of the next line."""
        return self.text.find(b"\n", start) + 1 or len(self.text)

    def line(self, start: int) -> str:
        """Return the line that starts at this offset."""
        return self.text[start : self.text.find(b"\n", start)].decode(errors="replace")

    def lines(self, start: int, end: int, source: int | None = None) -> Iterator[Line]:
        """Yield the lines that start in `text[start:end]`. With a `source`, only those that this ctest test printed."""
        if source is not None:
            starts = self._starts_by_source.get(source, [])
            for index in range(bisect_left(starts, start), bisect_left(starts, min(end, len(self.text)))):
                yield Line(starts[index], self.line(starts[index]))
            return
        if start > 0 and self.text[start - 1 : start] != b"\n":
            start = self.line_end(start)
        start = max(0, start)
        while start < min(end, len(self.text)):
            following = self.line_end(start)
            yield Line(start, self.text[start : following - 1].decode(errors="replace"))
            start = following

    @cached_property
    def _starts_by_source(self) -> dict[int, list[int]]:
        starts: dict[int, list[int]] = {}
        for start in sorted(self.sources):
            starts.setdefault(self.sources[start], []).append(start)
        return starts

    def lines_below(self, start: int) -> Iterator[Line]:
        """Yield the lines that the same process printed after this one, as far as `REACH_BYTES`."""
        following = self.line_end(start)
        return self.lines(following, following + REACH_BYTES, self.sources.get(start))

    def number_at(self, offset: int) -> int:
        """Return the number of the line at this offset."""
        known = bisect_left(self._known_numbers, (offset, 0)) - 1
        if known >= 0 and self._known_numbers[known][0] > self._counted_to:
            self._counted_to, self._number = self._known_numbers[known]
        if offset >= self._counted_to:
            self._number += self.text.count(b"\n", self._counted_to, offset)
        else:
            self._number -= self.text.count(b"\n", offset, self._counted_to)
        self._counted_to = offset
        return self._number

    def retire(self) -> None:
        """Let go of the text. Places still in use keep a copy of what is within their reach."""
        for reference in self._places:
            place = reference()
            if place:
                place.detach()


class Place:
    """One line of a log, with the text that lies within `reach` bytes of it."""

    __slots__ = ("__weakref__", "_reach", "_start", "_text", "number", "source")

    def __init__(self, text: bytes, start: int, number: int, reach: int, source: int | None = None) -> None:
        self._text = text
        self._start = start
        self._reach = reach
        self.number = number
        self.source = source
        """The number of the test that printed it, under `ctest -V`."""

    @property
    def text(self) -> str:
        """The line itself."""
        return self._text[self._start : self._end()].decode(errors="replace")

    def before(self, count: int) -> list[str]:
        """Return up to `count` whole lines above this one, in order."""
        if count <= 0:
            return []
        return _decoded(self._text[self._first() : self._start].rsplit(b"\n", count + 1)[-count - 1 : -1])

    def after(self, count: int) -> list[str]:
        """Return up to `count` whole lines below this one."""
        start = self._end() + 1
        return _decoded(self._text[start : start + self._reach].split(b"\n", max(0, count))[:-1])

    def moved(self, lines_down: int) -> "Place":
        """Return the place of a line that `before` or `after` gave. Use it at once, as it is never detached."""
        start = self._start
        for _ in range(-lines_down):
            start = self._text.rfind(b"\n", 0, start - 1) + 1
        for _ in range(lines_down):
            start = self._text.find(b"\n", start) + 1
        return Place(self._text, start, self.number + lines_down, REACH_BYTES, self.source)

    def detach(self) -> None:
        """Keep only the text that is within reach."""
        first = self._first()
        self._text = self._text[first : self._end() + 1 + self._reach]
        self._start -= first

    def _first(self) -> int:
        """Return the start of the first whole line within reach."""
        return self._text.find(b"\n", self._start - self._reach - 1) + 1 if self._start > self._reach else 0

    def _end(self) -> int:
        return self._text.find(b"\n", self._start)


def _decoded(lines: list[bytes]) -> list[str]:
    return b"\n".join(lines).decode(errors="replace").split("\n") if lines else []
