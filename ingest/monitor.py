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
import struct
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

SUMMARY = "On a CI machine: write a usage log of the CPU, memory and GPUs until stopped."
MIB = 1024 * 1024
AMD_VENDOR = "0x1002"
AMD_PARTITIONS = {"SPX": 1, "DPX": 2, "TPX": 3, "QPX": 4, "CPX": 8}
"""By compute partition mode, the number of GPUs that one card appears as."""
PARTITION_METRICS = struct.Struct("<2xBB44x8I")
"""The start of the kernel's `amdgpu_partition_metrics_v1_0`: its version, and how busy each compute die is."""
NVIDIA_QUERY = "index,uuid,utilization.gpu,utilization.memory,memory.used,memory.total"
NVIDIA_START_SECONDS = 3
NVIDIA_RETRY_SECONDS = 30
NODE_VARIABLES = ("NODE_NAME", "K8S_NODE_NAME", "KUBE_NODE_NAME")
LOGGED_ARGUMENT = re.compile(r"[^-=][^=]*\.py(::.*)?|--(shard-id|num-shards)(=\d+)?|-m|(.*/)?pytest")
TAKES_A_VALUE = ("-m", "--shard-id", "--num-shards")
MAX_COMMANDS = 50


class GpuReading(NamedTuple):
    """One sample of one GPU: how busy it and its memory are, in percent, and its memory in MiB."""

    busy: float | None
    memory_busy: float | None
    used_mib: float | None
    total_mib: float | None


class AmdDevice(NamedTuple):
    """One AMD GPU as a job sees it: the sysfs folder of its card, and its own if it is a partition of that."""

    uuid: str
    card: Path
    partition: Path | None


def read_head(path: str) -> str:
    """Return the first 4 KB of a text file, or an empty string if it cannot be read."""
    return read_head_bytes(path).decode(errors="replace")


def read_head_bytes(path: str) -> bytes:
    """Return the first 4 KB of a file, or nothing if it cannot be read.

    A driver's files come and go, and fail while a GPU resets.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 4096)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def parse_number(text: str, unit: float = 1, highest: float = 1e18) -> float | None:
    """Return the number in `text` divided by `unit`, or None unless it is between 0 and `highest`."""
    try:
        value = float(text)
    except ValueError:
        return None
    return value / unit if 0 <= value <= highest else None


def visible_gpu_indexes(uuids: Sequence[str], *variables: str) -> list[int]:
    """Return the indexes of the GPUs that a variable like CUDA_VISIBLE_DEVICES selects.

    The first of `variables` that has a value decides. It names GPUs by index or by the start of a UUID.
    """
    values = (os.environ.get(name, "").strip() for name in variables)
    setting = next(filter(None, values), "all")
    if setting == "all":
        return list(range(len(uuids)))
    chosen: list[int] = []
    for word in filter(None, (part.strip().lower() for part in setting.split(","))):
        for index, uuid in enumerate(uuids):
            named = word == str(index) if word.isdecimal() else uuid.lower().startswith(word)
            if named and index not in chosen:
                chosen.append(index)
    return chosen


def read_kfd_nodes(root: Path) -> dict[int, dict[str, int]]:
    """Return the properties of each GPU in ROCm's topology, by the number of its render node."""
    nodes = {}
    for node in (root / "sys/class/kfd/kfd/topology/nodes").glob("*"):
        properties = {name: int(value) for name, value in re.findall(r"(\w+) (\d+)", read_head(f"{node}/properties"))}
        if properties.get("drm_render_minor"):
            nodes[properties["drm_render_minor"]] = properties
    return nodes


def find_amd_devices(root: Path) -> list[AmdDevice]:
    """Return the AMD GPUs and partitions whose render nodes this job has, in the order of those.

    A card's first partition is the card's own device. The others are `amdgpu_xcp` devices, which exist in every
    partition mode, have none of the card's files, and do not link to it.
    """
    devices = []
    for entry in (root / "sys/class/drm").glob("card*"):
        if entry.name[len("card") :].isdecimal():
            minors = [int(node.name[len("renderD") :]) for node in (entry / "device/drm").glob("renderD[0-9]*")]
            devices.append((min(minors, default=0), int(entry.name[len("card") :]), (entry / "device").resolve()))
    cards = {device: minor for minor, _, device in sorted(devices) if is_amd_card(device)}
    kfd_nodes = read_kfd_nodes(root)
    ours = []
    for minor, _, device in sorted(devices):
        # A container sees every card in sysfs, but only its own under /dev/dri.
        if minor and not (root / f"dev/dri/renderD{minor}").exists():
            continue
        card = device if device in cards else card_of_partition(device, minor, cards, kfd_nodes)
        if card:
            is_partition = card != device or partition_count(card, default=1) > 1
            unique = read_head(f"{card}/unique_id").strip()
            if is_partition and kfd_nodes.get(minor, {}).get("unique_id"):
                unique = f"{kfd_nodes[minor]['unique_id']:016x}"
            # The UUID is spelled as `rocminfo` does.
            ours.append(AmdDevice(f"GPU-{unique}" if unique.strip("0") else "", card, device if is_partition else None))
    return ours


def is_amd_card(device: Path) -> bool:
    """Return whether a sysfs device is an AMD card that reports its activity or memory."""
    has_readings = any((device / name).exists() for name in ("gpu_busy_percent", "mem_info_vram_total"))
    return has_readings and read_head(f"{device}/vendor").strip() in (AMD_VENDOR, "")


def partition_count(card: Path, default: int) -> int:
    """Return how many partitions a card is split into, or `default` if it does not say."""
    return AMD_PARTITIONS.get(read_head(f"{card}/current_compute_partition").strip(), default)


def card_of_partition(
    device: Path, minor: int, cards: dict[Path, int], kfd_nodes: dict[int, dict[str, int]]
) -> Path | None:
    """Return the card that a device is a partition of, or None unless it is a partition in use.

    `cards` has each card's render node number, in rising order. `minor` is the device's.
    """
    if not device.name.startswith("amdgpu_xcp") or (kfd_nodes and minor not in kfd_nodes):
        return None
    if kfd_nodes:
        location = kfd_nodes[minor].get("location_id", 0)
        pci_address = f"{kfd_nodes[minor].get('domain', 0):04x}:{location >> 8:02x}:{location >> 3 & 0x1F:02x}."
        for card in cards:
            if card.name.startswith(pci_address):
                return card
    # The driver numbers a card's partitions right after the card.
    earlier = [card for card, card_minor in cards.items() if card_minor < minor]
    if earlier and minor - cards[earlier[-1]] < partition_count(earlier[-1], default=AMD_PARTITIONS["CPX"]):
        return earlier[-1]
    return None


def partition_busy(partition: Path) -> float | None:
    """Return how busy a partition's own compute dies are, or None unless the driver says so in a known format."""
    metrics = read_head_bytes(f"{partition}/xcp/xcp_metrics")
    if len(metrics) < PARTITION_METRICS.size:
        return None
    major, minor, *dies = PARTITION_METRICS.unpack_from(metrics)
    # The places of dies that it does not have are filled with ones.
    percents = [busy for busy in dies if busy <= 100]
    return sum(percents) / len(percents) if percents and (major, minor) == (1, 0) else None


class AmdGpus:
    """The AMD GPUs that this job can use. It reads the amdgpu driver's files, so it needs no ROCm library."""

    def __init__(self, root: Path) -> None:
        devices = find_amd_devices(root)
        # HIP counts among those that ROCr has left.
        for variables in (("ROCR_VISIBLE_DEVICES",), ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")):
            uuids = [device.uuid for device in devices]
            devices = [devices[index] for index in visible_gpu_indexes(uuids, *variables)]
        self._devices = devices
        self.uuids = [device.uuid for device in devices]

    def sample(self) -> list[GpuReading | None]:
        """Return a reading for each GPU, in the order of `uuids`."""
        return [self._read(device) for device in self._devices]

    @staticmethod
    def _read(device: AmdDevice) -> GpuReading:
        """Read one GPU. What the driver does not give for a partition is that of its whole card."""
        card = device.card
        busy = partition_busy(device.partition) if device.partition else None
        return GpuReading(
            parse_number(read_head(f"{card}/gpu_busy_percent"), highest=100) if busy is None else busy,
            parse_number(read_head(f"{card}/mem_busy_percent"), highest=100),
            parse_number(read_head(f"{card}/mem_info_vram_used"), MIB),
            parse_number(read_head(f"{card}/mem_info_vram_total"), MIB),
        )


class NvidiaGpus:
    """The NVIDIA GPUs that this job can use, read from one looping `nvidia-smi`.

    Starting it for each sample is slow, and would hang with the GPU.
    """

    def __init__(self, interval: float) -> None:
        self._program = shutil.which("nvidia-smi")
        self._interval = interval
        self._process: subprocess.Popen[bytes] | None = None
        self._output = -1
        self._partial_line = b""
        self._retry_at = 0.0
        # Both are keyed by nvidia-smi's index.
        self._readings: dict[str, GpuReading] = {}
        self._uuid_by_index: dict[str, str] = {}
        self._indexes: list[str] = []
        self.uuids: list[str] = []
        if self._program:
            self._start(self._program)
            deadline = time.monotonic() + NVIDIA_START_SECONDS
            # Its first round is over when it falls silent, or begins the second.
            while time.monotonic() < deadline and self._read_output(0.3 if self._readings else NVIDIA_START_SECONDS):
                pass
            indexes = sorted(self._readings, key=int)
            chosen = visible_gpu_indexes([self._uuid_by_index[index] for index in indexes], "CUDA_VISIBLE_DEVICES")
            self._indexes = [indexes[position] for position in chosen]
            self.uuids = [self._uuid_by_index[index] for index in self._indexes]
            if not self._indexes:
                self.close()

    def _start(self, program: str) -> None:
        """Start `nvidia-smi` on a pseudo-terminal. If that fails, `sample` tries again later."""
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

    def _read_output(self, wait: float) -> bool:
        """Store what `nvidia-smi` prints within `wait` seconds. Return whether it printed, and repeated no GPU."""
        if self._output < 0:
            return False
        readable, _, _ = select.select([self._output], [], [], wait)
        if not readable:
            return False
        try:
            chunk = os.read(self._output, 65536)
        except OSError:
            chunk = b""
        if not chunk:
            self.close()
            return False
        *lines, self._partial_line = (self._partial_line[-4096:] + chunk).split(b"\n")
        repeated = False
        for line in lines:
            index, *cells = (cell.strip() for cell in line.decode(errors="replace").split(","))
            if len(cells) == 5 and index.isdecimal():
                uuid, *numbers = cells
                repeated = repeated or index in self._readings
                self._uuid_by_index[index] = uuid
                self._readings[index] = GpuReading(*(parse_number(number) for number in numbers))
                self._retry_at = 0.0
        return not repeated

    def sample(self) -> list[GpuReading | None]:
        """Return each GPU's newest reading since the last call, or None where there is none."""
        if not self._indexes:
            return []
        self._read_output(0)
        if self._output < 0 and self._program and time.monotonic() >= self._retry_at:
            self._start(self._program)
        readings = self._readings
        self._readings = {}
        return [readings.get(index) for index in self._indexes]

    def close(self) -> None:
        """Stop `nvidia-smi`."""
        if self._process:
            self._process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
        if self._output >= 0:
            os.close(self._output)
        self._process = None
        self._output = -1
        self._partial_line = b""


class System:
    """The whole machine's CPU and memory, in percent, and its Python processes."""

    def __init__(self) -> None:
        self._ticks = self._read_ticks()
        self._without_command = {str(os.getpid())}

    @staticmethod
    def _read_ticks() -> tuple[int, int]:
        """Return the CPU ticks since boot: the idle ones, and all of them."""
        # The columns are user, nice, system, idle, iowait, irq, softirq and steal. The guest times that follow are
        # included in those.
        ticks = [int(word) for word in read_head("/proc/stat").partition("\n")[0].split()[1:9]]
        return sum(ticks[3:5]), sum(ticks)

    def cpu(self) -> float | None:
        """Return how busy the CPUs were since the last call, or None if that is unknown."""
        idle_before, total_before = self._ticks
        self._ticks = self._read_ticks()
        idle_now, total_now = self._ticks
        idle = idle_now - idle_before
        total = total_now - total_before
        if total <= 0 or not total_before:
            return None
        return min(max(100 - 100 * idle / total, 0), 100)

    @staticmethod
    def memory() -> float | None:
        """Return the share of memory that is in use, or None if that is unknown."""
        sizes = dict(re.findall(r"(MemTotal|MemAvailable): +(\d+)", read_head("/proc/meminfo")[:200]))
        return 100 - 100 * int(sizes["MemAvailable"]) / int(sizes["MemTotal"]) if len(sizes) == 2 else None

    def commands(self) -> list[str]:
        """Return the command lines of the running Python processes, reduced to what may be published."""
        try:
            processes = {name for name in os.listdir("/proc") if name.isdecimal()}  # noqa: PTH208
        except OSError:
            return []
        self._without_command &= processes
        commands = set()
        for process in processes - self._without_command:
            line = read_head(f"/proc/{process}/cmdline")
            if "python" in line or "pytest" in line:
                commands.add(shown_command(line.rstrip("\0").split("\0")))
            elif not line and read_head(f"/proc/{process}/stat").rpartition(")")[2].split()[1:2] == ["2"]:
                # Its parent is kthreadd, so it is a kernel thread, of which a large machine has thousands.
                self._without_command.add(process)
        return sorted(commands - {""})[:MAX_COMMANDS]


def shown_command(arguments: Sequence[str]) -> str:
    """Return a Python command with only the arguments that name the test file; for any other program, nothing.

    The log is published, and other arguments can contain secrets.
    """
    program = arguments[0]
    if not re.match("python|pytest", program.rpartition("/")[2]) or " " in program:
        return ""
    kept = [program]
    for index, argument in enumerate(arguments[1:], 1):
        is_logged = LOGGED_ARGUMENT.fullmatch(argument) and "\n" not in argument and "://" not in argument
        is_logged_value = arguments[index - 1] in TAKES_A_VALUE and re.fullmatch(r"[\w.]+", argument)
        if is_logged or is_logged_value:
            kept.append(argument)
    return " ".join(kept)[:500]


def stats(values: Sequence[float | None]) -> dict[str, Any]:
    """Return the average, the maximum and the list of the values that were measured."""
    raw = [round(value, 2) for value in values if value is not None]
    return {"avg": round(sum(raw) / len(raw), 2) if raw else None, "max": max(raw, default=None), "raw": raw}


def gpu_usage(uuid: str, readings: Sequence[GpuReading]) -> dict[str, Any]:
    """Return one GPU's entry in a record, from its readings since the last record."""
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
    """Collects samples, and writes them as the records of PyTorch's usage log, version 1.5."""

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
        # Times follow the monotonic clock, so setting the clock during the job does not distort them.
        self._epoch = time.time() - time.monotonic()

    def write_header(self) -> None:
        """Write the first line, which describes the job and the machine."""
        variable = os.environ.get
        node = next((variable(name) for name in NODE_VARIABLES if variable(name)), socket.gethostname())
        gpu_type = ""
        if self._amd and self._amd.uuids:
            gpu_type = "amdgpu"
        elif self._uuids:
            gpu_type = "nvidia-smi"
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
            gpu_type=gpu_type,
            error=self._start_error,
            node_name=self._options.node or node,
            gpu_uuids=[uuid or None for uuid in self._uuids],
        )

    def sample(self) -> None:
        """Take one sample of the CPU, memory and GPUs for the next record. An error is logged there instead."""
        try:
            gpus = [*(self._amd.sample() if self._amd else ()), *self._nvidia.sample()]
            self._samples.append((self._system.cpu(), self._system.memory(), gpus))
        except Exception as error:
            self._errors.append(repr(error))

    def write_record(self) -> None:
        """Write one line that aggregates the samples since the last."""
        began = time.monotonic()
        samples = self._samples
        errors = self._errors
        self._samples = []
        self._errors = []
        gpus = []
        for index, uuid in enumerate(self._uuids):
            readings = [gpu_readings[index] for _, _, gpu_readings in samples]
            gpus.append(gpu_usage(uuid, [reading for reading in readings if reading]))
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
        """Stop `nvidia-smi`, if it is running."""
        self._nvidia.close()


class StopSignal:
    """Catches the signals that stop the monitor. One ends a wait immediately, but never interrupts a write."""

    def __init__(self) -> None:
        self._reader, self._writer = socket.socketpair()
        self._writer.setblocking(False)
        signal.set_wakeup_fd(self._writer.fileno())
        for name in ("SIGTERM", "SIGINT", "SIGHUP"):
            # Under nohup, SIGHUP stays ignored.
            if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
                signal.signal(getattr(signal, name), lambda *_: None)

    def comes_before(self, moment: float) -> bool:
        """Sleep until the monotonic time `moment` or a stop signal, and return whether a signal came."""
        readable, _, _ = select.select([self._reader], [], [], max(moment - time.monotonic(), 0))
        return bool(readable)


def watch(monitor: Monitor, options: argparse.Namespace, stop: StopSignal) -> None:
    """Take samples and write records at their intervals, until a stop signal or the end of `--duration`."""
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
    """Parse a command-line number of seconds, which must be at least 0.01."""
    value = parse_number(text, highest=1e8)
    if value is None or value < 0.01:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds from 0.01 up")
    return value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the monitor's options to a parser."""
    add = parser.add_argument
    add(
        "--out",
        default="usage_log.txt",
        metavar="FILE",
        help="the file to append to; - is stdout (default: %(default)s)",
    )
    add("--interval", type=seconds_argument, default=1.0, metavar="S", help="seconds between samples (default: 1)")
    add(
        "--log-interval",
        type=seconds_argument,
        metavar="S",
        help="seconds between lines (default: 5, or five samples if sooner)",
    )
    add("--duration", type=seconds_argument, metavar="S", help="default: until SIGTERM or Ctrl-C")
    add("--node", metavar="NAME", help="the machine's name (default: $NODE_NAME, or the host name)")
    add("--root", type=Path, default=Path("/"), metavar="FOLDER", help="where sys/ and dev/ are (default: /)")


def run(options: argparse.Namespace) -> None:
    """Write the usage log until stopped. An error is printed and not raised, so that the job goes on."""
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
        print(f"monitor: cannot write {options.out}: {error}. The job continues.", file=sys.stderr)


def main(arguments: Sequence[str] | None = None, program: str | None = None) -> None:
    """Parse the command line and run the monitor."""
    parser = argparse.ArgumentParser(prog=program, description=SUMMARY)
    add_arguments(parser)
    run(parser.parse_args(arguments))


if __name__ == "__main__":
    main()
