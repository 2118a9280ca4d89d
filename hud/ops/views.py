"""`/healthz`, and `/metrics` for Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from hud.accounts.queries import Visitor, is_administrator, must_sign_in, visible_repositories
from hud.core.models import Repository
from hud.ops.queries import heartbeat_metrics, repository_metrics, size_metrics

TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


@dataclass
class MetricsCollector(Collector):
    """Collects the gauges that one caller may see."""

    user: Visitor
    sees_all: bool

    def collect(self) -> Iterator[Metric]:
        """Yield the gauges of the visible repositories and of the workers, and the sizes if all are visible."""
        repositories = Repository.objects.all() if self.sees_all else visible_repositories(self.user)
        yield from repository_metrics(repositories.order_by("slug"))
        yield from heartbeat_metrics()
        if self.sees_all:
            yield from size_metrics()


@never_cache
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """Serve the metrics: all of them for `HUD_METRICS_TOKEN`, and otherwise those that the caller may see."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    bearer = scheme.lower() == "bearer"
    expected = settings.HUD_METRICS_TOKEN
    has_token = bearer and bool(expected) and constant_time_compare(token.strip(), expected)
    if not has_token and (bearer or must_sign_in(request.user)):
        text = "Send the value of HUD_METRICS_TOKEN as `Authorization: Bearer TOKEN`.\n"
        return HttpResponse(text, status=401, content_type="text/plain", headers={"WWW-Authenticate": "Bearer"})
    collector = MetricsCollector(request.user, has_token or is_administrator(request.user))
    return HttpResponse(generate_latest(collector), content_type=TEXT_FORMAT)


def healthz(request: HttpRequest) -> HttpResponse:
    """Answer 200 if the database can be reached, and 503 if not."""
    try:
        Repository.objects.exists()
    except DatabaseError:
        return HttpResponse("The database cannot be reached.\n", status=503, content_type="text/plain")
    return HttpResponse("ok\n", content_type="text/plain")
