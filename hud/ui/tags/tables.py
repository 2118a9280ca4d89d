"""Sorting, paging and filtering, which each change one part of the query string."""

from collections.abc import Iterable
from typing import Any

from django import template
from django.template import RequestContext
from django.template.defaulttags import querystring
from django.utils.html import format_html, format_html_join

from hud.ui.views.base import FILTERS
from hud.ui.views.glossary import explain_terms
from hud.ui.views.tables import Table

register = template.Library()


@register.simple_tag(takes_context=True)
def column(context: RequestContext, table: Table, name: str, label: str, css: str = "") -> str:
    """Render a heading that sorts by its column. Numbers and times, marked by `css`, start with the greatest."""
    if table.sort == name:
        order = "ascending"
        next_sort = f"-{name}"
    elif table.sort == f"-{name}":
        order = "descending"
        next_sort = name
    else:
        order = "none"
        next_sort = f"-{name}" if css else name
    href = _query_string(context, {f"{table.prefix}sort": next_sort, f"{table.prefix}page": None})
    heading = '<th scope="col" class="{}" aria-sort="{}"><a href="{}">{}</a></th>'
    return format_html(heading, css, order, href, explain_terms(label))


@register.inclusion_tag("ui/pager.html", takes_context=True)
def pager(context: RequestContext, table: Table) -> dict[str, Any]:
    """Render the links to a table's previous and next pages."""
    current = table.page
    name = f"{table.prefix}page"
    return {
        "page": current,
        "previous": current.has_previous() and _query_string(context, {name: current.number - 1}),
        "next": current.has_next() and _query_string(context, {name: current.number + 1}),
    }


@register.simple_tag(takes_context=True)
def other_parameters(context: RequestContext, own: str = "") -> str:
    """Render hidden fields, so that the filter bar keeps the rest of the query string.

    `own` names more parameters that the form has itself. Page numbers are dropped.
    """
    dropped = {*FILTERS, "owner", *own.split()}
    pairs = []
    for name, values in context.request.GET.lists():
        if name not in dropped and not name.endswith("page"):
            pairs += [(name, value) for value in values]
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', pairs)


@register.filter
def any_with(rows: Iterable[object], attribute: str) -> bool:
    """Return whether any row has this attribute set, and so whether its column has anything to show."""
    return any(getattr(row, attribute, None) for row in rows)


def _query_string(context: RequestContext, changes: dict[str, Any]) -> str:
    """Call `{% querystring %}` with names that depend on the table's prefix, which a template cannot do."""
    return querystring(context, **changes)
