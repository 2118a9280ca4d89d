"""Links to our pages, and to GitHub."""

from typing import Any

from django import template
from django.template import RequestContext
from django.utils.html import escape, format_html, format_html_join

from hud.ci.models import Job, RunSource
from hud.ci.queries.selections import ALL_GPUS
from hud.core.links import QUERY_STRING_PAGES, page_url
from hud.core.models import Repository
from hud.ui.charts import truncate_middle
from hud.ui.tags.formats import NOTHING, wrap_long_names

register = template.Library()

MAX_MACHINE_NAME_LENGTH = 32
MAX_UNBROKEN_IN_COLUMN = 44


@register.simple_tag(takes_context=True)
def page(context: RequestContext, name: str, *arguments: object, **query: object) -> str:
    """Return the path of one of the current repository's pages."""
    return page_url(context["repository"], name, *arguments, **query)


@register.simple_tag(takes_context=True)
def filtered(context: RequestContext, name: str, *arguments: object, **query: object) -> str:
    """Return the path of a page under the open page's selection."""
    bar = context.get("bar")
    return str(bar.selection.url(name, *arguments, **query)) if bar else page(context, name, *arguments, **query)


@register.simple_tag(takes_context=True)
def link(context: RequestContext, kind: str, key: object, label: object = "") -> str:
    """Link to the page of a job, commit, host or the like by its key, or show a dash where there is none."""
    if key is None or key == "":
        return NOTHING
    href = page_url(context["repository"], kind, key, **_carried(context) if kind in QUERY_STRING_PAGES else {})
    # These stand in narrow columns, and upright.
    if kind in ("host", "pool") and len(str(key)) > MAX_MACHINE_NAME_LENGTH:
        short = truncate_middle(str(key), MAX_MACHINE_NAME_LENGTH)
        return format_html('<a class="{}-link" href="{}" title="{}">{}</a>', kind, href, key, short)
    if kind == "test" and len(str(label or key)) > MAX_UNBROKEN_IN_COLUMN:
        label = wrap_long_names(str(label or key), MAX_UNBROKEN_IN_COLUMN)
    text = label or {"commit": str(key)[:7], "pull": f"#{key}"}.get(kind, key)
    return format_html('<a class="{}-link" href="{}">{}</a>', kind, href, text)


def _carried(context: RequestContext) -> dict[str, Any]:
    """Return the open page's selection for a link to a test, host, pool or lane, whose pages open on every GPU."""
    bar = context.get("bar")
    query: dict[str, Any] = bar.selection.query() if bar else {}
    return {name: value for name, value in query.items() if (name, value) != ("gpu", ALL_GPUS)}


@register.simple_tag(takes_context=True)
def ran_on(context: RequestContext, job: Job) -> str:
    """Link to the job's host, or else to its pool, followed by any node that it names."""
    if job.host:
        return link(context, "host", job.host)
    pool = link(context, "pool", job.pool)
    return format_html('{}<div class="muted">on {}</div>', pool, job.node) if job.node else pool


@register.simple_tag(takes_context=True)
def github(context: RequestContext, *path: object) -> str:
    """Link to this path of the repository on GitHub. A run that is not from Actions gets its own CI's links."""
    repository = context["repository"]
    if path[0] == "actions/runs" and isinstance(path[1], int) and path[1] < 0:
        return _external_run_links(repository, path[1])
    if not _is_on_github(repository):
        return ""
    return format_html('<a href="{}/{}" rel="noreferrer">GitHub ↗</a>', repository.html_url, "/".join(map(str, path)))


def _external_run_links(repository: Repository, run_id: int) -> str:
    """Link to a run's pages in the CI that it came from."""
    links = RunSource.objects.filter(run_id=run_id).values_list("links", flat=True).first()
    if not links or repository.simulated:
        return ""
    return format_html_join(" ", '<a href="{1}" rel="noreferrer">{0} ↗</a>', links)


@register.simple_tag(takes_context=True)
def issue(context: RequestContext, reference: object) -> str:
    """Link `123`, `#123` or `owner/repo#123` to GitHub. Any other reference stays text."""
    repository = context["repository"]
    name, _, number = str(reference).rpartition("#")
    text = f"{name}#{number}" if number.isdecimal() else str(reference)
    if not number.isdecimal() or not _is_on_github(repository):
        return escape(text)
    site = repository.html_url.rsplit("/", 2)[0]
    return format_html(
        '<a href="{}/{}/issues/{}" rel="noreferrer">{}</a>', site, name or repository.full_name, number, text
    )


def _is_on_github(repository: Repository) -> bool:
    return not repository.simulated and repository.html_url.startswith(("https://", "http://"))
