"""Rate limits. They count in the database, so they hold across machines and while Redis is down."""

import math
from dataclasses import dataclass
from datetime import timedelta
from ipaddress import IPv6Address, IPv6Network, ip_address

from django.conf import settings
from django.db.models import Case, F, QuerySet, Value, When
from django.http import HttpRequest
from django.utils import timezone

from hud.core.analysis.formatting import duration_text
from hud.core.models import Attempts
from hud.core.models.digests import digest_of


class ThrottledError(Exception):
    """Answer it with status 429, and `seconds` in the Retry-After header."""

    def __init__(self, what: str, seconds: int) -> None:
        super().__init__(f"Too many {what}. Try again in {duration_text(seconds)}.")
        self.seconds = seconds


@dataclass(frozen=True)
class Throttle:
    what: str
    """In the plural, like "uploads". Limits with the same words share their counts."""
    most: int
    period: timedelta
    """It starts with someone's first attempt."""

    def spend(self, who: object) -> None:
        """Count an attempt, or raise ThrottledError. Call it outside a transaction that may be rolled back."""
        now = timezone.now()
        row = self._row(who)
        first = Attempts(digest_of(self.what, who), 0, now + self.period)
        Attempts.objects.bulk_create([first], ignore_conflicts=True)
        # One conditional update, so that requests that arrive together cannot pass the limit.
        if not row.exclude(ends_at__gt=now, count__gte=self.most).update(
            count=Case(When(ends_at__gt=now, then=F("count") + 1), default=1),
            ends_at=Case(When(ends_at__gt=now, then=F("ends_at")), default=Value(first.ends_at)),
        ):
            ends_at = row.values_list("ends_at", flat=True).first() or now
            raise ThrottledError(self.what, max(math.ceil((ends_at - now).total_seconds()), 1))

    def refund(self, who: object) -> None:
        """For a limit on failures, once the attempt has turned out well."""
        self._row(who).filter(count__gt=0).update(count=F("count") - 1)

    def _row(self, who: object) -> QuerySet[Attempts]:
        return Attempts.objects.filter(pk=digest_of(self.what, who))


def client_ip(request: HttpRequest) -> str:
    """Each trusted proxy adds one address to X-Forwarded-For; what stands before those is the client's own claim."""
    forwarded = request.headers.get("X-Forwarded-For", "").replace(",", " ").split()
    hops = [*forwarded, str(request.META.get("REMOTE_ADDR", ""))][-settings.HUD_PROXIES - 1 :]
    # Some proxies add the port.
    host = hops[0].rpartition(":")[0] if hops[0].count(":") == 1 or "]:" in hops[0] else hops[0]
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return host
    if isinstance(address, IPv6Address):
        # One subscriber holds a whole /64.
        return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))
    return str(address)


def delete_old_attempts() -> None:
    Attempts.objects.filter(ends_at__lt=timezone.now()).delete()
