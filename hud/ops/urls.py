"""The URLs of this feature's pages. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.ops import views

site_pages = [
    path("healthz", views.healthz),
    path("metrics", views.metrics),
]
