"""The output of PyTorch's utilization monitor, in its current and its per-process format."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import orjson

GPU_MEMORY_MIB = 65536.0


class Sample(NamedTuple):
    """One reading of the monitor, in percentages.

    No `gpus` means that no GPU library started; an `error` replaces every value.
    """

    cpu: float = 10.0
    gpus: Sequence[float] = ()
    memory: float = 8.0
    gpu_memory: float | Sequence[float] = 12.5
    """One percentage for all GPUs, or one for each."""
    command: str = "python test/run_test.py"
    error: str | None = None

    def vram(self, gpu: int) -> float:
        """Return the percentage of memory in use on the GPU with this index."""
        return self.gpu_memory[gpu] if isinstance(self.gpu_memory, Sequence) else self.gpu_memory


def usage_log(
    start: datetime,
    samples: Sequence[Sample],
    *,
    interval: float = 5,
    job_id: int | None = None,
    run_id: int | None = None,
    job_name: str = "",
    workflow: str = "",
    gpu_uuids: Sequence[str] = (),
) -> bytes:
    """Return a usage log in the current format: a header, then a JSON line for each sample."""
    gpu_count = max([len(gpu_uuids), *(len(sample.gpus) for sample in samples)])
    uuids = gpu_uuids or [f"example-uuid-{index}" for index in range(gpu_count)]
    epoch = int(start.timestamp())
    header = {
        "level": "metadata",
        "workflow_id": str(run_id or ""),
        "job_id": str(job_id or ""),
        "workflow_name": workflow,
        "job_name": job_name,
        "usage_collect_interval": 1.0,
        "data_model_version": 1.5,
        "start_at": epoch,
        "gpu_count": gpu_count,
        "cpu_count": 64,
        "gpu_type": "amdsmi" if gpu_count else "",
        "error": None,
    }
    records = (_record(epoch + int(index * interval), sample, uuids) for index, sample in enumerate(samples, 1))
    return _json_lines([header, *records])


def old_usage_log(start: datetime, samples: Sequence[Sample], *, interval: float = 1) -> bytes:
    """Return a usage log in the format of 2022 to 2024, which has no header and reports the first GPU only."""
    return _json_lines(
        _old_record(start + timedelta(seconds=index * interval), sample) for index, sample in enumerate(samples)
    )


def _json_lines(records: Iterable[dict[str, Any]]) -> bytes:
    return b"".join(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records)


def _stats(value: float) -> dict[str, Any]:
    value = round(value, 2)
    return {"avg": value, "max": value, "raw": [value]}


def _record(timestamp: int, sample: Sample, uuids: Sequence[str]) -> dict[str, Any]:
    gpus = [
        {
            "uuid": uuid,
            "util_percent": _stats(busy),
            "mem_util_percent": _stats(busy / 4),
            "allocated_mem_percent": _stats(sample.vram(index)),
            "allocated_mem_value": _stats(sample.vram(index) * GPU_MEMORY_MIB / 100),
            "total_mem_value": GPU_MEMORY_MIB,
        }
        for index, (uuid, busy) in enumerate(zip(uuids, sample.gpus, strict=False))
    ]
    data = {"cpu": _stats(sample.cpu), "memory": _stats(sample.memory), "gpu_usage": gpus or None}
    return {
        "level": "record",
        "timestamp": timestamp,
        "data": None if sample.error else data,
        "cmd_names": None if sample.error else [sample.command],
        "error": sample.error,
        "log_duration": "0.35 ms",
        "logs": None if sample.error else [],
    }


def _old_record(at: datetime, sample: Sample) -> dict[str, Any]:
    time = at.replace(tzinfo=None).isoformat() + "Z"
    if sample.error:
        return {"time": time, "error": sample.error}
    process = {"pid": 2207, "cmd": sample.command, "cpu_percent": sample.cpu, "rss_memory": int(sample.memory * 1e9)}
    record: dict[str, Any] = {"time": time, "total_cpu_percent": sample.cpu, "per_process_cpu_info": [process]}
    if sample.gpus:
        gpu_bytes = int(sample.vram(0) / 100 * GPU_MEMORY_MIB * 2**20)
        record["per_process_gpu_info"] = [{"pid": 2207, "gpu_memory": gpu_bytes}]
        record["total_gpu_utilization"] = sample.gpus[0]
        record["total_gpu_mem_utilization"] = sample.gpus[0] / 4
    return record
