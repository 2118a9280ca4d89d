"""The URLs of this feature's pages and API routes. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.maintenance import api, views

repository_pages = [
    path("drains", views.drains_page, name="drains"),
    path("drains/settings", views.drain_settings_page, name="drain-settings"),
    path("host/drain", views.drain_host, name="drain-host"),
    path("host/burn-in", views.burn_in_host, name="burn-in-host"),
    path("host/return", views.return_host, name="return-host"),
    path("host/rerun", views.rerun_host_jobs, name="rerun-host-jobs"),
]
api_routers = [api.router]
