"""How fast are logs explained, against an earlier version, Python's `re` and ripgrep, and in how much memory?

Usage: python benchmarks/explain.py FOLDER [--baseline CHECKOUT]

The folder holds logs or .tar.xz archives of logs. The peers get our own rules, which slow ripgrep down.
Times are CPU seconds, the best of interleaved rounds, so that other work on the machine matters little.
"""

import argparse
import io
import multiprocessing
import re
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import cycle, repeat
from pathlib import Path
from subprocess import PIPE
from typing import IO, cast

from ingest.limits import GB, MB
from ingest.parsers.logs.cleaning import clean
from ingest.parsers.logs.explain import explain
from ingest.parsers.logs.rules import builtin_rules

MIN_SPEEDUP_AGAINST_RE = 8
MIN_SPEEDUP_AGAINST_RIPGREP = 0.25
MAX_MEMORY = 300 * MB
LOG_SUFFIXES = (".log", ".txt")
MIN_SPEEDUP_AGAINST_BASELINE = 2
TIMER = """
import sys, time
from ingest.parsers.logs.explain import explain
for _ in sys.stdin:
    start = time.process_time()
    for log in sys.argv[1:]:
        with open(log, "rb") as stream:
            explain(stream)
    print(time.process_time() - start, flush=True)
"""
"""Runs in a checkout, and explains the logs once for each line of input."""
RE_SAMPLE = 12
"""`re` would take minutes a round, so it is compared on every twelfth log."""


class Generated(io.RawIOBase):
    """A stream of `size` bytes that is never whole in memory or on disk."""

    def __init__(self, pieces: Iterator[bytes], size: int) -> None:
        self._pieces = pieces
        self._left = size

    def read(self, size: int = -1) -> bytes:
        piece = next(self._pieces)[: self._left]
        self._left -= len(piece)
        return piece


def gather(folder: Path, scratch: Path) -> list[Path]:
    logs = [path for path in sorted(folder.rglob("*")) if path.suffix in LOG_SUFFIXES]
    for archive in sorted(folder.glob("*.tar.xz")):
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.name.endswith(LOG_SUFFIXES) and (content := tar.extractfile(member)):
                    logs.append(scratch / f"{len(logs)}.log")
                    logs[-1].write_bytes(content.read())
    return logs


def with_explain(logs: Sequence[Path]) -> None:
    for log in logs:
        with log.open("rb") as stream:
            explain(stream)


def with_re(logs: Sequence[Path]) -> None:
    """The first rule that matches each line. It gets our fast cleaning, and skips lines' tails as we do."""
    searches = [re.compile(rule.pattern, re.ASCII).search for rule in builtin_rules().rules]
    for log in logs:
        for line in clean(log.read_bytes() + b"\n", 16 * 1024).decode(errors="replace").split("\n"):
            for search in searches:
                if search(line):
                    break


def with_ripgrep(logs: Sequence[Path], patterns: Path) -> None:
    """Only counts matching lines. Its default Unicode mode is far slower on these rules, so that is off."""
    command = ["rg", "--no-config", "--threads=1", "--count", "--text", "--no-unicode", "--dfa-size-limit=1G"]
    result = subprocess.run([*command, "--file", patterns, *logs], capture_output=True, check=False)
    if result.returncode > 1:
        sys.exit(f"ripgrep failed: {result.stderr.decode(errors='replace')[-200:]}")


def ripgrep_pattern(pattern: str) -> str:
    """ripgrep joins its patterns, so each is bracketed and loses its group names."""
    unnamed = re.sub(r"\(\?P<\w+>", "(?:", pattern).encode()
    return "(?:" + "".join(chr(byte) if byte < 128 else f"\\x{byte:02x}" for byte in unnamed) + ")"


def cpu_seconds(work: Callable[[], object]) -> float:
    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = used()
    work()
    return used() - start


def large_log(shape: str, logs: Sequence[Path]) -> tuple[float, int]:
    """The CPU seconds and peak bytes of explaining 1 GB. Runs in a process of its own."""
    if shape == "the logs, repeated":
        files = (log.read_bytes() for log in cycle(logs))
        pieces: Iterator[bytes] = (text[at : at + MB] for text in files for at in range(0, len(text), MB))
    elif shape == "one endless line":
        pieces = repeat(b"error: " * (MB // 7))
    else:
        failure = b"FAILED test_a.py::test_%d - KeyError\n" + b"/src/a.c:1:1: error: %s\n" % (b"no warp " * 30) * 3
        pieces = (b"".join(failure % (start + n) for n in range(1000)) for start in range(0, GB, 1000))
    seconds = cpu_seconds(lambda: explain(cast(IO[bytes], Generated(pieces, GB))))
    return seconds, peak_memory()


def peak_memory() -> int:
    # On Linux, ru_maxrss would include the parent's memory from before the exec.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def compare_speed(logs: Sequence[Path], scratch: Path, rounds: int) -> bool:
    patterns = scratch / "patterns"
    sample = logs[::RE_SAMPLE]
    patterns.write_text("".join(f"{ripgrep_pattern(rule.pattern)}\n" for rule in builtin_rules().rules))
    print(f"start-up: {cpu_seconds(lambda: with_explain(logs[:1])):.2f} s, once a process and left out below")
    contenders: dict[str, tuple[Sequence[Path], Callable[[Sequence[Path]], None]]] = {
        "explain": (logs, with_explain),
        "ripgrep": (logs, lambda files: with_ripgrep(files, patterns)),
        "explain, sample": (sample, with_explain),
        "re, sample": (sample, with_re),
    }
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, (files, work) in contenders.items():
            best[name] = min(best[name], cpu_seconds(partial(work, files)))
    for name, (files, _work) in contenders.items():
        size = sum(log.stat().st_size for log in files) / MB
        print(f"{name:16} {len(files):4} logs {size:6.1f} MB {best[name]:7.2f} s {size / best[name]:7.1f} MB/s")
    against_re = best["re, sample"] / best["explain, sample"]
    against_ripgrep = best["ripgrep"] / best["explain"]
    print(f"explain is {against_re:.0f} times as fast as re (needs {MIN_SPEEDUP_AGAINST_RE})")
    print(f"explain is {against_ripgrep:.2f} times as fast as ripgrep (needs {MIN_SPEEDUP_AGAINST_RIPGREP})")
    return against_re >= MIN_SPEEDUP_AGAINST_RE and against_ripgrep >= MIN_SPEEDUP_AGAINST_RIPGREP


def compare_with_baseline(logs: Sequence[Path], baseline: Path, rounds: int) -> bool:
    """Time this checkout and another, each in a process of its own that has read the logs once."""
    checkouts = {"this version": Path(__file__).resolve().parent.parent, "baseline": baseline}
    command = [sys.executable, "-c", TIMER, *(log.resolve() for log in logs)]
    seconds: dict[str, list[float]] = {name: [] for name in checkouts}
    with ExitStack() as stack:
        timers = {
            name: stack.enter_context(subprocess.Popen(command, cwd=folder, stdin=PIPE, stdout=PIPE, text=True))
            for name, folder in checkouts.items()
        }
        for _ in range(rounds + 1):
            for name, timer in timers.items():
                print(file=timer.stdin, flush=True)
                seconds[name].append(float(cast(IO[str], timer.stdout).readline()))
    size = sum(log.stat().st_size for log in logs) / MB
    for name, (first, *later) in seconds.items():
        print(f"{name:16} {size / min(later):7.1f} MB/s, and {size / first:.1f} MB/s in a new process")
    speedup = min(seconds["baseline"][1:]) / min(seconds["this version"][1:])
    print(f"explain is {speedup:.2f} times as fast as the baseline (needs {MIN_SPEEDUP_AGAINST_BASELINE})")
    return speedup >= MIN_SPEEDUP_AGAINST_BASELINE


def check_memory(logs: Sequence[Path]) -> bool:
    holds = True
    for shape in ("the logs, repeated", "one endless line", "an error on every line"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, peak = pool.submit(large_log, shape, logs).result()
        print(f"1 GB, {shape}: {seconds:.1f} s, peak {peak / MB:.0f} MB (needs under {MAX_MEMORY // MB})")
        holds &= peak < MAX_MEMORY
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--baseline", type=Path, metavar="CHECKOUT", help="another version, to be twice as fast as")
    parser.add_argument("--no-memory", action="store_true", help="leave out the 1 GB logs")
    arguments = parser.parse_args()
    if not shutil.which("rg"):
        sys.exit("ripgrep is not installed: there is no rg on the PATH")
    with tempfile.TemporaryDirectory() as scratch:
        logs = [log for log in gather(arguments.folder, Path(scratch)) if log.stat().st_size]
        if not logs:
            sys.exit(f"{arguments.folder} holds no .log, .txt or .tar.xz file")
        print(f"{len(builtin_rules().rules)} rules")
        fast = compare_speed(logs, Path(scratch), arguments.rounds)
        if arguments.baseline:
            fast &= compare_with_baseline(logs, arguments.baseline, arguments.rounds)
        small = arguments.no_memory or check_memory(logs)
    return 0 if fast and small else 1


if __name__ == "__main__":
    sys.exit(main())
