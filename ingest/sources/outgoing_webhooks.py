"""Posts JSON to a webhook that an administrator set up. Its URL is a secret, so no error quotes it."""

from http import HTTPStatus

import requests
from urllib3.exceptions import MaxRetryError

from ingest.sources.delivery import DeferredError, RefusedError, UnconfirmedError

TIMEOUT_SECONDS = (10, 30)
RETRYABLE_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


def post_json(url: str, payload: object) -> None:
    """Post the payload once, without following a redirect, or raise a DeliveryError."""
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
