"""Which part of a repository's CI is read."""

import functools
import re
import tomllib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib.resources import files
from typing import Any

RELEASE_BRANCHES = ("release/*", "releases/*", "release-*")
LISTED = re.compile(r"(?:[^,;(]|\([^)]*\)?)+")


@dataclass(frozen=True)
class Scope:
    """The workflows, jobs and branches to read, as globs that ignore case. An empty list leaves nothing out."""

    workflows: Sequence[str] = ()
    jobs: Sequence[str] = ()
    """Matched against the job's name, with and without `workflow / ` in front."""
    branches: Sequence[str] = ()
    """Pull requests are read whatever their branch."""
    focus: Sequence[str] = ()
    """The GPU families whose passing jobs are read in full, as failed jobs always are."""
    baseline_jobs: Sequence[str] = ()
    """Globs of `workflow / job`, which are read in full in the one run a day that is the baseline for parity."""

    def has_workflow(self, name: str, file: str) -> bool:
        """Return whether a workflow is in scope, by its name or its file's."""
        return not self.workflows or matches_globs(name, self.workflows) or matches_globs(file, self.workflows)

    def has_job(self, workflow: str, name: str) -> bool:
        """Return whether a job is in scope."""
        return not self.jobs or matches_globs(name, self.jobs) or matches_globs(f"{workflow} / {name}", self.jobs)

    def has_baseline_in(self, workflow: str) -> bool:
        """Return whether a workflow has baseline jobs."""
        return matches_globs(workflow, (glob.partition(" / ")[0] for glob in self.baseline_jobs))

    def is_baseline_job(self, workflow: str, name: str) -> bool:
        """Return whether a job of a baseline run is one of those to read."""
        return matches_globs(f"{workflow} / {name}", self.baseline_jobs)

    def has_branch(self, name: str) -> bool:
        """Return whether a branch is in scope."""
        return not self.branches or matches_globs(name, self.branches)

    def focuses_on(self, gpu: str | None) -> bool:
        """Return whether passing jobs on this GPU family are read in full."""
        return not self.focus or gpu in self.focus

    def describe(self) -> str:
        """Return the globs as one line for a user, or an empty string if nothing is left out."""
        parts = {"workflows": self.workflows, "jobs": self.jobs, "branches": self.branches}
        return "; ".join(f"{name} {', '.join(globs)}" for name, globs in parts.items() if globs)


def matches_globs(name: str, globs: Iterable[str]) -> bool:
    """Return whether the name equals or matches any of the globs, ignoring case. One may list several, as `a, b`."""
    name = name.lower()
    return any(name == glob or fnmatchcase(name, glob) for line in globs for glob in _readings(line))


def unmatched_globs(names: Collection[str], globs: Iterable[str]) -> list[str]:
    """Return the globs that match none of the names. Those that one line lists are returned one by one."""
    unmatched = []
    for line in globs:
        whole, *parts = _readings(line)
        if not any(name.lower() == whole or fnmatchcase(name.lower(), whole) for name in names):
            unmatched += [part for part in parts or [whole] if not any(matches_globs(name, [part]) for name in names)]
    return unmatched


@functools.lru_cache(maxsize=1024)
def _readings(line: str) -> tuple[str, ...]:
    """Return the line, since a name may have a comma, and its parts between the commas that are outside brackets."""
    parts = (part.strip() for part in LISTED.findall(line.lower()))
    return tuple(dict.fromkeys([line.lower(), *filter(None, parts)]))


def with_renamed_workflow(job_name: str, old: str, new: str) -> str:
    """Return a name like `workflow / job`, or the workflow's alone, as it is once the workflow is renamed."""
    return new + job_name[len(old) :] if f"{job_name} / ".lower().startswith(f"{old} / ".lower()) else job_name


def preset_for(full_name: str) -> dict[str, Any]:
    """Return the built-in settings for the repository OWNER/NAME, which are empty for most."""
    return dict(_presets().get(full_name.lower(), {}))


@functools.cache
def _presets() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files("ingest").joinpath("presets.toml").read_text(encoding="utf-8"))
