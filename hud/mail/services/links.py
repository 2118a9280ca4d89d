"""The paths that messages link to. Reports store paths, so the site can move without breaking its archive."""

from urllib.parse import urlencode

from django.core import signing

from hud.core.models import Repository
from hud.mail.models import AlertChannel, Subscription

CONFIRM = "confirm"
UNSUBSCRIBE = "unsubscribe"
STOP_ALERTS = "stop-alerts"


def page_path(repository: Repository, page: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"/repos/{repository.full_name}/{page}{'?' * bool(given)}{given}"


def signed_path(action: str, row: Subscription | AlertChannel) -> str:
    """It allows this one action. The address is signed too, since a restored database can use an id again."""
    return f"/accounts/mail/{action}/{row.pk}/{link_signature(action, row)}"


def link_signature(action: str, row: Subscription | AlertChannel) -> str:
    return signing.Signer(salt=f"hud.mail.{action}").signature(f"{row.pk} {row.repository_id} {row.address}")
