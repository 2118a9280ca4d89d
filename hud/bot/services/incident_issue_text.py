"""The title, labels and text of an incident's issue."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hud.bot.services.issue_passes import hardware_without_passes
from hud.bot.services.issue_text import family_name
from hud.bot.services.links import absolute_page_url, history_url, incident_url
from hud.ci.models import Job
from hud.core.analysis.formatting import count_text, truncate
from hud.core.analysis.markdown import code_block, escape_text, inline_code, link, shell_block
from hud.core.models.digests import digest_of
from hud.core.queries.paging import page_of_rows
from hud.owners.analysis import is_handle
from hud.owners.queries import owners_of_tests
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.models import Incident
from hud.triage.queries.incidents import IncidentSummary, incident_failures, incident_suspects
from ingest.parsers.bot_commands import MARKER_START

MAX_TITLE_LENGTH = 200
MAX_LISTED = 10
MAX_LABEL_LENGTH = 50
MAX_EXAMPLES = 20
VERSION_FIELDS = {"ROCm": "rocm", "Driver": "driver", "Image": "image"}


@dataclass(frozen=True)
class IssueContent:
    """What an incident's issue should say now."""

    title: str
    body: str
    labels: list[str]
    findings_digest: str
    """Changes with the findings, and not with the counts alone."""
    is_fixed: bool
    """The incident is resolved, and has had passes on all the hardware that it hit."""

    @property
    def text_digest(self) -> str:
        """A hash of the title and the text."""
        return digest_of(self.title, self.body)


def issue_marker(key: str) -> str:
    """Return the hidden line by which the issue is found again if GitHub's answer is lost."""
    return f"{MARKER_START} incident {key} -->"


def successor_of(incident: Incident) -> Incident | None:
    """Return the incident that has this one's failures now, if it was merged or superseded."""
    successor = incident.superseded_by if incident.withdrawn else incident.merged_into
    return successor and (successor.merged_into or successor)


def issue_content(summary: IncidentSummary, key: str = "") -> IssueContent:
    """Write the issue of an incident, with the marker for `key`."""
    incident = summary.incident
    repository = incident.repository
    owners = owners_of_tests(repository, summary.owned_tests)
    is_resolved = summary.state == "resolved"
    waiting = hardware_without_passes(summary) if is_resolved else []
    findings = [
        "\n".join(_facts(summary, owners)),
        *_suspects(incident),
        *_listed("Tests", [link(inline_code(test), history_url(repository, test)) for test in summary.tests]),
    ]
    successor = successor_of(incident)
    if successor:
        status = f"**Continued in** {link(f'incident {successor.pk}', incident_url(repository, successor.pk))}."
    elif incident.withdrawn:
        status = "**Withdrawn.** Later evidence showed another cause."
    elif waiting:
        status = f"**No longer seen**, but nothing has passed on {_names(waiting)} since, so this stays open."
    else:
        status = f"**{'Resolved' if is_resolved else 'Open'}.** {escape_text(incident.resolution)}".strip()
    counts = [count_text(summary.failed_job_count, "failed job"), count_text(len(summary.pulls), "pull request")]
    counts += [f"{summary.gpu_hours:,.1f} GPU-hours"] if summary.gpu_hours else []
    counts += [
        f"first seen {summary.first_seen:%Y-%m-%d %H:%M} UTC",
        f"last seen {summary.last_seen:%Y-%m-%d %H:%M} UTC",
    ]
    page = link(f"Incident {incident.pk}", incident_url(repository, incident.pk))
    parts = [
        status,
        f"{escape_text(incident.reason)}\n{page} · {' · '.join(counts)}",
        *findings,
        *_example(summary),
        "GPU HUD overwrites edits here, so add notes as comments. The issue closes on passes on the same GPUs.",
        issue_marker(key),
    ]
    return IssueContent(
        # With its own prefix, no test's name can make it a DISABLED or UNSTABLE issue.
        title=truncate(" ".join(f"CI incident: {incident.title}".split()), MAX_TITLE_LENGTH),
        body="\n\n".join(parts) + "\n",
        labels=[owner for owner in owners if "@" not in owner and len(owner) <= MAX_LABEL_LENGTH][:MAX_LISTED],
        findings_digest=digest_of(*findings, is_resolved, *waiting),
        is_fixed=is_resolved and not waiting,
    )


def _facts(summary: IncidentSummary, owners: Sequence[str]) -> Iterable[str]:
    """Yield the lines with the incident's hardware, versions and owners."""
    incident = summary.incident
    jobs = Job.objects.filter(memberships__incident__in=summary.parts).not_from_fork()
    facts = {"GPUs": [family_name(gpu) for gpu in summary.gpus] or ["none"]}
    if incident.kind == IncidentKind.HOST:
        facts["Host"] = summary.hosts
        facts["Node"] = list(
            map(str, jobs.exclude(node=None).order_by("node").values_list("node", flat=True).distinct())
        )
    facts["Pools"] = incident.pools
    facts["Branch"] = [incident.branch] if incident.branch else []
    versions = list(jobs.values(*VERSION_FIELDS.values()).distinct())
    for label, name in VERSION_FIELDS.items():
        facts[label] = sorted({row[name] for row in versions} - {None})
    yield from (f"- **{label}:** {_names(values)}" for label, values in facts.items() if values)
    if owners:
        # A handle comes from CODEOWNERS on the default branch, and is meant to notify.
        names = (owner if is_handle(owner) else inline_code(owner) for owner in owners[:MAX_LISTED])
        yield f"- **Owners:** {', '.join(names)}"


def _suspects(incident: Incident) -> list[str]:
    """Return the paragraphs on a regression's suspect commits and changes of environment."""
    lines = []
    for suspect in incident_suspects(incident):
        commit = suspect.commit
        page = link(inline_code(commit.sha[:7]), absolute_page_url(incident.repository, "commit", commit.sha))
        lines.append(f"{page} {inline_code(commit.title)} {escape_text(suspect.why)}".strip())
    changes = [escape_text(change) for change in incident.environment_changes]
    heading = "Culprit" if incident.confirmed else "Suspects, likeliest first"
    return [*_listed(heading, lines), *_listed("Changes of environment", changes)]


def _example(summary: IncidentSummary) -> list[str]:
    """Return the paragraphs with the latest error and the command that reproduces it. A fork's is never offered."""
    repository = summary.incident.repository
    ordered = incident_failures(summary).order_by("job__run__from_fork", "recovered", "generic", "-happened_at", "id")
    failures = page_of_rows(ordered.select_related(None).select_related("job__run"), 0, MAX_EXAMPLES)
    if not failures:
        return []
    example = failures[0]
    job = link(f"job {example.job_id}", absolute_page_url(repository, "job", example.job_id))
    parts = [f"### Error\n\nIn {job}:", code_block(example.error or example.text)]
    for failure in (failure for failure in failures if not failure.job.run.from_fork):
        command = shell_block(failure.reproduce)
        if command:
            return [*parts, f"### To reproduce\n\nAt {inline_code(failure.job.sha)}:", command]
    return parts


def _listed(heading: str, lines: Sequence[str]) -> list[str]:
    """Return a heading with the first lines as its list, or nothing if there are none."""
    more = [f"and {len(lines) - MAX_LISTED:,} more"] if len(lines) > MAX_LISTED else []
    return [f"### {heading}", "\n".join(f"- {line}" for line in [*lines[:MAX_LISTED], *more])] if lines else []


def _names(names: Sequence[str]) -> str:
    return ", ".join(map(inline_code, names[:MAX_LISTED]))
