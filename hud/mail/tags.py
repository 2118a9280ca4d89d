"""A filter that chooses where an email's lines may wrap, since mail clients support little CSS."""

from django import template
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

register = template.Library()


@register.filter
def wrap_between_facts(text: str) -> SafeString:
    """Let a line like `3 failed jobs · 1 PR` wrap only at its dots."""
    return format_html_join(" · ", '<span class="fact">{}</span>', zip(text.split(" · ")))
