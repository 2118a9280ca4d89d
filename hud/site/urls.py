"""Joins the features' URLs. Fixed prefixes come first, so they win over an owner of the same name."""

from django.conf import settings
from django.urls import include, path
from django.views.generic import RedirectView

from hud.features import registered_items
from hud.site.api import api

account_pages = registered_items("urls", "account_pages")
repository_pages = registered_items("urls", "repository_pages")
github_like_pages = registered_items("urls", "github_like_pages")

urlpatterns = [
    # Each of these starts with a fixed word.
    *registered_items("urls", "site_pages"),
    # Browsers ask for it on any page that names no icon, such as a report shown as its email.
    path("favicon.ico", RedirectView.as_view(url=f"{settings.STATIC_URL}icon.svg")),
    path("api/v1/", api.urls),
    path("accounts/", include(account_pages)),
    path("repos/<owner>/<repo>/", include(repository_pages)),
    path("<owner>/<repo>/", include(github_like_pages)),
]
