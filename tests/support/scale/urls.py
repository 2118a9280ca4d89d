"""URLs for every route in the URL conf. A route that gets none is an error, so none goes untimed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any
from urllib.parse import quote, urlencode

from django.contrib.auth.models import User
from django.db.models import Count, QuerySet
from django.urls import URLResolver, get_resolver

from hud.bot.models import BotCommand
from hud.ci.models import Failure, Job, JobLog, Pack
from hud.ci.queries.selections import Selection
from hud.core.models import Repository
from hud.mail.models import AlertChannel, Subscription, WeeklyReport
from hud.mail.services import links
from hud.triage.models import Incident, Waiver

PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")
SUBJECTS = 5
"""Of each kind, taken in turn. They are the heaviest of the default window."""
NOT_TIMED = {
    "api-root": "ninja's, and always 404",
    "github_login": "a redirect to GitHub",
    "github_callback": "waits for GitHub",
    "github-app-created": "waits for GitHub",
    "github-app-installed": "waits for GitHub",
    "sign-in-link": "works once",
    **dict.fromkeys(("upload", "upload_limits"), "checks an upload token, and reads nothing else"),
    "raw-log": "a download, as long as its log",
    **dict.fromkeys(("get_parity", "list_parity_tests"), "needs two GPU families' results: see benchmarks/parity.py"),
}
QUERIES: Mapping[str, Sequence[str]] = {
    "repository": ("", "gpu=all"),
    "green": ("", "gpu=all"),
    "flaky": ("", "gpu=all"),
    "jobs": ("", "failed=1", "sort=-took", "pool={pool}"),
    "failures": ("", "q=not close"),
    "test": ("id={test}",),
    **dict.fromkeys(("host", "host-csv", "host_history", "host_timeline"), ("name={host}",)),
    **dict.fromkeys(("pool", "pool-csv", "pool_history", "pool_timeline"), ("name={pool}",)),
    "compare": ("", "b_pr={number}", "branch=main&gpu=mi200"),
    "search": ("q={word}", "q=nothing has this"),
    "search-everywhere": ("q={word}",),
    "list_test_runs": ("test={test}",),
    "list_errors": ("", "q=not close"),
    "get_skip_list": ("format=pytorch&gpu=mi200",),
    "list_jobs": ("", "gpu=mi200&conclusion=failure"),
    "list_tests": ("", "state=flaky", "offset=20000"),
    "health": ("", "gpu=all"),
    **dict.fromkeys(("lane", "lane-csv", "planner", "planner-csv"), ("id={lane_id}",)),
}
"""By the route's name, where it needs a query string or has several shapes."""
OWN_SUBJECTS = {
    "log": {"job_id": "logged_job_id"},
    "shard_plan": {"lane_id": "reported_lane_id"},
    "lanes-csv": {"name": "table_of_lanes"},
    "lane-csv": {"name": "table_of_lane"},
    "planner-csv": {"name": "table_of_planner"},
    **{name: {"report_id": "weekly_report_id"} for name in ("report", "report-email", "report-text")},
    "confirm-subscription": {"key": "subscription_id", "token": "confirming"},
    "unsubscribe": {"key": "subscription_id", "token": "unsubscribing"},
    "stop-alerts": {"key": "channel_id", "token": "stopping"},
}
"""Where a route needs another subject than its parameter's name gives."""


@dataclass(frozen=True)
class Target:
    """A route with one shape of query string, and the URLs that fill it in."""

    name: str
    label: str
    urls: Sequence[str]


def routes(patterns: Sequence[Any] | None = None, prefix: str = "/") -> Iterator[tuple[str, str]]:
    """Yield the name and the pattern of each route."""
    for item in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(item, URLResolver):
            yield from routes(item.url_patterns, prefix + str(item.pattern))
        else:
            yield item.name or "", prefix + str(item.pattern)


def most_common(rows: QuerySet[Any], field: str) -> list[Any]:
    """Return the most common values of a field."""
    counted = rows.exclude(**{field: None}).order_by().values_list(field).annotate(size=Count("pk"))
    return [value for value, _ in counted.order_by("-size", field)[:SUBJECTS]]


def subjects(repository: Repository) -> dict[str, Sequence[Any]]:
    """Return the values to put into routes, by parameter: the heaviest commits, jobs, tests and so on."""
    since = Selection.latest(repository).since
    jobs = Job.objects.filter(repository=repository, created_at__gte=since)
    failures = Failure.objects.filter(repository=repository, happened_at__gte=since)
    reported = failures.filter(job__report__isnull=False)
    incidents = Incident.objects.filter(repository=repository, withdrawn=False, last_seen__gte=since)
    largest = (incidents.filter(kind=kind).order_by("-job_count").first() for kind in most_common(incidents, "kind"))
    report = jobs.filter(report__isnull=False).latest("created_at").report
    packs = Pack.objects.filter(report=report).order_by("-seconds")
    on_pulls = Job.objects.filter(repository=repository, pull__in=jobs.values("pull"))
    subscription, channel = (model.objects.get(repository=repository) for model in (Subscription, AlertChannel))
    return {
        "owner": [repository.owner],
        "repo": [repository.full_name.partition("/")[2]],
        "branch": [repository.default_branch],
        "sha": most_common(jobs.filter(origin="trunk"), "sha"),
        "number": most_common(on_pulls, "pull"),
        "run_id": most_common(jobs.filter(report__isnull=False), "run_id"),
        "job_id": most_common(reported, "job_id"),
        "logged_job_id": JobLog.objects.filter(job__in=jobs).exclude(stored_as="").values_list("job_id", flat=True),
        "incident_id": [incident.pk for incident in largest],
        "digest": most_common(failures, "digest"),
        "report_id": [report.pk],
        "file_id": packs.values_list("file_id", flat=True)[:SUBJECTS],
        "waiver_id": Waiver.objects.filter(repository=repository).values_list("id", flat=True)[:1],
        "command_id": BotCommand.objects.filter(repository=repository).values_list("id", flat=True)[:1],
        "user_id": User.objects.values_list("id", flat=True)[:1],
        "test": most_common(reported, "test"),
        "host": most_common(jobs.filter(failed=True), "host"),
        "pool": most_common(jobs, "pool"),
        "lane_id": [*most_common(jobs.filter(report__isnull=False), "lane_id")[:1], *most_common(jobs, "lane_id")[:1]],
        "reported_lane_id": most_common(jobs.filter(report__isnull=False), "lane_id"),
        "table_of_lanes": ["lanes", "configs", "days"],
        "table_of_lane": ["timings", "runs", "changes", "days"],
        "table_of_planner": ["plans", "checks"],
        "weekly_report_id": WeeklyReport.objects.filter(repository=repository).values_list("id", flat=True)[:1],
        "subscription_id": [subscription.pk],
        "channel_id": [channel.pk],
        "confirming": [links.link_signature(links.CONFIRM, subscription)],
        "unsubscribing": [links.link_signature(links.UNSUBSCRIBE, subscription)],
        "stopping": [links.link_signature(links.STOP_ALERTS, channel)],
        # Their routes only take POST.
        **dict.fromkeys(("message_id", "token_id", "note_id"), (1,)),
        "word": ["linalg", "mi250", "allocator", "test_grad_op7x0", "not close"],
    }


def targets(repository: Repository) -> list[Target]:
    """Return a target for each route and each of its query strings."""
    known = {name: list(values) for name, values in subjects(repository).items()}
    result = []
    for name, pattern in routes():
        if name in NOT_TIMED:
            continue
        template = PARAMETER.sub(
            lambda match, name=name: f"{{{OWN_SUBJECTS.get(name, {}).get(match[1], match[1])}}}", pattern
        )
        for query in QUERIES.get(name, [""]):
            label = f"{pattern}?{query}" if query else pattern
            needed = re.findall(r"\{(\w+)\}", template + query)
            missing = [word for word in needed if not known.get(word)]
            if missing:
                raise LookupError(f"{label} ({name}) needs a {missing[0]}: add one to `subjects` in {__file__}")
            turns = [dict(zip(needed, values, strict=True)) for values in _in_turn([known[word] for word in needed])]
            urls = [_fill_in(template, query, values) for values in turns or [{}]]
            result.append(Target(name, label.replace("/<owner>/<repo>", "/…"), list(dict.fromkeys(urls))))
    return result


def _in_turn(columns: Sequence[Sequence[Any]]) -> Iterator[tuple[Any, ...]]:
    return islice(zip(*map(cycle, columns), strict=False), SUBJECTS)


def _fill_in(template: str, query: str, values: Mapping[str, Any]) -> str:
    pairs = [(name, value.format(**values)) for name, _, value in (part.partition("=") for part in query.split("&"))]
    return quote(template.format(**values)) + (f"?{urlencode(pairs)}" if query else "")
