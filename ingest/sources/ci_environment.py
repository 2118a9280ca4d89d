"""What the machine that ran a job knows of it: from the variables of GitHub Actions or Jenkins, and from git."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson

REMOTE = re.compile(r"([\w-]+/[\w.-]+?)(?:\.git)?/?$", re.ASCII)
GIT_SECONDS = 10


def from_environment(variables: Mapping[str, str]) -> dict[str, str]:
    """By the names of an upload's fields, and `repo`."""
    if variables.get("GITHUB_ACTIONS") or variables.get("GITHUB_RUN_ID"):
        found = _actions(variables)
    elif variables.get("JENKINS_URL") or variables.get("JENKINS_HOME") or variables.get("BUILD_TAG"):
        found = _jenkins(variables)
    else:
        found = {}
    return {name: str(value) for name, value in found.items() if value}


def _actions(variables: Mapping[str, str]) -> dict[str, object]:
    get = variables.get
    pull = _event_pull(get("GITHUB_EVENT_PATH", ""))
    number = re.match(r"refs/pull/(\d+)/", get("GITHUB_REF", ""))
    repository = get("GITHUB_REPOSITORY")
    run = get("GITHUB_RUN_ID")
    return {
        "repo": repository,
        # For a pull request, GITHUB_SHA is a merge commit that is on no branch.
        "sha": pull.get("head", {}).get("sha") or get("GITHUB_SHA"),
        "branch": get("GITHUB_HEAD_REF") or get("GITHUB_REF_NAME") or get("GITHUB_REF"),
        "pr": pull.get("number") or (number and number[1]),
        "target": get("GITHUB_BASE_REF"),
        "workflow": get("GITHUB_WORKFLOW"),
        "lane": get("GITHUB_JOB"),
        "host": get("RUNNER_NAME"),
        "run": run,
        "attempt": get("GITHUB_RUN_ATTEMPT"),
        "url": repository
        and run
        and f"{get('GITHUB_SERVER_URL', 'https://github.com')}/{repository}/actions/runs/{run}",
    }


def _event_pull(path: str) -> dict[str, Any]:
    try:
        return dict(orjson.loads(Path(path).read_bytes())["pull_request"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _jenkins(variables: Mapping[str, str]) -> dict[str, object]:
    get = variables.get
    # Without an address of its own, Jenkins sets no BUILD_URL, which otherwise names the build and the lane.
    unaddressed = {} if get("BUILD_URL") else {"workflow": "Jenkins", "lane": get("JOB_NAME"), "run": get("BUILD_TAG")}
    return {
        "repo": _repository_at(get("GIT_URL", "")),
        "sha": get("ghprbActualCommit") or get("GIT_COMMIT"),
        "branch": get("CHANGE_BRANCH") or get("ghprbSourceBranch") or get("BRANCH_NAME") or get("GIT_BRANCH"),
        "pr": get("CHANGE_ID") or get("ghprbPullId"),
        "target": get("CHANGE_TARGET") or get("ghprbTargetBranch"),
        "host": get("NODE_NAME"),
        "url": get("BUILD_URL"),
        **unaddressed,
    }


def from_git(folder: Path, known: Mapping[str, str]) -> dict[str, str]:
    """What the checkout around `folder` says of the commit in `known`, or else of its own."""

    def git(*arguments: str) -> str:
        try:
            done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, timeout=GIT_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            return ""
        return "" if done.returncode else done.stdout.decode(errors="replace").strip()

    described = git(
        "show", "-s", "--format=%H%n%cI%n%an%n%s", "--end-of-options", f"{known.get('sha', 'HEAD')}^{{commit}}"
    )
    found = dict(zip(("sha", "committed", "author", "title"), described.splitlines(), strict=False))
    found["repo"] = _repository_at(git("remote", "get-url", "origin"))
    if "sha" not in known:
        found["branch"] = git("branch", "--show-current")
    if "sha" in found and "pr" in known:
        found["merge_base"] = git("merge-base", found["sha"], f"origin/{known.get('target', 'HEAD')}")
    return {name: value[:500] for name, value in found.items() if value}


def _repository_at(remote: str) -> str:
    return match[1] if (match := REMOTE.search(remote)) else ""
