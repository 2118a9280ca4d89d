"""Parses GitHub's JSON objects into records. A malformed object raises one of `MALFORMED_ERRORS`."""

from collections.abc import Mapping
from typing import Any

from ingest.parsers.github_values import as_id, as_number, as_sha, optional_time, required_time, text_at
from ingest.parsers.text import storable
from ingest.records.ci import (
    ArtifactRecord,
    CommitComparison,
    CommitRecord,
    JobRecord,
    PullRecord,
    RepositoryRecord,
    RunRecord,
    Step,
    WorkflowRecord,
)

Json = Mapping[str, Any]

KNOWN_VALUES: dict[str, set[str | None]] = {
    "status": {"queued", "in_progress", "completed", "waiting", "requested", "pending"},
    "conclusion": {
        None,
        "success",
        "failure",
        "neutral",
        "cancelled",
        "skipped",
        "timed_out",
        "action_required",
        "stale",
        "startup_failure",
    },
}


def read_repository(item: Json) -> RepositoryRecord:
    """Parse a repository. It counts as private unless GitHub says otherwise."""
    return RepositoryRecord(
        id=as_id(item["id"]),
        full_name=storable(item["full_name"]),
        default_branch=storable(item["default_branch"]),
        private=bool(item.get("private", True)),
        html_url=text_at(item, "html_url"),
        fork_of=text_at(item, "parent", "full_name"),
    )


def read_workflow(item: Json) -> WorkflowRecord:
    """Parse a workflow."""
    return WorkflowRecord(as_id(item["id"]), text_at(item, "name"), text_at(item, "path").rpartition("/")[2])


def read_run(item: Json) -> RunRecord:
    """Parse a workflow run."""
    repository = item.get("repository") or {}
    head_repository = text_at(item, "head_repository", "full_name")
    created_at = required_time(item["created_at"])
    branch = text_at(item, "head_branch")
    event = text_at(item, "event")
    if head_repository:
        from_fork = head_repository.lower() != text_at(repository, "full_name").lower()
    else:
        # A deleted fork leaves no head repository.
        from_fork = event.startswith("pull_request")
    return RunRecord(
        id=as_id(item["id"]),
        workflow_id=as_id(item.get("workflow_id") or 0),
        workflow=text_at(item, "name") or text_at(item, "path").rpartition("/")[2],
        title=text_at(item, "display_title"),
        attempt=as_number(item.get("run_attempt") or 1),
        number=as_id(item.get("run_number") or 0),
        event=event,
        branch=branch,
        head_repository=head_repository,
        from_fork=from_fork,
        open_pulls=[
            as_number(pull["number"])
            for pull in item.get("pull_requests") or ()
            if text_at(pull, "base", "repo", "id") == text_at(repository, "id")
            and text_at(pull, "head", "ref") == branch
        ],
        commit=CommitRecord(
            sha=as_sha(item["head_sha"]),
            message=text_at(item, "head_commit", "message"),
            author=text_at(item, "head_commit", "author", "name"),
            committed_at=optional_time(text_at(item, "head_commit", "timestamp")) or created_at,
        ),
        status=text_at(item, "status"),
        conclusion=text_at(item, "conclusion") or None,
        created_at=created_at,
        updated_at=optional_time(item.get("updated_at")) or created_at,
    )


def read_job(item: Json) -> JobRecord:
    """Parse a job with its steps. An unknown status or an unreadable time is reported in its `problems`."""
    check_run = text_at(item, "check_run_url").rpartition("/")[2]
    values = {"status": text_at(item, "status"), "conclusion": text_at(item, "conclusion") or None}
    problems = [
        f"GitHub gave the unknown {name} {value!r}" for name, value in values.items() if value not in KNOWN_VALUES[name]
    ]
    times = {name: optional_time(item.get(name)) for name in ("created_at", "started_at", "completed_at")}
    problems += [f"GitHub gave {item[name]!r} as {name}" for name in times if item.get(name) and not times[name]]
    return JobRecord(
        id=as_id(item["id"]),
        attempt=as_number(item.get("run_attempt") or 1),
        name=text_at(item, "name"),
        status=text_at(item, "status"),
        conclusion=values["conclusion"],
        created_at=times["created_at"],
        started_at=times["started_at"],
        completed_at=times["completed_at"],
        labels=[storable(str(label)) for label in item.get("labels") or ()],
        runner_name=text_at(item, "runner_name") or None,
        runner_group=text_at(item, "runner_group_name") or None,
        steps=[_read_step(step) for step in item.get("steps") or ()],
        check_run_id=as_id(check_run if check_run.isdecimal() else item["id"]),
        problems=problems,
    )


def _read_step(item: Json) -> Step:
    return Step(
        name=text_at(item, "name"),
        status=text_at(item, "status"),
        conclusion=text_at(item, "conclusion") or None,
        started_at=optional_time(item.get("started_at")),
        completed_at=optional_time(item.get("completed_at")),
    )


def read_commit(item: Json) -> CommitRecord:
    """Parse a commit. Its author is a GitHub login where there is one, and otherwise git's name."""
    return CommitRecord(
        sha=as_sha(item["sha"]),
        message=text_at(item, "commit", "message"),
        author=text_at(item, "author", "login") or text_at(item, "commit", "author", "name"),
        committed_at=required_time(text_at(item, "commit", "committer", "date")),
        parent=as_sha(item["parents"][0]["sha"]) if item.get("parents") else None,
    )


def read_pull(item: Json) -> PullRecord:
    """Parse a pull request."""
    created_at = required_time(item["created_at"])
    return PullRecord(
        number=as_number(item["number"]),
        title=text_at(item, "title"),
        body=text_at(item, "body"),
        author=text_at(item, "user", "login"),
        state=text_at(item, "state"),
        labels=[text_at(label, "name") for label in item.get("labels") or ()],
        base_branch=text_at(item, "base", "ref"),
        base_sha=as_sha(text_at(item, "base", "sha")),
        head_repository=text_at(item, "head", "repo", "full_name"),
        head_branch=text_at(item, "head", "ref"),
        head_sha=as_sha(text_at(item, "head", "sha")),
        # Until the PR merges, this field names a test merge.
        merge_commit_sha=(as_sha(text_at(item, "merge_commit_sha")) or None) if item.get("merged_at") else None,
        created_at=created_at,
        updated_at=optional_time(item.get("updated_at")) or created_at,
        closed_at=optional_time(item.get("closed_at")),
        merged_at=optional_time(item.get("merged_at")),
    )


def read_artifact(item: Json) -> ArtifactRecord:
    """Parse an artifact."""
    return ArtifactRecord(
        id=as_id(item["id"]),
        name=text_at(item, "name"),
        size=as_id(item.get("size_in_bytes") or 0),
        expired=bool(item.get("expired")),
        created_at=optional_time(item.get("created_at")),
    )


def read_comparison(item: Json) -> CommitComparison:
    """Parse a comparison of two commits."""
    return CommitComparison(read_commit(item["merge_base_commit"]), read_changed_files(item))


def read_changed_files(item: Json) -> list[str]:
    """Return the paths of the files in a commit or a comparison."""
    return [read_file_name(file) for file in item.get("files") or ()]


def read_file_name(item: Json) -> str:
    """Return the path of one changed file."""
    return text_at(item, "filename")


def read_failure_annotation(item: Json) -> str | None:
    """Return an annotation's message, or None unless its level is `failure`."""
    return text_at(item, "message") if item.get("annotation_level") == "failure" else None
