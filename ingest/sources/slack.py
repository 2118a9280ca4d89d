"""Posts one message to a Slack-compatible webhook. Its URL is a secret, so no error quotes it."""

import re
from collections.abc import Callable
from http import HTTPStatus

import requests
from urllib3.exceptions import MaxRetryError

from ingest.sources.delivery import DeferredError, RefusedError, UnconfirmedError

TIMEOUT_SECONDS = (10, 30)
ZERO_WIDTH_SPACE = "\u200b"
RETRYABLE_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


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
    payload = {"text": text, "unfurl_links": False, "unfurl_media": False}
    try:
        # Only the status is read: the body is untrusted, and can be endless.
        with requests.post(url, json=payload, timeout=TIMEOUT_SECONDS, allow_redirects=False, stream=True) as response:
            status = response.status_code
    except requests.RequestException as error:
        if error.args and isinstance(error.args[0], MaxRetryError):
            raise DeferredError("the webhook cannot be reached") from None
        if isinstance(error, ValueError):
            raise RefusedError("the webhook's address is malformed") from None
        raise UnconfirmedError("the webhook did not answer after it got the message") from None
    if status in RETRYABLE_STATUSES or status >= 500:
        raise DeferredError(f"the webhook answered {status}")
    if status >= 400:
        raise RefusedError(f"the webhook answered {status}")
    if status >= 300:
        raise RefusedError(f"the webhook answered {status}, and redirects are not followed")
