"""The paths that messages link to. Reports store paths, so the site can move without breaking its archive."""

from urllib.parse import urlencode

from django.core import signing
from django.urls import reverse
from django.utils.crypto import constant_time_compare

from hud.core.models import Repository
from hud.mail.models import AlertChannel, Subscription

CONFIRM = "confirm"
UNSUBSCRIBE = "unsubscribe"
STOP_ALERTS = "stop-alerts"
URL_NAMES = {CONFIRM: "confirm-subscription", UNSUBSCRIBE: "unsubscribe", STOP_ALERTS: "stop-alerts"}


def page_path(repository: Repository, page: str, **query: object) -> str:
    """Return the path `page`, like "incidents/7", below a repository's home page.

    It is kept for other programs. Ours use `page_url`, which takes a URL's name.
    """
    query_string = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    path = repository.get_absolute_url() + page
    return f"{path}?{query_string}" if query_string else path


def signed_path(action: str, row: Subscription | AlertChannel) -> str:
    """Return the path of a link that allows this one action on this row, without signing in."""
    return reverse(URL_NAMES[action], args=[row.pk, link_signature(action, row)])


def link_signature(action: str, row: Subscription | AlertChannel) -> str:
    """Sign an action on a row. The recipient is signed too, since a restored database can use an id again."""
    return _signature(action, row.pk, row)


def was_sent_to(row: Subscription | AlertChannel, action: str, key: int, token: str) -> bool:
    """Return whether a link for the row with the id `key` was made for this row's recipient and repository."""
    return constant_time_compare(token, _signature(action, key, row))


def _signature(action: str, key: int, row: Subscription | AlertChannel) -> str:
    return signing.Signer(salt=f"hud.mail.{action}").signature(f"{key} {row.repository_id} {row.address}")
