"""The URLs of this feature's pages and API routes. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.usage import api
from hud.usage.views import utilization

repository_pages = [
    path("utilization", utilization.utilization_page, name="utilization"),
    path("utilization.csv", utilization.utilization_csv, name="utilization-csv"),
]
api_routers = [api.router]
