"""A job log as GitHub serves it: a BOM, a timestamp on every line, and steps that echo their scripts."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

DEFAULT_START = datetime(2026, 1, 1, tzinfo=UTC)


class JobLog:
    """A job log that is written line by line. `now` is the timestamp of the next line."""

    def __init__(self, start: datetime = DEFAULT_START) -> None:
        self.now = start
        self._lines: list[str] = []

    def write(self, *texts: str) -> None:
        """Append the texts, with the current timestamp on each of their lines."""
        timestamp = self.now.strftime("%Y-%m-%dT%H:%M:%S.%f0Z ")
        self._lines.extend(timestamp + line for text in texts for line in text.split("\n"))

    def wait(self, seconds: float) -> None:
        """Move the log's clock forward."""
        self.now += timedelta(seconds=seconds)

    def run(self, script: str, env: Mapping[str, str] | None = None) -> None:
        """Open a shell step. Its output follows the group."""
        lines = script.split("\n")
        self.write(f"##[group]Run {lines[0]}", *(f"\x1b[36;1m{line}\x1b[0m" for line in lines))
        self.write("shell: /usr/bin/bash -e {0}")
        self._close_group("env:", env)

    def use(self, action: str, inputs: Mapping[str, str] | None = None) -> None:
        """Open a step that uses an action."""
        self.write(f"##[group]Run {action}")
        self._close_group("with:", inputs)

    def exit(self, code: int = 1) -> None:
        """Write the line with which GitHub ends a failed step."""
        self.write(f"##[error]Process completed with exit code {code}.")

    def to_bytes(self) -> bytes:
        """Return the log as UTF-8 with a BOM."""
        return "\n".join([*self._lines, ""]).encode("utf-8-sig")

    def _close_group(self, heading: str, values: Mapping[str, str] | None) -> None:
        if values:
            self.write(heading, *(f"  {key}: {value}" for key, value in values.items()))
        self.write("##[endgroup]")


def job_log(*output: str, script: str = "make test", exit_code: int = 0, start: datetime = DEFAULT_START) -> bytes:
    """Return the log of a job with one step, which prints `output`."""
    log = JobLog(start)
    log.write("Current runner version: '2.330.0'")
    log.run(script)
    log.write(*output)
    if exit_code:
        log.exit(exit_code)
    log.write("Cleaning up orphan processes")
    return log.to_bytes()
