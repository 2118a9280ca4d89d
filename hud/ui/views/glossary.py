"""The few words of our own that pages use, and the text that explains each on hover."""

import re

from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString

GLOSSARY = {
    "lane": "A lane is one job of a workflow, with all its shards, followed from commit to commit.",
    "unrelated": "Not caused by this change: a flaky test, infrastructure or a broken trunk. Does not block a merge.",
    "waived": "Covered by a waiver or an UNSTABLE issue, whatever the cause. Does not block a merge.",
}
TERM = re.compile(rf"\b({'|'.join(GLOSSARY)})s?\b", re.IGNORECASE | re.ASCII)


def explain_terms(text: str) -> SafeString:
    """Escape plain text, and wrap each glossary word in an `<abbr>` whose tooltip explains it."""
    return SafeString(TERM.sub(_abbreviation, conditional_escape(text)))


def _abbreviation(match: re.Match[str]) -> str:
    return format_html('<abbr title="{}">{}</abbr>', GLOSSARY[match[1].lower()], match[0])
