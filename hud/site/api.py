"""The JSON API, described at /api/v1/openapi.json."""

from functools import cache

from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.openapi.schema import OpenAPISchema, get_schema
from ninja.types import DictStrAny

from hud.core.queries.disk import is_disk_full
from hud.features import registered_items


class Api(NinjaAPI):
    """ninja's API, with its OpenAPI schema cached."""

    def get_openapi_schema(
        self, *, path_prefix: str | None = None, path_params: DictStrAny | None = None
    ) -> OpenAPISchema:
        """Return the cached schema."""
        if path_prefix is None:
            path_prefix = self.get_root_path(path_params or {})
        return _schema(self, path_prefix)


@cache
def _schema(described: NinjaAPI, path_prefix: str) -> OpenAPISchema:
    """Build the schema once, since it follows from the code alone and takes longer than any page."""
    return get_schema(described, path_prefix)


# No docs page: ninja's loads its scripts from the internet.
api = Api(title="GPU HUD", version="1", docs_url=None, urls_namespace="api")
for router in registered_items("urls", "api_routers"):
    api.add_router("/repos", router)


def _answer_full_disk(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
    """Answer 507 if a disk is full. An upload meets that before its route runs, as Django spools it to a file."""
    if isinstance(error, Exception) and is_disk_full(error):
        return api.create_response(request, {"detail": "The server's disk is full."}, status=507)
    raise error


for error_class in (OSError, OperationalError):
    api.add_exception_handler(error_class, _answer_full_disk)
