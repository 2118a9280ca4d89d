"""Reads one line of a usage log, in any of the monitor's four formats."""

import json
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

UsageRecord = dict[str, Any]

MAX_GPUS = 256
# Far above any percentage, even one summed over GPUs.
MAX_MEASUREMENT = 1e6
MAX_EPOCH_SECONDS = 1e11


GpuSample = tuple[str | None, float | None, float | None, float | None]
"""Its uuid, mean and peak activity, and how full its memory is. A named tuple is slow to make."""


class Sample(NamedTuple):
    """The measurements in one record, in percent, and the commands that were running."""

    cpu: float | None
    memory: float | None
    gpus: list[GpuSample]
    commands: list[str]

    @property
    def measured(self) -> bool:
        """Whether the record has any measurement at all."""
        if self.cpu is not None or self.memory is not None:
            return True
        return any(value is not None for _uuid, *values in self.gpus for value in values)


def parse_record(line: bytes) -> UsageRecord | None:
    """Return a line's JSON, or None unless the monitor wrote it.

    The monitor's stderr shares the file, and may run into a record.
    """
    start = line.find(b"{")
    if start < 0:
        return None
    try:
        record: UsageRecord = orjson.loads(line[start:])
    except orjson.JSONDecodeError:
        try:
            # Slower, but takes NaN and ignores what follows the record.
            record = json.JSONDecoder(strict=False).raw_decode(line[start:].decode(errors="replace"))[0]
        except (ValueError, RecursionError):
            return None
    if record.get("level") in ("metadata", "record") or record.keys() == {"time", "error"}:
        return record
    # With no level to go by, the shape decides.
    data = record.get("data")
    return record if "total_cpu_percent" in record or (isinstance(data, dict) and "gpu_usage" in data) else None


def record_time(record: UsageRecord) -> float | None:
    """Return a record's time in epoch seconds, whether it has seconds, milliseconds or ISO 8601, or None."""
    value = record.get("timestamp", record.get("time"))
    if isinstance(value, str) and ":" in value:
        try:
            # One version wrote both an offset and Z.
            parsed = datetime.fromisoformat(value.strip().removesuffix("Z"))
        except ValueError:
            return None
        value = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    seconds = _number(value, MAX_EPOCH_SECONDS * 1000)
    return seconds / 1000 if seconds and seconds > MAX_EPOCH_SECONDS else seconds


def parse_sample(record: UsageRecord) -> Sample:
    """Return the measurements in a record of any format."""
    data = record.get("data")
    if isinstance(data, dict):
        return _windowed(data, data.get("gpu_usage"), record.get("cmd_names"))
    if "cpu" in record or "gpu_list" in record:
        return _windowed(record, record.get("gpu_list"), record.get("cmds"))
    return _instant(record)


def _windowed(data: UsageRecord, gpus: object, commands: object) -> Sample:
    """Parse a record of the two newer formats, which have an average and a maximum over a few seconds."""
    return Sample(
        cpu=_stat(data.get("cpu"), "avg"),
        memory=_stat(data.get("memory"), "avg"),
        gpus=[_windowed_gpu(gpu) for gpu in _items(gpus, dict)[:MAX_GPUS]],
        commands=_items(commands, str),
    )


def _windowed_gpu(gpu: UsageRecord) -> GpuSample:
    """Parse one GPU's entry quickly if it is well-formed, and otherwise with `_checked_gpu`."""
    # A long log has 60,000 of these, nearly all of them well-formed.
    try:
        busy = gpu["util_percent"]
        memory = gpu.get("allocated_mem_percent")
        mean = busy["avg"]
        peak = busy["max"]
        vram = None if memory is None else memory["max"]
        valid_memory = memory is None or (type(vram) is float and 0 <= vram <= 100)
        if type(mean) is float and 0 <= mean <= peak <= 100 and valid_memory:
            return parse_name(gpu.get("uuid")), mean, float(peak), vram
    except (KeyError, TypeError):
        pass
    return _checked_gpu(gpu)


def _checked_gpu(gpu: UsageRecord) -> GpuSample:
    """Parse one GPU's entry, checking each value separately."""
    util = _stat(gpu.get("util_percent"), "avg")
    peak = _stat(gpu.get("util_percent"), "max")
    # mem_util_percent is how busy the memory is, not how full.
    vram = _stat(gpu.get("allocated_mem_percent"), "max")
    if vram is None:
        vram = _stat(gpu.get("allocated_mem_percent"), "avg")
    return parse_name(gpu.get("uuid")), util, util if peak is None else peak, vram


def _instant(record: UsageRecord) -> Sample:
    """Parse a record of the two older formats, which have one reading at each time.

    The oldest has one value for all GPUs, and its memory value has no fixed unit.
    """
    gpus: list[GpuSample] = []
    for gpu in _items(record.get("gpu_usage"), dict)[:MAX_GPUS] or [record]:
        util = _number(gpu.get("total_gpu_utilization", gpu.get("total_gpu_utilizaiton")))
        if util is not None or gpu is not record:
            gpus.append((parse_name(gpu.get("gpu_uuid")), util, util, None))
    processes = _items(record.get("per_process_cpu_info") or record.get("processes"), dict)
    commands = _items([process.get("cmd") for process in processes], str)
    return Sample(_number(record.get("total_cpu_percent")), _number(record.get("total_memory_percent")), gpus, commands)


def _items(value: object, kind: type) -> list[Any]:
    """Return the items of a list that have the given type. Anything but a list has none."""
    return [item for item in value if isinstance(item, kind)] if isinstance(value, list) else []


def parse_name(value: object) -> str | None:
    """Return a node's name or a GPU's UUID, cut to 100 characters, or None if the value is not one."""
    return value[:100] if isinstance(value, str) and value.isprintable() and value not in ("", "N/A") else None


def _stat(stats: object, key: str) -> float | None:
    """Return the `avg` or `max` of a measurement, which may also be a bare number."""
    return _number(stats.get(key) if isinstance(stats, dict) else stats)


def _number(value: object, highest: float = MAX_MEASUREMENT) -> float | None:
    """Return the value as a float, or None unless it is a number between 0 and `highest`."""
    if type(value) is float:
        return value if 0 <= value <= highest else None
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if 0 <= number <= highest else None
