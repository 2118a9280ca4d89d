"""The URLs of this feature's pages and API routes. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.nightlies import api, views

repository_pages = [
    path("nightlies", views.nightlies_page, name="nightlies"),
    path("images", views.images_page, name="images"),
]
api_routers = [api.router]
