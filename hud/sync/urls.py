"""The URLs of this feature's pages. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.sync.views import github_app, log_rules, settings, webhooks

site_pages = [path("webhooks/github", webhooks.github_webhook, name="github-webhook")]
account_pages = [
    path("github-app", github_app.app_page, name="github-app"),
    path("github-app/created", github_app.app_created, name="github-app-created"),
    path("github-app/installed", github_app.app_installed, name="github-app-installed"),
    path("github-app/forget", github_app.delete_app_view, name="github-app-forget"),
]
repository_pages = [
    path("rules", log_rules.rules_page, name="rules"),
    path("trunk", settings.trunk_page, name="trunk-settings"),
    path("unhide", settings.unhide, name="unhide"),
]
