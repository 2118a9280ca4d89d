"""Reads the JSON of Jenkins's jobs and builds. Which fields are there depends on its version and plugins."""

import re
from collections.abc import Iterable
from datetime import timedelta

from ingest.parsers.jenkins_names import BuildName, conclusion_of, parse_axes_url, plain_branch, unescaped
from ingest.parsers.jenkins_values import Json, get_duration, get_object, get_objects, get_text, get_time
from ingest.parsers.run_parameters import build_parameters
from ingest.parsers.text import storable
from ingest.records.ci import COMPLETED, Step
from ingest.records.jenkins import Build, BuildState, ListedBuild, Listing, Revision

SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
PULL_REF = re.compile(r"(?:^|/)(?:pull|pr)/([0-9]{1,9})/(?:head|merge)$|^PR-([0-9]{1,9})\b")
PULL_PARAMETERS = ("ghprbPullId", "CHANGE_ID", "PR_ID", "PR_NUMBER")
REF_PARAMETERS = ("ghprbSourceBranch", "GIT_REMOTE_REF")
VARIABLE = re.compile(r"\$\{?(\w+)\}?")
RUNNING_ON = re.compile(rb"(?:^|\] |\d )Running on (\S+) in (?:/|[A-Za-z]:)")
CONTROLLER = "Jenkins"


def parse_listing(reply: Json) -> Listing:
    """Parse the JSON of a folder or a job into its children and its builds."""
    children = []
    for job in get_objects(reply, "jobs"):
        name = get_text(job, "name")
        if name:
            children.append((name, _listed(get_object(job, "lastBuild"))))
    builds = filter(None, map(_listed, get_objects(reply, "allBuilds") or get_objects(reply, "builds")))
    return Listing(children, list(builds), "multibranch" in get_text(reply, "_class").lower())


def _listed(build: Json) -> ListedBuild | None:
    """Parse one entry in a list of builds, or return None if it has no usable number."""
    number = build.get("number")
    return ListedBuild(number, get_time(build, "timestamp")) if isinstance(number, int) and 0 < number < 2**31 else None


def parse_build(reply: Json, name: BuildName, repository: str, *, of_branch: bool, any_remote: bool) -> Build:
    """Parse a build's JSON.

    With `any_remote`, a checkout counts even if its URL does not name the repository.
    """
    actions = get_objects(reply, "actions")
    causes = (get_text(cause, "_class") for action in actions for cause in get_objects(action, "causes"))
    of_branch = of_branch or bool(name.pull) or any(cause.startswith("jenkins.branch.") for cause in causes)
    configurations = {}
    for run in get_objects(reply, "runs"):
        axes = parse_axes_url(get_text(run, "url"))
        # A matrix build also lists configurations that last ran in an earlier build.
        if axes and run.get("number", name.number) == name.number:
            configurations[axes] = get_text(run, "result") or None
    return Build(
        state=parse_state(reply),
        revision=_revision(reply, name, repository, of_branch, any_remote),
        of_branch=of_branch,
        is_pipeline="Workflow" in get_text(reply, "_class") or "builtOn" not in reply,
        configurations=configurations,
        parameters=build_parameters(_parameters(actions)),
    )


def parse_state(reply: Json) -> BuildState:
    """Parse a build's progress, times and agent from its JSON."""
    # A result can show while the build goes on.
    running = bool(reply.get("building") or reply.get("inProgress"))
    started_at = get_time(reply, "timestamp")
    took = get_duration(reply, "duration")
    waited = next(
        filter(None, (get_duration(action, "queuingDurationMillis") for action in get_objects(reply, "actions"))), None
    )
    return BuildState(
        running=running,
        result=None if running else get_text(reply, "result") or None,
        queued_at=started_at - waited if started_at and waited else None,
        started_at=started_at,
        completed_at=started_at + took if started_at and took is not None and not running else None,
        agent=get_text(reply, "builtOn") or None,
    )


def _revision(reply: Json, name: BuildName, repository: str, of_branch: bool, any_remote: bool) -> Revision:
    """Return the commit, branch and pull request that a build tested, from whichever plugin recorded them."""
    actions = get_objects(reply, "actions")
    parameters = _parameters(actions)
    checkout = get_object(_repository_checkout(actions, parameters, repository, any_remote), "lastBuiltRevision")

    # A checkout can be of a merge that Jenkins made for itself, so the other two sources come first.
    heads = [get_object(action, "revision") for action in actions] if of_branch else []
    shas = [get_text(head, "pullHash") or get_text(head, "hash") for head in heads]
    shas += [parameters.get("ghprbActualCommit", ""), get_text(checkout, "SHA1")]
    sha = next(filter(SHA.fullmatch, shas), "")

    refs = [unescaped(name.path[-1])] if of_branch else []
    refs += [parameters.get(key, "") for key in REF_PARAMETERS]
    refs += [get_text(branch, "name") for branch in get_objects(checkout, "branch")]

    commit = _changed_commit(reply, sha)
    return Revision(
        sha=sha,
        branch=plain_branch(next(filter(None, refs), "")),
        pull=_pull_number(refs, parameters),
        message=get_text(commit, "msg"),
        author=get_text(get_object(commit, "author"), "fullName"),
    )


def _parameters(actions: list[Json]) -> dict[str, str]:
    """Return a build's parameters by name."""
    items = (item for action in actions for item in get_objects(action, "parameters"))
    return {get_text(item, "name"): get_text(item, "value") for item in items}


def _pull_number(refs: list[str], parameters: dict[str, str]) -> int | None:
    """Return the number of the pull request that a ref names, or else a build parameter."""
    numbers = [match[1] or match[2] for match in map(PULL_REF.search, refs) if match]
    numbers += [parameters.get(key, "") for key in PULL_PARAMETERS]
    return next((int(number) for number in numbers if re.fullmatch("[1-9][0-9]{0,8}", number)), None)


def _changed_commit(build: Json, sha: str) -> Json:
    """Return a commit's entry in a build's change sets, or an empty one."""
    for change_set in (get_object(build, "changeSet"), *get_objects(build, "changeSets")):
        for commit in get_objects(change_set, "items"):
            if get_text(commit, "commitId") == sha:
                return commit
    return {}


def _repository_checkout(actions: list[Json], parameters: dict[str, str], repository: str, any_remote: bool) -> Json:
    """Return the action that checked out the repository, or an empty one. Shared libraries are checked out too."""
    wanted = repository.lower().split("/")

    def url_parts(remote: object) -> list[str]:
        url = VARIABLE.sub(lambda match: parameters.get(match[1], ""), str(remote))
        return re.split("[/:]", url.lower().rstrip("/").removesuffix(".git"))

    def score(checkout: Json) -> int:
        remotes = checkout.get("remoteUrls")
        paths = [url_parts(remote) for remote in remotes] if isinstance(remotes, list) else []
        if any(path[-2:] == wanted for path in paths):
            return 3
        # A mirror, or a fork.
        if any(path[-1] == wanted[-1] for path in paths):
            return 2
        return 1 if any_remote or not paths else 0

    best = max((action for action in actions if get_object(action, "lastBuiltRevision")), key=score, default={})
    return best if score(best) else {}


def parse_stages(reply: Json) -> tuple[list[Step], str | None]:
    """Return a pipeline's stages as steps, and its agent: that of the first failed stage, or else the only one."""
    steps = []
    agents = set()
    failed_agents = []
    for stage in get_objects(reply, "stages"):
        status = get_text(stage, "status")
        started_at = get_time(stage, "startTimeMillis")
        if status in ("IN_PROGRESS", "PAUSED_PENDING_INPUT"):
            steps.append(Step(get_text(stage, "name"), "in_progress", None, started_at, None))
        else:
            ended_at = started_at and started_at + (get_duration(stage, "durationMillis") or timedelta())
            steps.append(Step(get_text(stage, "name"), COMPLETED, conclusion_of(status), started_at, ended_at))
        agent = get_text(stage, "execNode")
        if agent:
            agents.add(agent)
            if steps[-1].conclusion == "failure":
                failed_agents.append(agent)
    if failed_agents:
        return steps, failed_agents[0]
    return steps, agents.pop() if len(agents) == 1 else None


def find_agent(console: Iterable[bytes]) -> str | None:
    """Return the agent that a console log names, or None unless there is exactly one.

    A pipeline names its agents only in its log. Of several, none can be blamed.
    """
    matches = (RUNNING_ON.search(line) for line in console if b"Running on " in line)
    agents = {storable(match[1].decode(errors="replace")) for match in matches if match} - {CONTROLLER}
    return agents.pop() if len(agents) == 1 else None
