"""What an upload says of its job. The API's fields and the flags of `hud upload` are both made from this."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from hud.core.services.conventions import conventions
from ingest.parsers import jenkins_names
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


def _about(description: str, **rules: Any) -> Any:
    return Field(None, description=description, **rules)


class UploadFacts(BaseModel):
    model_config = ConfigDict(str_max_length=500)

    sha: str | None = _about("the commit that was tested, in full")
    branch: str | None = _about("default: the repository's default branch")
    pr: int | None = _about("the pull request's number", gt=0, lt=2**31)
    lane: str | None = _about("the job's name, the same from run to run; default: tests")
    shard: str | None = _about("such as 2/6")
    workflow: str | None = _about("the name of a group of lanes; default: Uploads")
    host: str | None = _about("the machine that ran the job")
    pool: str | None = _about("the machine's label")
    gpu: str | None = _about("the GPU family or target, such as mi300 or gfx942")
    image: str | None = _about("the container image")
    result: str | None = _about("success, failure, cancelled, skipped, timed_out or an exit status")
    run: str | None = _about("any id of the CI's run; uploads with the same run, lane and host are one job")
    attempt: int | None = _about("of the run; default: 1", gt=0, le=1000)
    url: str | None = _about("the run's page on its own CI")
    started: datetime | None = _about("when the job started, in ISO 8601")
    finished: datetime | None = _about("when it ended; default: now")
    title: str | None = _about("the commit's subject")
    author: str | None = _about("the commit's author")
    committed: datetime | None = _about("the commit's time")
    target: str | None = _about("the branch that the pull request is for")
    merge_base: str | None = _about("the commit at which the pull request left that branch")

    @field_validator("*", mode="before")
    @classmethod
    def _blank_is_absent(cls, value: object) -> object:
        """As a variable that is not set gives it."""
        return storable(value).strip() or None if isinstance(value, str) else value

    @field_validator("sha", "merge_base")
    @classmethod
    def _whole_sha(cls, value: str | None) -> str | None:
        if value and not SHA.fullmatch(value.lower()):
            raise ValueError(f"{value!r} is not a whole commit SHA; `git rev-parse` gives one")
        return value and value.lower()

    @field_validator("branch", "target")
    @classmethod
    def _plain_branch(cls, value: str | None) -> str | None:
        return value and jenkins_names.plain_branch(value)

    @field_validator("shard")
    @classmethod
    def _shard_of_all(cls, value: str | None) -> str | None:
        if value is None:
            return None
        match = SHARD.fullmatch(value)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise ValueError(f"{value!r} is not a shard; write it as 2/6, counting from 1")
        return f"{int(match[1])}/{int(match[2])}"

    @field_validator("gpu")
    @classmethod
    def _family(cls, value: str | None) -> str | None:
        return value and (conventions().family_of_gfx(value) or conventions().family_named_in(value) or value.lower())

    @field_validator("result")
    @classmethod
    def _conclusion(cls, value: str | None) -> str | None:
        if value and value.isdecimal():
            return "failure" if int(value) else "success"
        if value and value.lower() not in RESULTS:
            raise ValueError(f"{value!r} is not success, failure, cancelled, skipped, timed_out or an exit status")
        return value and RESULTS[value.lower()]

    @field_validator("url")
    @classmethod
    def _web_address(cls, value: str | None) -> str | None:
        if value and not value.startswith(("http://", "https://")):
            raise ValueError(f"{value!r} does not start with http:// or https://")
        return value

    @field_validator("started", "finished", "committed")
    @classmethod
    def _past(cls, value: datetime | None) -> datetime | None:
        """Every window ends at the newest job, so one from the future would hide the rest."""
        value = value and (value if value.tzinfo else value.replace(tzinfo=UTC))
        if value and not EARLIEST < value < datetime.now(UTC) + CLOCK_SLACK:
            raise ValueError(f"{value.isoformat()} is in the future, or before {EARLIEST.year}")
        return value
