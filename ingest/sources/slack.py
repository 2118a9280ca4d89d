"""Posts one message to a Slack-compatible webhook."""

import re
from collections.abc import Callable

from ingest.sources.outgoing_webhooks import post_json

ZERO_WIDTH_SPACE = "\u200b"


def escape_as_code(text: str) -> str:
    """Format untrusted text as inline code, in which nothing mentions, links or formats.

    Mattermost also acts on a bare @name, so that is broken up with a zero-width space.
    """
    text = re.sub(r"(@|:(?=//))", rf"\1{ZERO_WIDTH_SPACE}", " ".join(text.split())).replace("`", "'")
    return "`" + text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") + "`"


def post_text(url: str, text: str, commit: Callable[[], bool]) -> None:
    """Post a message to a webhook, or raise a DeliveryError.

    `commit` is called before the request. If it returns False, none is made.
    """
    if not commit():
        return
    post_json(url, {"text": text, "unfurl_links": False, "unfurl_media": False})
