"""What an upload says of its job. The API's fields and the flags of `hud upload` are both made from this."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from hud.core.services.conventions import conventions
from ingest.parsers import jenkins_names
from ingest.parsers.ancestry import parse_ancestry
from ingest.parsers.text import storable

SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
SHARD = re.compile(r"([0-9]{1,3}) ?(?:/|of) ?([0-9]{1,3})")
RESULTS = {
    **{word.lower(): conclusion for word, conclusion in jenkins_names.CONCLUSIONS.items()},
    **{word: word for word in ("cancelled", "skipped", "timed_out")},
    **dict.fromkeys(("passed", "pass", "ok"), "success"),
    "fail": "failure",
    "canceled": "cancelled",
}
EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
CLOCK_SLACK = timedelta(hours=1)
MAX_ANCESTRY_LENGTH = 1_000_000


def _optional_field(description: str, **rules: Any) -> Any:
    return Field(None, description=description, **rules)


class UploadFacts(BaseModel):
    """The optional details of an uploaded job: its commit, lane, machine, result and times."""

    model_config = ConfigDict(str_max_length=500)

    sha: str | None = _optional_field("the commit that was tested, in full")
    branch: str | None = _optional_field("default: the repository's default branch")
    pr: int | None = _optional_field("the pull request's number", gt=0, lt=2**31)
    lane: str | None = _optional_field("the job's name, the same from run to run; default: tests")
    shard: str | None = _optional_field("such as 2/6")
    workflow: str | None = _optional_field("the name of a group of lanes; default: Uploads")
    host: str | None = _optional_field("the machine that ran the job")
    node: str | None = _optional_field("the Kubernetes node behind a pod")
    pool: str | None = _optional_field("the machine's label")
    gpu: str | None = _optional_field("the GPU family or target, such as mi300 or gfx942")
    image: str | None = _optional_field("the container image")
    result: str | None = _optional_field("success, failure, cancelled, skipped, timed_out or an exit status")
    run: str | None = _optional_field("any id of the CI's run; uploads with the same run, lane and host are one job")
    attempt: int | None = _optional_field("of the run; default: 1", gt=0, le=1000)
    url: str | None = _optional_field("the run's page on its own CI")
    started: datetime | None = _optional_field("when the job started, in ISO 8601")
    finished: datetime | None = _optional_field("when it ended; default: now")
    title: str | None = _optional_field("the commit's subject")
    author: str | None = _optional_field("the commit's author")
    committed: datetime | None = _optional_field("the commit's time")
    target: str | None = _optional_field("the branch that the pull request is for")
    merge_base: str | None = _optional_field("the commit at which the pull request left that branch")
    ancestry: str | None = _optional_field(
        "the commit and its ancestors, as `git rev-list --first-parent` prints them", max_length=MAX_ANCESTRY_LENGTH
    )

    @field_validator("*", mode="before")
    @classmethod
    def _blank_is_absent(cls, value: object) -> object:
        """Treat blank text, which an unset shell variable gives, as absent."""
        if isinstance(value, str):
            return storable(value).strip() or None
        return value

    @field_validator("sha", "merge_base")
    @classmethod
    def _whole_sha(cls, value: str | None) -> str | None:
        if value and not SHA.fullmatch(value.lower()):
            raise ValueError(f"{value!r} is not a whole commit SHA; `git rev-parse` gives one")
        return value and value.lower()

    @field_validator("ancestry")
    @classmethod
    def _starts_at_the_commit(cls, value: str | None, info: ValidationInfo) -> str | None:
        if value and parse_ancestry(value, datetime.now(UTC))[0].sha != info.data.get("sha"):
            raise ValueError("its first line must be the commit that was tested")
        return value

    @field_validator("branch", "target")
    @classmethod
    def _plain_branch(cls, value: str | None) -> str | None:
        return value and jenkins_names.plain_branch(value)

    @field_validator("shard")
    @classmethod
    def _shard_of_all(cls, value: str | None) -> str | None:
        """Normalize `2/6` or `2 of 6` to `2/6`."""
        if value is None:
            return None
        match = SHARD.fullmatch(value)
        if match:
            shard, num_shards = map(int, match.groups())
            if 1 <= shard <= num_shards:
                return f"{shard}/{num_shards}"
        raise ValueError(f"{value!r} is not a shard; write it as 2/6, counting from 1")

    @field_validator("gpu")
    @classmethod
    def _family(cls, value: str | None) -> str | None:
        """Convert a gfx target or a card's name to its GPU family. An unknown name is kept, in lower case."""
        return value and (conventions().family_of_gfx(value) or conventions().family_named_in(value) or value.lower())

    @field_validator("result")
    @classmethod
    def _conclusion(cls, value: str | None) -> str | None:
        """Convert an exit status or a word for a result to GitHub's conclusion."""
        if value and value.isdecimal():
            return "failure" if int(value) else "success"
        if value and value.lower() not in RESULTS:
            raise ValueError(f"{value!r} is not success, failure, cancelled, skipped, timed_out or an exit status")
        return value and RESULTS[value.lower()]

    @field_validator("url")
    @classmethod
    def _http_url(cls, value: str | None) -> str | None:
        if value and not value.startswith(("http://", "https://")):
            raise ValueError(f"{value!r} does not start with http:// or https://")
        return value

    @field_validator("started", "finished", "committed")
    @classmethod
    def _past(cls, value: datetime | None) -> datetime | None:
        """Reject a time that is in the future or implausibly old. One without a zone is in UTC.

        Every window ends at the newest job, so one from the future would hide the rest.
        """
        if value is None:
            return None
        if not value.tzinfo:
            value = value.replace(tzinfo=UTC)
        if not EARLIEST < value < datetime.now(UTC) + CLOCK_SLACK:
            raise ValueError(f"{value.isoformat()} is in the future, or before {EARLIEST.year}")
        return value
