"""The URLs of this feature's pages and API routes. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.parity.api import parity as parity_api
from hud.parity.api import skips as skips_api
from hud.parity.views import parity, skips

repository_pages = [
    path("parity", parity.parity_page, name="parity"),
    path("parity.csv", parity.parity_csv, name="parity-csv"),
    path("skips", skips.skips_page, name="skips"),
]
api_routers = [parity_api.router, skips_api.router]
