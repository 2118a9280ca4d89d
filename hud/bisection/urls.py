"""The URLs of this feature's buttons and API routes. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.bisection import api, views

repository_pages = [
    path("incidents/<int:incident_id>/bisection/start", views.start, name="start-bisection"),
    path("incidents/<int:incident_id>/bisection/stop", views.stop, name="stop-bisection"),
    path("bot/settings/bisection", views.change_settings, name="bisection-settings"),
]
api_routers = [api.router]
