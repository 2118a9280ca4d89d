"""What headlines share: the mark that follows from the rows, and the line on what the filters hide."""

from collections.abc import Iterable
from typing import Any

from django import template
from django.template import RequestContext
from django.utils.html import format_html, format_html_join

from hud.core.analysis.formatting import count_text
from hud.core.analysis.headlines import headline_mark
from hud.ui.views.glossary import explain_terms
from hud.ui.views.marks import MARKS

register = template.Library()


@register.simple_tag
def worst_mark(row_marks: Iterable[str]) -> str:
    """Render a headline's mark, from the marks of its page's rows."""
    name = headline_mark(row_marks)
    icon = '<span class="mark {0}" role="img" title="{1}" aria-label="{1}">{2}</span>'
    return format_html(icon, name, MARKS[name].meaning, MARKS[name].glyph)


@register.simple_tag(takes_context=True)
def within_filters(context: RequestContext) -> str:
    """Render the words that end a statement about the filter bar's selection, if that leaves any job out."""
    selection = context["bar"].selection
    return " within these filters" if selection != selection.unfiltered else ""


@register.simple_tag
def hidden_by_filters(*kinds: Any) -> str:
    """Render how many problems the filters hide, or nothing if they hide none.

    Each kind of problem takes three arguments: its count, its noun, and the URL of a page that shows it.
    """
    triples = zip(kinds[::3], kinds[1::3], kinds[2::3], strict=True)
    hidden = [(href, explain_terms(count_text(count, noun))) for count, noun, href in triples if count]
    links = format_html_join(", ", '<a href="{}">{}</a>', hidden)
    return format_html('<p class="banner warning">Hidden by the filters: {}</p>', links) if hidden else ""
