"""Streams a utilization monitor's log into a `Usage`."""

import re
from collections.abc import Iterable, Iterator

from ingest.errors import LimitError
from ingest.limits import DEFAULT_LIMITS, MB
from ingest.parsers.text import storable
from ingest.parsers.usage_records import (
    MAX_GPUS,
    GpuSample,
    UsageRecord,
    parse_name,
    parse_record,
    parse_sample,
    record_time,
)
from ingest.parsers.usage_segments import SegmentFinder
from ingest.records.usage import GpuUsage, Usage, UsageState

MAX_LINE_BYTES = 8 * MB
MAX_ID_DIGITS = 18
MAX_ERROR_LENGTH = 300
RECORD_START = re.compile(rb'\s*\{\s*"(level|time|timestamp)"\s*:\s*("record"|"?\d)')
VALUES_PER_GPU = 3


def has_usage_records(head: bytes) -> bool:
    """Return whether the start of a file has a line that a monitor wrote."""
    if b'"level"' not in head and b'"time' not in head:
        return False
    return any(parse_record(line) for line in head.splitlines() if line.lstrip().startswith(b"{"))


class UsageReader:
    """Reads a usage log into a `Usage`.

    Lines that cannot be read are counted and skipped. What was read outlasts an error in the stream.
    """

    def __init__(self) -> None:
        self.records = 0
        self.damaged_records = 0
        self._skipped = 0
        self._error_records = 0
        self._na_records = 0
        self._clock_steps = 0
        self._first_error = ""
        self._node: str | None = None
        self._job_id: int | None = None
        self._clock_shift = 0.0
        self._times: list[float] = []
        self._cpu: list[float | None] = []
        self._memory: list[float | None] = []
        # For each GPU, the three values of each sample in turn.
        # A tuple for each would keep the garbage collector busy.
        self._gpus: dict[str | int, list[float | None]] = {}
        self._segments = SegmentFinder()

    def read(
        self, chunks: Iterable[bytes], name: str = "the usage log", most: int = DEFAULT_LIMITS.usage_readings
    ) -> None:
        """Read a stream of the log, raising LimitError above `most` lines or `most` readings.

        At each time there is one reading for the machine, and one for each GPU.
        """
        count = 0
        for lines in _lines(chunks):
            for line in lines:
                self._read_line(line)
            count += len(lines)
            readings = len(self._times) * (1 + len(self._gpus))
            for what, seen in (("readings", readings), ("lines", count)):
                if seen > most:
                    raise LimitError(f"{name} has more {what} than the limit of {most:,}")

    def _read_line(self, line: bytes) -> None:
        record = parse_record(line)
        if record:
            self.records += 1
            if b'"N/A"' in line:
                self._na_records += 1
            self._add(record)
        elif line.strip():
            self._skipped += 1
            # Noise from stderr and a cut-off last line are normal; a lost record is not.
            if line.endswith((b"\n", b"\r")) and RECORD_START.match(line):
                self.damaged_records += 1

    def usage(self) -> Usage:
        """Return what has been read so far."""
        gpus = [self._gpu_usage(key, samples) for key, samples in self._gpus.items()]
        if not any(value is not None for gpu in gpus for series in (gpu.util_peak, gpu.vram) for value in series):
            gpus = []
        if gpus:
            state = UsageState.OK
        elif self._times:
            state = UsageState.NO_GPU_DATA
        else:
            state = UsageState.MONITOR_FAILED
        return Usage(
            state=state,
            times=self._times,
            cpu=self._cpu,
            memory=self._memory,
            gpus=gpus,
            segments=self._segments.segments(),
            skipped_lines=self._skipped,
            job_id=self._job_id,
            node=self._node,
            error_records=self._error_records,
            na_records=self._na_records,
            clock_steps=self._clock_steps,
            first_error=self._first_error,
        )

    def _add(self, record: UsageRecord) -> None:
        """Store the header's fields or the sample in one record."""
        error = record.get("error")
        if isinstance(error, str) and not self._first_error:
            self._first_error = storable(error[:MAX_ERROR_LENGTH])
        if record.get("level") == "metadata":
            self._node = parse_name(record.get("node_name")) or self._node
            job_id = str(record.get("job_id"))
            if job_id.isdecimal() and len(job_id) <= MAX_ID_DIGITS:
                self._job_id = int(job_id)
            return
        sample = parse_sample(record)
        if not sample.measured:
            if error:
                self._error_records += 1
            return
        time = record_time(record)
        if time is None:
            self._skipped += 1
            self.damaged_records += 1
            return
        time = self._in_order(time + self._clock_shift)
        self._add_gpus(sample.gpus)
        self._times.append(time)
        self._cpu.append(sample.cpu)
        self._memory.append(sample.memory)
        self._segments.add(time, sample.commands)

    def _in_order(self, time: float) -> float:
        """Return the time to store for a record, correcting for a clock step so that times never decrease."""
        times = self._times
        if not times or time >= times[-1]:
            return time
        self._clock_steps += 1
        if len(times) > 1 and time > times[-2]:
            # Only the last record was ahead, and it must not drag the rest along.
            earlier = (times[-2] + time) / 2
            self._segments.move(times[-1], earlier)
            times[-1] = earlier
            return time
        # The clock stepped back. Shifting all that follows keeps the samples' order and spacing.
        self._clock_shift += times[-1] - time
        return times[-1]

    def _add_gpus(self, gpus: list[GpuSample]) -> None:
        """Append one record's values to each GPU's series, padding with None where the GPU was absent."""
        # Partitions of one card share its uuid, and then only their position distinguishes them.
        distinct = len({uuid for uuid, _, _, _ in gpus}) == len(gpus)
        filled = VALUES_PER_GPU * len(self._times)
        for position, (uuid, util, peak, vram) in enumerate(gpus):
            key = uuid if uuid and distinct else position
            values = self._gpus.get(key)
            if values is None:
                if len(self._gpus) >= MAX_GPUS:
                    continue
                values = []
                self._gpus[key] = values
            if len(values) < filled:
                values += [None] * (filled - len(values))
            values += util, peak, vram

    def _gpu_usage(self, key: str | int, values: list[float | None]) -> GpuUsage:
        """Split one GPU's interleaved values into its three series."""
        values += [None] * (VALUES_PER_GPU * len(self._times) - len(values))
        util, peak, vram = (values[at::VALUES_PER_GPU] for at in range(VALUES_PER_GPU))
        return GpuUsage(key if isinstance(key, str) else None, util, peak, vram)


def _lines(chunks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Yield the complete lines of each chunk.

    A line above the limit loses its middle, and so is skipped as malformed.
    """
    partial = b""
    for chunk in chunks:
        lines = (partial + chunk).splitlines(keepends=True)
        partial = lines.pop() if lines and not lines[-1].endswith((b"\n", b"\r")) else b""
        if len(partial) > MAX_LINE_BYTES:
            partial = b"{?"
        yield lines
    yield [partial]
