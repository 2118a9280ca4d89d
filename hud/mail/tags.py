"""Filters that choose where an email's lines may wrap, since mail clients support little CSS."""

import re

from django import template
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

register = template.Library()

MAX_UNBROKEN = 36
"""The longest word that fits a phone."""


@register.filter
def wrap_long_names(text: str) -> SafeString:
    """Let each word that is too long for a phone wrap after `_`, `/`, `.` or `::`."""
    pieces = (
        re.split(r"(?<=[_/.])(?=\w)|(?<=::)", word) if len(word) > MAX_UNBROKEN else [word] for word in text.split(" ")
    )
    words = (format_html_join(SafeString("<wbr>"), "{}", zip(word)) for word in pieces)
    return format_html_join(" ", "{}", zip(words))


@register.filter
def wrap_between_facts(text: str) -> SafeString:
    """Let a line like `3 failed jobs · 1 PR` wrap only at its dots."""
    return format_html_join(" · ", '<span class="fact">{}</span>', zip(text.split(" · ")))
