"""The URLs of this feature's pages. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.ui.views import live

repository_pages = [path("revision", live.revision, name="revision")]
