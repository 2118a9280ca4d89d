"""The URLs of this feature's pages and API routes. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.releases import api
from hud.releases.views import backports, branches, settings

repository_pages = [
    path("branches", branches.branches_page, name="branches"),
    path("backports", backports.backports_page, name="backports"),
    path("releases/settings", settings.release_settings_page, name="release-settings"),
    path("releases/trust", settings.trust_author, name="trust-author"),
]
api_routers = [api.router]
