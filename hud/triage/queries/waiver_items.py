"""Waivers in the form in which they leave the server: for the API, the command line, the gate and skip lists."""

from datetime import datetime
from typing import Literal, Self

from django.db.models import QuerySet
from pydantic import BaseModel, Field

from hud.ci.models import PullRequest
from hud.core.links import absolute_url, page_url
from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.triage.analysis.waivers import NO_LANE, LaneName, WaiverFacts, issues_fixed_by
from hud.triage.models import Waiver
from hud.triage.queries.waivers import open_waivers
from ingest.parsers.job_names import parse_job_name


class WaiverItem(BaseModel):
    """A waiver of one test, or of jobs."""

    id: int
    test: str | None
    job_name: str | None
    gpus: list[str] = Field(description="GPU families, `none` for no GPU, or an issue's platforms. Empty means all.")
    signatures: list[str] = Field(description="The errors that it covers. Empty means any.")
    any_error: bool
    owner: str
    reason: str
    issue: int | None
    url: str
    state: Literal["open", "ended"]
    opened_at: datetime
    expires_at: datetime | None
    ended_at: datetime | None
    end_reason: str | None

    @classmethod
    def of(cls, repository: Repository, waiver: Waiver) -> Self:
        """Describe a stored waiver."""
        if waiver.issue:
            url = f"{repository.html_url}/issues/{waiver.issue}"
        else:
            url = absolute_url(f"{page_url(repository, 'waivers')}#waiver-{waiver.pk}")
        return cls(
            id=waiver.pk,
            test=waiver.test or None,
            job_name=waiver.job_name or None,
            gpus=waiver.platforms,
            signatures=waiver.signatures,
            any_error=not waiver.signatures,
            owner=waiver.owner,
            reason=waiver.reason,
            issue=waiver.issue,
            url=url,
            state="ended" if waiver.ended_at else "open",
            opened_at=waiver.opened_at,
            expires_at=waiver.expires_at,
            ended_at=waiver.ended_at,
            end_reason=waiver.why_ended or None,
        )

    def facts(self) -> WaiverFacts:
        """Return it as the rules take it."""
        return WaiverFacts(
            self.id,
            self.opened_at,
            self.ended_at,
            job_name=self.job_name or "",
            test=self.test or "",
            platforms=self.gpus,
            issue=self.issue,
            owner=self.owner,
            signatures=self.signatures,
            url=self.url,
        )


def waivers_for_pull(repository: Repository, number: int | None) -> QuerySet[Waiver]:
    """Return the open waivers, without those of tests whose issue this pull request says it fixes."""
    body = PullRequest.objects.filter(repository=repository, number=number or 0).values_list("body", flat=True).first()
    fixed = Waiver.objects.filter(repository=repository, issue__in=issues_fixed_by(body or "")).exclude(test="")
    return open_waivers(repository).exclude(pk__in=fixed.values("pk"))


def gpu_family(name: str | None) -> str | None:
    """Return the family that a family's name, a card's name or a gfx target stands for."""
    name = (name or "").strip().lower()
    return (conventions().family_of_gfx(name) or conventions().family_named_in(name) or name) if name else None


def parse_lane(job_name: str | None) -> tuple[LaneName, int | None]:
    """Return the lane and the shard that `workflow / job (config, shard, ...)` names."""
    if not job_name:
        return NO_LANE, None
    workflow, _, rest = job_name.strip().partition(" / ")
    name = parse_job_name(rest, conventions())
    return LaneName(workflow, name.prefix, name.config, name.mode, conventions().jobs.modes), name.shard
