"""Shows one of the bot's comments as GitHub would. The only HTML let through is our own fold."""

import re
from collections.abc import Sequence

from django.utils.html import escape
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.token import Token

from hud.bot.services.comment_text import MARKER

FOLD = re.compile(r"<details><summary>[\w ,:]+</summary>|</details>")


def _html(renderer: object, tokens: Sequence[Token], index: int, options: object, environment: object) -> str:
    token = tokens[index]
    markup = token.content.strip() if token.type == "html_block" else ""
    if FOLD.fullmatch(markup):
        # With an id, a page that refreshes itself keeps the fold open.
        return markup.replace("<details>", '<details id="unrelated">')
    return "" if markup == MARKER else escape(token.content)


_parser = MarkdownIt("commonmark").disable(["image", "autolink"])
_parser.add_render_rule("html_block", _html)
_parser.add_render_rule("html_inline", _html)


def comment_html(text: str) -> SafeString:
    return SafeString(_parser.render(text))
