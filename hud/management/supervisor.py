"""Keeps child processes running until this one is asked to stop."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from hud.management.launch import module_command

MAX_RESTART_WAIT_SECONDS = 30
HEALTHY_SECONDS = 60
RELAY_DELAY_SECONDS = 0.05


@dataclass
class ChildProcess:
    """A process to keep running: how to start and stop it, and its present state."""

    name: str
    arguments: Sequence[str]
    """What follows `python -m`."""
    pass_fds: Sequence[int] = ()
    stop_signal: signal.Signals = signal.SIGTERM
    stop_seconds: float = 5
    """The time from that signal until it is killed."""
    process: subprocess.Popen[bytes] | None = field(default=None, init=False)
    started_at: float = field(default=0.0, init=False)
    wait: float = field(default=0.0, init=False)
    """The seconds before the next start. It doubles while the child keeps dying young."""
    start_at: float = field(default=0.0, init=False)


def stop_event() -> threading.Event:
    """Return an event that is set on Ctrl-C, SIGTERM or a hang-up."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGTERM:
            signal.signal(number, lambda *_: stop.set())
    return stop


def supervise(children: Sequence[ChildProcess], environment: Mapping[str, str], on_start: Callable[[], None]) -> None:
    """Start the children, call `on_start`, and restart any that ends. Stop them all on a signal."""
    stop = stop_event()
    errors = _relay_until(stop)
    try:
        for child in children:
            _keep_running(child, environment, errors)
        on_start()
        while not stop.wait(0.2):
            for child in children:
                _keep_running(child, environment, errors)
    finally:
        _stop(children)


def _relay_until(stop: threading.Event) -> int:
    """Return a pipe for the children's stderr, which is copied to ours until `stop` is set.

    Ctrl-C reaches them too, and their tracebacks are then of no interest.
    """
    source, sink = os.pipe()

    def relay() -> None:
        while chunk := os.read(source, 1 << 16):
            if not stop.wait(RELAY_DELAY_SECONDS):
                with suppress(OSError):
                    os.write(sys.stderr.fileno(), chunk)

    threading.Thread(target=relay, daemon=True).start()
    return sink


def _keep_running(child: ChildProcess, environment: Mapping[str, str], errors: int) -> None:
    """Start the child if it is not running, after a growing wait if it keeps dying."""
    now = time.monotonic()
    status = child.process.poll() if child.process else None
    if status is not None:
        died_young = now - child.started_at < HEALTHY_SECONDS
        child.wait = min(max(2 * child.wait, 0.5), MAX_RESTART_WAIT_SECONDS) if died_young else 0.5
        child.process = None
        child.start_at = now + child.wait
        print(f"hud: the {child.name} ended with status {status}; starting it again.", file=sys.stderr, flush=True)
    if child.process is None and now >= child.start_at:
        command = module_command(child.arguments)
        child.started_at = now
        nothing = subprocess.DEVNULL
        child.process = subprocess.Popen(
            command, env=fork_safe(environment), pass_fds=child.pass_fds, stdin=nothing, stdout=nothing, stderr=errors
        )


def fork_safe(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment with what keeps forked workers from crashing in the system libraries of macOS.

    There, Python asks the system for its proxies unless a variable names some, which is not safe after a fork.
    """
    if sys.platform != "darwin":
        return dict(environment)
    names_proxies = any(name.lower().endswith("_proxy") and value for name, value in environment.items())
    return {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES", **environment, **({} if names_proxies else {"no_proxy": "*"})}


def _stop(children: Sequence[ChildProcess]) -> None:
    """Signal the children, and kill any that has not ended in its time."""
    soonest_first = sorted(children, key=lambda child: child.stop_seconds)
    running = [(child, child.process) for child in soonest_first if child.process]
    for child, process in running:
        process.send_signal(child.stop_signal)
    began = time.monotonic()
    for child, process in running:
        try:
            process.wait(max(began + child.stop_seconds - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
