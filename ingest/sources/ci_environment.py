"""What the machine that ran a job knows of it: from the variables of GitHub Actions or Jenkins, and from git."""

import re
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import orjson

from ingest.monitor import NODE_VARIABLES
from ingest.parsers.ancestry import LOG_FORMAT, MAX_COMMITS, MAX_LINE_LENGTH

REMOTE = re.compile(r"([\w-]+/[\w.-]+?)(?:\.git)?/?$", re.ASCII)
FIRST_PARENT = re.compile(r"tree \w+\nparent (\w+)")
GIT_SECONDS = 10


def from_environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the upload fields, and `repo`, that the variables of GitHub Actions or Jenkins give."""
    if variables.get("GITHUB_ACTIONS") or variables.get("GITHUB_RUN_ID"):
        fields = _actions(variables)
    elif variables.get("JENKINS_URL") or variables.get("JENKINS_HOME") or variables.get("BUILD_TAG"):
        fields = _jenkins(variables)
    else:
        fields = {}
    return {name: str(value) for name, value in fields.items() if value}


def _actions(variables: Mapping[str, str]) -> dict[str, object]:
    """Return the upload fields that the variables of GitHub Actions give. Unknown ones are empty."""
    get = variables.get
    pull = _event_pull(get("GITHUB_EVENT_PATH", ""))
    number = re.match(r"refs/pull/(\d+)/", get("GITHUB_REF", ""))
    repository = get("GITHUB_REPOSITORY")
    run = get("GITHUB_RUN_ID")
    server = get("GITHUB_SERVER_URL", "https://github.com")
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
        "node": next(filter(None, map(get, NODE_VARIABLES)), None),
        "run": run,
        "attempt": get("GITHUB_RUN_ATTEMPT"),
        "url": f"{server}/{repository}/actions/runs/{run}" if repository and run else None,
    }


def _event_pull(path: str) -> dict[str, Any]:
    """Return the pull request in the event file that GitHub Actions writes, or an empty dict."""
    try:
        return dict(orjson.loads(Path(path).read_bytes())["pull_request"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _jenkins(variables: Mapping[str, str]) -> dict[str, object]:
    """Return the upload fields that the variables of Jenkins give. Unknown ones are empty."""
    get = variables.get
    # With no URL configured, Jenkins sets no BUILD_URL, which otherwise names the build and the lane.
    fallback = {} if get("BUILD_URL") else {"workflow": "Jenkins", "lane": get("JOB_NAME"), "run": get("BUILD_TAG")}
    return {
        "repo": _repository_at(get("GIT_URL", "")),
        "sha": get("ghprbActualCommit") or get("GIT_COMMIT"),
        "branch": get("CHANGE_BRANCH") or get("ghprbSourceBranch") or get("BRANCH_NAME") or get("GIT_BRANCH"),
        "pr": get("CHANGE_ID") or get("ghprbPullId"),
        "target": get("CHANGE_TARGET") or get("ghprbTargetBranch"),
        "host": get("NODE_NAME"),
        "url": get("BUILD_URL"),
        **fallback,
    }


def from_git(folder: Path, known: Mapping[str, str]) -> dict[str, str]:
    """Return the upload fields that the checkout around `folder` gives for the commit in `known`, or for HEAD."""

    def git(*arguments: str) -> str:
        try:
            done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, timeout=GIT_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            return ""
        return "" if done.returncode else done.stdout.decode(errors="replace").strip()

    described = git(
        "show", "-s", "--format=%H%n%cI%n%an%n%s", "--end-of-options", f"{known.get('sha', 'HEAD')}^{{commit}}"
    )
    fields = dict(zip(("sha", "committed", "author", "title"), described.splitlines(), strict=False))
    fields["repo"] = _repository_at(git("remote", "get-url", "origin"))
    if "sha" not in known:
        fields["branch"] = git("branch", "--show-current")
    if "sha" in fields and "pr" in known:
        fields["merge_base"] = git("merge-base", fields["sha"], f"origin/{known.get('target', 'HEAD')}")
    fields = {name: value[:500] for name, value in fields.items()}
    if "sha" in fields and "pr" not in known:
        fields["ancestry"] = _ancestry(git, fields["sha"])
    return {name: value for name, value in fields.items() if value}


def _ancestry(git: Callable[..., str], sha: str) -> str:
    """Return the commit's first-parent history, as far as the checkout has it."""
    log = git("log", "--first-parent", "--no-show-signature", f"-{MAX_COMMITS}", f"--format={LOG_FORMAT}", sha, "--")
    if not log:
        return ""
    lines = [line[:MAX_LINE_LENGTH] for line in log.split("\n")]
    # A shallow clone hides its oldest commit's parent from the log, but the commit itself still names it.
    parent = FIRST_PARENT.match(git("cat-file", "commit", lines[-1].partition("\t")[0]))
    return "\n".join([*lines, parent[1]] if parent else lines)


def _repository_at(remote: str) -> str:
    """Return OWNER/NAME from the URL of a git remote, or an empty string."""
    match = REMOTE.search(remote)
    return match[1] if match else ""
