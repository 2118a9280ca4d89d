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
    cpu: float | None
    memory: float | None
    gpus: list[GpuSample]
    commands: list[str]

    @property
    def measured(self) -> bool:
        if self.cpu is not None or self.memory is not None:
            return True
        return any(value is not None for gpu in self.gpus for value in gpu[1:])


def parse_record(line: bytes) -> UsageRecord | None:
    """None unless the monitor wrote the line. Its stderr shares the file, and may run into a record."""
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
    value = record.get("timestamp", record.get("time"))
    if isinstance(value, str) and ":" in value:
        try:
            # One version wrote both an offset and Z.
            moment = datetime.fromisoformat(value.strip().removesuffix("Z"))
        except ValueError:
            return None
        value = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    seconds = _number(value, MAX_EPOCH_SECONDS * 1000)
    return seconds / 1000 if seconds and seconds > MAX_EPOCH_SECONDS else seconds


def parse_sample(record: UsageRecord) -> Sample:
    data = record.get("data")
    if isinstance(data, dict):
        return _windowed(data, data.get("gpu_usage"), record.get("cmd_names"))
    if "cpu" in record or "gpu_list" in record:
        return _windowed(record, record.get("gpu_list"), record.get("cmds"))
    return _instant(record)


def _windowed(data: UsageRecord, gpus: object, commands: object) -> Sample:
    """Generations C and D: an average and a maximum over a few seconds."""
    return Sample(
        cpu=_stat(data.get("cpu"), "avg"),
        memory=_stat(data.get("memory"), "avg"),
        gpus=[_windowed_gpu(gpu) for gpu in _items(gpus, dict)[:MAX_GPUS]],
        commands=_items(commands, str),
    )


def _windowed_gpu(gpu: UsageRecord) -> GpuSample:
    # A long log has 60,000 of these, nearly all of them sound.
    try:
        busy = gpu["util_percent"]
        memory = gpu.get("allocated_mem_percent")
        mean = busy["avg"]
        most = busy["max"]
        full = None if memory is None else memory["max"]
        sound_memory = memory is None or (type(full) is float and 0 <= full <= 100)
        if type(mean) is float and 0 <= mean <= most <= 100 and sound_memory:
            return parse_name(gpu.get("uuid")), mean, float(most), full
    except (KeyError, TypeError):
        pass
    return _checked_gpu(gpu)


def _checked_gpu(gpu: UsageRecord) -> GpuSample:
    util = _stat(gpu.get("util_percent"), "avg")
    peak = _stat(gpu.get("util_percent"), "max")
    # mem_util_percent is how busy the memory is, not how full.
    vram = _stat(gpu.get("allocated_mem_percent"), "max")
    if vram is None:
        vram = _stat(gpu.get("allocated_mem_percent"), "avg")
    return parse_name(gpu.get("uuid")), util, util if peak is None else peak, vram


def _instant(record: UsageRecord) -> Sample:
    """Generations A and B. A has one figure for all GPUs, and its memory figure has no fixed unit."""
    gpus: list[GpuSample] = []
    for gpu in _items(record.get("gpu_usage"), dict)[:MAX_GPUS] or [record]:
        util = _number(gpu.get("total_gpu_utilization", gpu.get("total_gpu_utilizaiton")))
        if util is not None or gpu is not record:
            gpus.append((parse_name(gpu.get("gpu_uuid")), util, util, None))
    processes = _items(record.get("per_process_cpu_info") or record.get("processes"), dict)
    commands = _items([process.get("cmd") for process in processes], str)
    return Sample(_number(record.get("total_cpu_percent")), _number(record.get("total_memory_percent")), gpus, commands)


def _items(value: object, kind: type) -> list[Any]:
    return [item for item in value if isinstance(item, kind)] if isinstance(value, list) else []


def parse_name(value: object) -> str | None:
    return value[:100] if isinstance(value, str) and value.isprintable() and value not in ("", "N/A") else None


def _stat(stats: object, key: str) -> float | None:
    return _number(stats.get(key) if isinstance(stats, dict) else stats)


def _number(value: object, highest: float = MAX_MEASUREMENT) -> float | None:
    if type(value) is float:
        return value if 0 <= value <= highest else None
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if 0 <= number <= highest else None
