"""The JSON API, described at /api/v1/openapi.json."""

from functools import cache

from ninja import NinjaAPI
from ninja.openapi.schema import OpenAPISchema, get_schema
from ninja.types import DictStrAny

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
