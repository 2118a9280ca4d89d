"""Sorting, paging and filtering, which each change one part of the address."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from django import template
from django.template import RequestContext
from django.utils.html import format_html, format_html_join

from hud.ui.views.base import FILTERS
from hud.ui.views.tables import Table

register = template.Library()


@register.simple_tag(takes_context=True)
def column(context: RequestContext, table: Table, name: str, label: str, css: str = "") -> str:
    """A heading that sorts. Numbers and times, marked by `css`, start with the greatest."""
    order = {name: "ascending", f"-{name}": "descending"}.get(table.sort, "none")
    following = {"ascending": f"-{name}", "descending": name}.get(order, f"-{name}" if css else name)
    href = _changed(context, {f"{table.prefix}sort": following, f"{table.prefix}page": None})
    return format_html('<th scope="col" class="{}" aria-sort="{}"><a href="{}">{}</a></th>', css, order, href, label)


@register.inclusion_tag("ui/pager.html", takes_context=True)
def pager(context: RequestContext, table: Table) -> dict[str, Any]:
    current = table.page
    name = f"{table.prefix}page"
    return {
        "page": current,
        "previous": current.has_previous() and _changed(context, {name: current.number - 1}),
        "next": current.has_next() and _changed(context, {name: current.number + 1}),
    }


@register.simple_tag(takes_context=True)
def other_parameters(context: RequestContext, own: str = "") -> str:
    """Hidden fields, so that the filter bar keeps the rest of the address."""
    dropped = {*FILTERS, *own.split()}
    pairs = ((name, value) for name, value in _pairs(context) if name not in dropped and not name.endswith("page"))
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', pairs)


@register.filter
def any_with(rows: Iterable[object], attribute: str) -> bool:
    """Whether a column has anything to show."""
    return any(getattr(row, attribute, None) for row in rows)


def _pairs(context: RequestContext) -> list[tuple[str, str]]:
    return [(name, value) for name, values in context.request.GET.lists() for value in values]


def _changed(context: RequestContext, changes: dict[str, object]) -> str:
    kept = [(name, value) for name, value in _pairs(context) if name not in changes]
    return f"?{urlencode([*kept, *((name, value) for name, value in changes.items() if value is not None)])}"
