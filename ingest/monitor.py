#!/usr/bin/env python3
"""Writes a usage log of this machine's CPU, memory and GPUs until it is stopped.

This file runs on its own, under Python 3.7 or newer, so it imports only the standard library. Whatever goes wrong
while it runs is written to the log or to stderr, and the exit status stays 0.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

SUMMARY = "On a CI machine: write a usage log of the CPU, memory and GPUs until stopped."
MIB = 1024 * 1024
AMD_VENDOR = "0x1002"
NVIDIA_QUERY = "index,uuid,utilization.gpu,utilization.memory,memory.used,memory.total"
NVIDIA_START_SECONDS = 3
NVIDIA_RETRY_SECONDS = 30
NODE_VARIABLES = ("NODE_NAME", "K8S_NODE_NAME", "KUBE_NODE_NAME")
LOGGED_ARGUMENT = re.compile(r"[^-=][^=]*\.py(::.*)?|--(shard-id|num-shards)(=\d+)?|-m|(.*/)?pytest")
TAKES_A_VALUE = ("-m", "--shard-id", "--num-shards")
MAX_COMMANDS = 50


class GpuReading(NamedTuple):
    busy: float | None
    memory_busy: float | None
    used_mib: float | None
    total_mib: float | None


def read_head(path: str) -> str:
    """The start of a file, or nothing: a driver's files come and go, and fail while a GPU resets."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 4096).decode(errors="replace")
        finally:
            os.close(descriptor)
    except OSError:
        return ""


def parse_number(text: str, unit: float = 1, highest: float = 1e18) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value / unit if 0 <= value <= highest else None


def visible_gpu_indexes(uuids: Sequence[str], *variables: str) -> list[int]:
    """The positions that the first variable with a value picks, by index or by the start of a UUID."""
    setting = next((value for value in (os.environ.get(name, "").strip() for name in variables) if value), "all")
    if setting == "all":
        return list(range(len(uuids)))
    chosen: list[int] = []
    for word in filter(None, (part.strip().lower() for part in setting.split(","))):
        for index, uuid in enumerate(uuids):
            named = word == str(index) if word.isdecimal() else uuid.lower().startswith(word)
            if named and index not in chosen:
                chosen.append(index)
    return chosen


class AmdGpus:
    """Reads the amdgpu driver's files, so it needs no ROCm library."""

    def __init__(self, root: Path) -> None:
        cards = []
        for card in (root / "sys/class/drm").glob("card*"):
            device = card / "device"
            if not card.name[4:].isdecimal() or read_head(f"{device}/vendor").strip() not in (AMD_VENDOR, ""):
                continue
            nodes = sorted(node.name for node in (device / "drm").glob("renderD*"))
            # A container sees every card in sysfs, but only its own under /dev/dri.
            is_ours = not nodes or (root / "dev/dri" / nodes[0]).exists()
            if is_ours and any((device / name).exists() for name in ("gpu_busy_percent", "mem_info_vram_total")):
                cards.append((nodes[:1], int(card.name[4:]), str(device)))
        devices = [device for _, _, device in sorted(cards)]
        # HIP counts among those that ROCr has left.
        for variables in (("ROCR_VISIBLE_DEVICES",), ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")):
            devices = [
                devices[index] for index in visible_gpu_indexes([self._uuid(device) for device in devices], *variables)
            ]
        self._devices = devices
        self.uuids = [self._uuid(device) for device in devices]

    @staticmethod
    def _uuid(device: str) -> str:
        """As `rocminfo` spells it."""
        unique = read_head(f"{device}/unique_id").strip()
        return f"GPU-{unique}" if unique.strip("0") else ""

    def sample(self) -> list[GpuReading | None]:
        return [
            GpuReading(
                parse_number(read_head(f"{device}/gpu_busy_percent"), highest=100),
                parse_number(read_head(f"{device}/mem_busy_percent"), highest=100),
                parse_number(read_head(f"{device}/mem_info_vram_used"), MIB),
                parse_number(read_head(f"{device}/mem_info_vram_total"), MIB),
            )
            for device in self._devices
        ]


class NvidiaGpus:
    """Follows one looping `nvidia-smi`. Starting it for each sample is slow, and would hang with the GPU."""

    def __init__(self, interval: float) -> None:
        self._program = shutil.which("nvidia-smi")
        self._interval = interval
        self._process: subprocess.Popen[bytes] | None = None
        self._output = -1
        self._held = b""
        self._retry_at = 0.0
        self._readings: dict[str, tuple[str, GpuReading]] = {}
        self._indexes: list[str] = []
        self.uuids: list[str] = []
        if self._program:
            self._start(self._program)
            deadline = time.monotonic() + NVIDIA_START_SECONDS
            # Its first round is over when it falls silent, or begins the second.
            while time.monotonic() < deadline and self._take(0.3 if self._readings else NVIDIA_START_SECONDS):
                pass
            found = sorted(self._readings, key=int)
            chosen = visible_gpu_indexes([self._readings[index][0] for index in found], "CUDA_VISIBLE_DEVICES")
            self._indexes = [found[position] for position in chosen]
            self.uuids = [self._readings[index][0] for index in self._indexes]
            if not self._indexes:
                self.close()

    def _start(self, program: str) -> None:
        options = [f"--query-gpu={NVIDIA_QUERY}", "--format=csv,noheader,nounits"]
        command = [program, *options, f"--loop-ms={max(round(self._interval * 1000), 1)}"]
        self._retry_at = time.monotonic() + NVIDIA_RETRY_SECONDS
        with contextlib.suppress(OSError):
            # Through a pipe, its lines could wait in a buffer for minutes.
            self._output, terminal = os.openpty()
            try:
                self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=terminal, stderr=terminal)
            finally:
                os.close(terminal)

    def _take(self, wait: float) -> bool:
        """Reads what it has printed. Returns whether that was all news."""
        if self._output < 0 or not select.select([self._output], [], [], wait)[0]:
            return False
        try:
            chunk = os.read(self._output, 65536)
        except OSError:
            chunk = b""
        if not chunk:
            self.close()
            return False
        *lines, self._held = (self._held[-4096:] + chunk).split(b"\n")
        repeated = False
        for line in lines:
            cells = [cell.strip() for cell in line.decode(errors="replace").split(",")]
            if len(cells) == 6 and cells[0].isdecimal():
                repeated = repeated or cells[0] in self._readings
                self._readings[cells[0]] = cells[1], GpuReading(*(parse_number(cell) for cell in cells[2:]))
                self._retry_at = 0.0
        return not repeated

    def sample(self) -> list[GpuReading | None]:
        if not self._indexes:
            return []
        self._take(0)
        if self._output < 0 and self._program and time.monotonic() >= self._retry_at:
            self._start(self._program)
        readings = self._readings
        self._readings = {}
        return [readings[index][1] if index in readings else None for index in self._indexes]

    def close(self) -> None:
        if self._process:
            self._process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
        if self._output >= 0:
            os.close(self._output)
        self._process = None
        self._output = -1
        self._held = b""


class System:
    """The whole machine's CPU and memory, in percent, and its Python processes."""

    def __init__(self) -> None:
        self._ticks = self._read_ticks()
        self._without_command = {str(os.getpid())}

    @staticmethod
    def _read_ticks() -> tuple[int, int]:
        """Idle and in all. The guest times that follow the first eight are part of them."""
        ticks = [int(word) for word in read_head("/proc/stat").partition("\n")[0].split()[1:9]]
        return sum(ticks[3:5]), sum(ticks)

    def cpu(self) -> float | None:
        before = self._ticks
        self._ticks = self._read_ticks()
        idle = self._ticks[0] - before[0]
        total = self._ticks[1] - before[1]
        return min(max(100 - 100 * idle / total, 0), 100) if total > 0 and before[1] else None

    @staticmethod
    def memory() -> float | None:
        sizes = dict(re.findall(r"(MemTotal|MemAvailable): +(\d+)", read_head("/proc/meminfo")[:200]))
        return 100 - 100 * int(sizes["MemAvailable"]) / int(sizes["MemTotal"]) if len(sizes) == 2 else None

    def commands(self) -> list[str]:
        try:
            processes = {name for name in os.listdir("/proc") if name.isdecimal()}  # noqa: PTH208
        except OSError:
            return []
        self._without_command &= processes
        found = set()
        for process in processes - self._without_command:
            line = read_head(f"/proc/{process}/cmdline")
            if "python" in line or "pytest" in line:
                found.add(shown_command(line.rstrip("\0").split("\0")))
            elif not line and read_head(f"/proc/{process}/stat").rpartition(")")[2].split()[1:2] == ["2"]:
                # A kernel thread, of which a large machine has thousands.
                self._without_command.add(process)
        return sorted(found - {""})[:MAX_COMMANDS]


def shown_command(arguments: Sequence[str]) -> str:
    """Only what names the test file. The log is published, and other arguments can hold secrets."""
    if not re.match("python|pytest", arguments[0].rpartition("/")[2]) or " " in arguments[0]:
        return ""
    kept = [
        argument
        for index, argument in enumerate(arguments)
        if index == 0
        or (LOGGED_ARGUMENT.fullmatch(argument) and "\n" not in argument and "://" not in argument)
        or (arguments[index - 1] in TAKES_A_VALUE and re.fullmatch(r"[\w.]+", argument))
    ]
    return " ".join(kept)[:500]


def stats(values: Sequence[float | None]) -> dict[str, Any]:
    raw = [round(value, 2) for value in values if value is not None]
    return {"avg": round(sum(raw) / len(raw), 2) if raw else None, "max": max(raw, default=None), "raw": raw}


def gpu_usage(uuid: str, readings: Sequence[GpuReading]) -> dict[str, Any]:
    full = [100 * item.used_mib / item.total_mib for item in readings if item.used_mib is not None and item.total_mib]
    return {
        "uuid": uuid or None,
        "util_percent": stats([item.busy for item in readings]),
        "mem_util_percent": stats([item.memory_busy for item in readings]),
        "allocated_mem_percent": stats(full),
        "allocated_mem_value": stats([item.used_mib for item in readings]),
        "total_mem_value": next((item.total_mib for item in readings if item.total_mib), None),
    }


class Monitor:
    """Gathers samples, and writes them as the records of PyTorch's usage log, version 1.5."""

    def __init__(self, out: TextIO, options: argparse.Namespace) -> None:
        self._out = out
        self._options = options
        self._system = System()
        self._amd: AmdGpus | None = None
        self._start_error: str | None = None
        try:
            self._amd = AmdGpus(options.root)
        except OSError as error:
            self._start_error = str(error)
        self._nvidia = NvidiaGpus(options.interval)
        self._uuids = [*(self._amd.uuids if self._amd else ()), *self._nvidia.uuids]
        self._samples: list[tuple[float | None, float | None, list[GpuReading | None]]] = []
        self._errors: list[str] = []
        # Times follow the monotonic clock, so a clock that is set during the job bends nothing.
        self._epoch = time.time() - time.monotonic()

    def write_header(self) -> None:
        variable = os.environ.get
        node = next((variable(name) for name in NODE_VARIABLES if variable(name)), socket.gethostname())
        self._write(
            level="metadata",
            workflow_id=variable("WORKFLOW_RUN_ID") or variable("GITHUB_RUN_ID", ""),
            job_id=variable("JOB_ID", ""),
            workflow_name=variable("WORKFLOW_NAME") or variable("GITHUB_WORKFLOW", ""),
            job_name=variable("JOB_NAME") or variable("GITHUB_JOB", ""),
            usage_collect_interval=self._options.interval,
            data_model_version=1.5,
            start_at=int(time.time()),
            gpu_count=len(self._uuids),
            cpu_count=os.cpu_count(),
            gpu_type="amdgpu" if self._amd and self._amd.uuids else "nvidia-smi" if self._uuids else "",
            error=self._start_error,
            node_name=self._options.node or node,
            gpu_uuids=[uuid or None for uuid in self._uuids],
        )

    def sample(self) -> None:
        try:
            gpus = [*(self._amd.sample() if self._amd else ()), *self._nvidia.sample()]
            self._samples.append((self._system.cpu(), self._system.memory(), gpus))
        except Exception as error:
            self._errors.append(repr(error))

    def write_record(self) -> None:
        began = time.monotonic()
        samples = self._samples
        errors = self._errors
        self._samples = []
        self._errors = []
        gpus = [
            gpu_usage(uuid, list(filter(None, (readings[index] for _, _, readings in samples))))
            for index, uuid in enumerate(self._uuids)
        ]
        data = {
            "cpu": stats([cpu for cpu, _, _ in samples]),
            "memory": stats([memory for _, memory, _ in samples]),
            "gpu_usage": gpus or None,
        }
        now = self._epoch + began
        self._write(
            level="record",
            timestamp=round(now) if self._options.log_interval >= 1 else round(now, 3),
            data=data if samples else None,
            cmd_names=self._system.commands(),
            error=errors[0] if errors and not samples else None,
            log_duration=f"{(time.monotonic() - began) * 1000:.2f} ms",
            logs=sorted(set(errors)),
        )

    def _write(self, **record: object) -> None:
        self._out.write(json.dumps(record) + "\n")
        self._out.flush()

    def close(self) -> None:
        self._nvidia.close()


class StopSignal:
    """Ends a wait at once, and never interrupts a line that is being written."""

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        signal.set_wakeup_fd(self._writer.fileno())
        for name in ("SIGTERM", "SIGINT", "SIGHUP"):
            # Under nohup, SIGHUP stays ignored.
            if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
                signal.signal(getattr(signal, name), lambda *_: None)

    def comes_before(self, moment: float) -> bool:
        return bool(select.select([self._reader], [], [], max(moment - time.monotonic(), 0))[0])


def watch(monitor: Monitor, options: argparse.Namespace, stop: StopSignal) -> None:
    began = time.monotonic()
    end = began + options.duration if options.duration else math.inf
    sample_at = began
    record_at = began + options.log_interval
    while True:
        # After a stall, the samples that were missed are not made up.
        sample_at = min(max(sample_at + options.interval, time.monotonic() + options.interval / 2), end)
        is_last = stop.comes_before(sample_at) or sample_at >= end
        monitor.sample()
        if is_last or sample_at >= record_at - options.interval / 2:
            monitor.write_record()
            record_at = max(record_at, sample_at - options.interval) + options.log_interval
        if is_last:
            return


def seconds_argument(text: str) -> float:
    value = parse_number(text, highest=1e8)
    if value is None or value < 0.01:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds from 0.01 up")
    return value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", default="usage_log.txt", metavar="FILE", help="appended to; - is stdout (default: %(default)s)")
    add("--interval", type=seconds_argument, default=1.0, metavar="S", help="between samples (default: 1)")
    add(
        "--log-interval",
        type=seconds_argument,
        metavar="S",
        help="between lines (default: 5, or five samples if sooner)",
    )
    add("--duration", type=seconds_argument, metavar="S", help="default: until SIGTERM or Ctrl-C")
    add("--node", metavar="NAME", help="the machine's name (default: $NODE_NAME, or the host name)")
    add("--root", type=Path, default=Path("/"), metavar="FOLDER", help="where sys/ and dev/ are (default: /)")


def run(options: argparse.Namespace) -> None:
    options.log_interval = max(options.log_interval or min(5, 5 * options.interval), options.interval)
    try:
        with contextlib.ExitStack() as stack:
            stop = StopSignal()
            if options.out != "-":
                Path(options.out).parent.mkdir(parents=True, exist_ok=True)
            # Not sys.stdout, which Python would flush again at exit and fail on if its reader has left.
            target = os.dup(1) if options.out == "-" else options.out
            out = stack.enter_context(open(target, "a", encoding="utf-8"))  # noqa: PTH123
            monitor = stack.enter_context(contextlib.closing(Monitor(out, options)))
            monitor.write_header()
            watch(monitor, options, stop)
    except Exception as error:
        print(f"monitor: {options.out} is no longer written: {error}. The job goes on.", file=sys.stderr)


def main(arguments: Sequence[str] | None = None, program: str | None = None) -> None:
    parser = argparse.ArgumentParser(prog=program, description=SUMMARY)
    add_arguments(parser)
    run(parser.parse_args(arguments))


if __name__ == "__main__":
    main()
