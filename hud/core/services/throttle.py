"""Throttles. They count in the database, so they hold across machines and while Redis is down."""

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
    """Someone has made too many attempts. Answer with status 429, and `seconds` in the Retry-After header."""

    def __init__(self, what: str, seconds: int) -> None:
        super().__init__(f"Too many {what}. Try again in {duration_text(seconds)}.")
        self.seconds = seconds


@dataclass(frozen=True)
class Throttle:
    """A limit of `most` attempts for each person in a period."""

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
        counted = row.exclude(ends_at__gt=now, count__gte=self.most).update(
            count=Case(When(ends_at__gt=now, then=F("count") + 1), default=1),
            ends_at=Case(When(ends_at__gt=now, then=F("ends_at")), default=Value(first.ends_at)),
        )
        if not counted:
            ends_at = row.values_list("ends_at", flat=True).first() or now
            raise ThrottledError(self.what, max(math.ceil((ends_at - now).total_seconds()), 1))

    def refund(self, who: object) -> None:
        """Take back one attempt, for a limit on failures once the attempt has succeeded."""
        self._row(who).filter(count__gt=0).update(count=F("count") - 1)

    def _row(self, who: object) -> QuerySet[Attempts]:
        return Attempts.objects.filter(pk=digest_of(self.what, who))


def client_ip(request: HttpRequest) -> str:
    """Return the client's IP address, or for IPv6 its /64 network.

    Each trusted proxy adds one entry to X-Forwarded-For; what stands before those is the client's own claim.
    """
    forwarded = request.headers.get("X-Forwarded-For", "").replace(",", " ").split()
    hops = [*forwarded, str(request.META.get("REMOTE_ADDR", ""))]
    trusted_hops = hops[-settings.HUD_PROXIES - 1 :]
    host = trusted_hops[0]
    # Some proxies add the port.
    if host.count(":") == 1 or "]:" in host:
        host, _, _ = host.rpartition(":")
    try:
        ip = ip_address(host.strip("[]"))
    except ValueError:
        return host
    if isinstance(ip, IPv6Address):
        # One subscriber holds a whole /64.
        return str(ip.ipv4_mapped or IPv6Network((int(ip), 64), strict=False))
    return str(ip)


def delete_old_attempts() -> None:
    """Delete the counts whose period has ended."""
    Attempts.objects.filter(ends_at__lt=timezone.now()).delete()
