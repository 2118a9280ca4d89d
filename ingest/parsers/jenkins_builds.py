"""Reads the JSON of Jenkins's jobs and builds. Which fields are there depends on its version and plugins."""

import re
from collections.abc import Iterable
from datetime import timedelta

from ingest.parsers.jenkins_names import BuildName, axes_at, conclusion_of, plain_branch, unescaped
from ingest.parsers.jenkins_values import Json, moment, objects, part, span, text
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
    children = [
        (name, _listed(part(job, "lastBuild"))) for job in objects(reply, "jobs") if (name := text(job, "name"))
    ]
    builds = filter(None, map(_listed, objects(reply, "allBuilds") or objects(reply, "builds")))
    return Listing(children, list(builds), "multibranch" in text(reply, "_class").lower())


def _listed(build: Json) -> ListedBuild | None:
    number = build.get("number")
    return ListedBuild(number, moment(build, "timestamp")) if isinstance(number, int) and 0 < number < 2**31 else None


def parse_build(reply: Json, name: BuildName, repository: str, *, of_branch: bool, any_remote: bool) -> Build:
    """With `any_remote`, a checkout counts even if its address does not name the repository."""
    actions = objects(reply, "actions")
    causes = (text(cause, "_class") for action in actions for cause in objects(action, "causes"))
    of_branch = of_branch or bool(name.pull) or any(cause.startswith("jenkins.branch.") for cause in causes)
    # A matrix build also lists configurations that last ran in an earlier build.
    runs = (run for run in objects(reply, "runs") if run.get("number", name.number) == name.number)
    return Build(
        state=parse_state(reply),
        revision=_revision(reply, name, repository, of_branch, any_remote),
        of_branch=of_branch,
        is_pipeline="Workflow" in text(reply, "_class") or "builtOn" not in reply,
        configurations={axes: text(run, "result") or None for run in runs if (axes := axes_at(text(run, "url")))},
    )


def parse_state(reply: Json) -> BuildState:
    # A result can show while the build goes on.
    running = bool(reply.get("building") or reply.get("inProgress"))
    started_at = moment(reply, "timestamp")
    took = span(reply, "duration")
    waited = next(filter(None, (span(action, "queuingDurationMillis") for action in objects(reply, "actions"))), None)
    return BuildState(
        running=running,
        result=None if running else text(reply, "result") or None,
        queued_at=started_at - waited if started_at and waited else None,
        started_at=started_at,
        completed_at=started_at + took if started_at and took is not None and not running else None,
        agent=text(reply, "builtOn") or None,
    )


def _revision(reply: Json, name: BuildName, repository: str, of_branch: bool, any_remote: bool) -> Revision:
    actions = objects(reply, "actions")
    parameters = {
        text(item, "name"): text(item, "value") for action in actions for item in objects(action, "parameters")
    }
    checkout = part(_own_checkout(actions, parameters, repository, any_remote), "lastBuiltRevision")
    # A checkout can be of a merge that Jenkins made for itself, so the other two are asked first.
    heads = [part(action, "revision") for action in actions if of_branch]
    shas = [
        *(text(head, "pullHash") or text(head, "hash") for head in heads),
        parameters.get("ghprbActualCommit", ""),
        text(checkout, "SHA1"),
    ]
    sha = next((sha for sha in shas if SHA.fullmatch(sha)), "")
    refs = [
        *([unescaped(name.path[-1])] if of_branch else []),
        *(parameters.get(key, "") for key in REF_PARAMETERS),
        *(text(branch, "name") for branch in objects(checkout, "branch")),
    ]
    numbers = [
        *(match[1] or match[2] for match in map(PULL_REF.search, refs) if match),
        *(parameters.get(key, "") for key in PULL_PARAMETERS),
    ]
    changes = [
        item
        for change in (part(reply, "changeSet"), *objects(reply, "changeSets"))
        for item in objects(change, "items")
    ]
    commit = next((item for item in changes if text(item, "commitId") == sha), {})
    return Revision(
        sha=sha,
        branch=plain_branch(next(filter(None, refs), "")),
        pull=next((int(number) for number in numbers if re.fullmatch("[1-9][0-9]{0,8}", number)), None),
        message=text(commit, "msg"),
        author=text(part(commit, "author"), "fullName"),
    )


def _own_checkout(actions: list[Json], parameters: dict[str, str], repository: str, any_remote: bool) -> Json:
    """Shared libraries are checked out too."""

    def fit(checkout: Json) -> int:
        remotes = listed if isinstance(listed := checkout.get("remoteUrls"), list) else []
        spelled = (VARIABLE.sub(lambda match: parameters.get(match[1], ""), str(url)) for url in remotes)
        paths = [re.split("[/:]", url.lower().rstrip("/").removesuffix(".git")) for url in spelled]
        wanted = repository.lower().split("/")
        if any(path[-2:] == wanted for path in paths):
            return 3
        # A mirror, or a fork.
        return 2 if any(path[-1] == wanted[-1] for path in paths) else int(any_remote or not paths)

    best = max((action for action in actions if part(action, "lastBuiltRevision")), key=fit, default={})
    return best if fit(best) else {}


def parse_stages(reply: Json) -> tuple[list[Step], str | None]:
    """With the agent: that of the first stage that failed, or else the only one."""
    steps = []
    agents = set()
    blamed = []
    for stage in objects(reply, "stages"):
        status = text(stage, "status")
        started_at = moment(stage, "startTimeMillis")
        if status in ("IN_PROGRESS", "PAUSED_PENDING_INPUT"):
            steps.append(Step(text(stage, "name"), "in_progress", None, started_at, None))
        else:
            ended_at = started_at and started_at + (span(stage, "durationMillis") or timedelta())
            steps.append(Step(text(stage, "name"), COMPLETED, conclusion_of(status), started_at, ended_at))
        agent = text(stage, "execNode")
        if agent:
            agents.add(agent)
            blamed += [agent] * (steps[-1].conclusion == "failure")
    return steps, blamed[0] if blamed else agents.pop() if len(agents) == 1 else None


def find_agent(console: Iterable[bytes]) -> str | None:
    """A pipeline names its agents only in its log. Of several, none can be held to account."""
    found = (RUNNING_ON.search(line) for line in console if b"Running on " in line)
    agents = {storable(match[1].decode(errors="replace")) for match in found if match} - {CONTROLLER}
    return agents.pop() if len(agents) == 1 else None
