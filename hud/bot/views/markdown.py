"""Shows one of the bot's comments as GitHub would. The only HTML let through is our own fold."""

import re
from collections.abc import Sequence

from django.utils.html import escape
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.token import Token

from hud.bot.services.comment_text import MARKER

FOLD = re.compile(r"<details><summary>[\w ,:]+</summary>|</details>")


def _render_raw_html(
    renderer: object, tokens: Sequence[Token], index: int, options: object, environment: object
) -> str:
    """Render HTML that is written in the Markdown: keep our fold, drop our marker, and escape all else."""
    token = tokens[index]
    markup = token.content.strip() if token.type == "html_block" else ""
    if FOLD.fullmatch(markup):
        # With an id, a page that refreshes itself keeps the fold open.
        return markup.replace("<details>", f'<details id="{"waived" if "waived" in markup else "unrelated"}">')
    return "" if markup == MARKER else escape(token.content)


_parser = MarkdownIt("commonmark").disable(["image", "autolink"])
_parser.add_render_rule("html_block", _render_raw_html)
_parser.add_render_rule("html_inline", _render_raw_html)


def comment_html(text: str) -> SafeString:
    """Render a comment's Markdown as HTML that is safe to put in a page."""
    return SafeString(_parser.render(text))
