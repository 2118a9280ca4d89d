"""What headlines share: the mark that follows from the rows, and the line on what the filters hide."""

from collections.abc import Iterable

from django import template
from django.utils.html import format_html

from hud.core.analysis.formatting import count_text
from hud.core.analysis.headlines import headline_mark
from hud.ui.views.marks import MARKS

register = template.Library()


@register.simple_tag
def worst_mark(row_marks: Iterable[str]) -> str:
    """Render a headline's mark, from the marks of its page's rows."""
    name = headline_mark(row_marks)
    icon = '<span class="mark {0}" role="img" title="{1}" aria-label="{1}">{2}</span>'
    return format_html(icon, name, MARKS[name].meaning, MARKS[name].glyph)


@register.simple_tag
def hidden_by_filters(count: int, noun: str, href: str) -> str:
    """Render how many problems the filters hide, linked to a page that shows them, or nothing if there are none."""
    if not count:
        return ""
    line = '<p class="banner warning">Hidden by the filters: <a href="{}">{}</a></p>'
    return format_html(line, href, count_text(count, noun))
