"""What the status page says of a repository's webhooks."""

from dataclasses import dataclass
from datetime import datetime

from hud.core.models import Repository
from hud.sync.models import Delivery


@dataclass(frozen=True)
class LastDelivery:
    event: str
    received_at: datetime
    waiting: int


def last_delivery(repository: Repository) -> LastDelivery | None:
    waiting = Delivery.objects.filter(repository=repository)
    seen = list(waiting.order_by("-id").values_list("received_at", "event")[:1])
    if repository.delivered_at:
        seen.append((repository.delivered_at, repository.delivered_event))
    if not seen:
        return None
    received_at, event = max(seen)
    return LastDelivery(event, received_at, waiting.count())
