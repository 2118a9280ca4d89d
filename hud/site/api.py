"""The JSON API, described at /api/v1/openapi.json."""

from functools import cache

from ninja import NinjaAPI
from ninja.openapi.schema import OpenAPISchema, get_schema
from ninja.types import DictStrAny

from hud.dashboard.api import jobs, pulls
from hud.fleet.api import comparisons, hosts, pools
from hud.integrations.uploads import api as uploads
from hud.lanes.api import lanes, shards
from hud.nightlies import api as images
from hud.releases import api as branches
from hud.triage.api import green, incidents, tests
from hud.usage import api as utilization


class Api(NinjaAPI):
    def get_openapi_schema(
        self, *, path_prefix: str | None = None, path_params: DictStrAny | None = None
    ) -> OpenAPISchema:
        return _schema(self, self.get_root_path(path_params or {}) if path_prefix is None else path_prefix)


@cache
def _schema(described: NinjaAPI, path_prefix: str) -> OpenAPISchema:
    """It follows from the code alone, and takes longer to build than any page."""
    return get_schema(described, path_prefix)


# No docs page: ninja's loads its scripts from the internet.
api = Api(title="GPU HUD", version="1", docs_url=None, urls_namespace="api")
for routes in (
    jobs,
    pulls,
    tests,
    hosts,
    incidents,
    green,
    pools,
    comparisons,
    lanes,
    shards,
    utilization,
    branches,
    images,
    uploads,
):
    api.add_router("/repos", routes.router)
