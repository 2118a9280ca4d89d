"""The URLs of this feature's pages and API routes. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.fleet.api import comparisons as comparisons_api
from hud.fleet.api import hosts as hosts_api
from hud.fleet.api import pools as pools_api
from hud.fleet.views import compare, csv_exports, hosts, pools

repository_pages = [
    path("hosts", hosts.hosts_page, name="hosts"),
    path("host", hosts.host_page, name="host"),
    path("pools", pools.pools_page, name="pools"),
    path("pools.csv", csv_exports.pools_csv, name="pools-csv"),
    path("pool", pools.pool_page, name="pool"),
    path("pool.csv", csv_exports.history_csv, {"subject": "pool"}, name="pool-csv"),
    path("hosts.csv", csv_exports.hosts_csv, name="hosts-csv"),
    path("host.csv", csv_exports.history_csv, {"subject": "host"}, name="host-csv"),
    path("compare", compare.compare_page, name="compare"),
    path("compare.csv", csv_exports.comparison_csv, name="compare-csv"),
    path("compare-tests.csv", csv_exports.comparison_csv, {"tests": True}, name="compare-tests-csv"),
]
api_routers = [hosts_api.router, pools_api.router, comparisons_api.router]
