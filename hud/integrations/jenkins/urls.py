"""The URLs of this feature's pages. `hud.site.urls` gives each list its prefix."""

from django.urls import path

from hud.integrations.jenkins import views

repository_pages = [path("jenkins", views.jenkins_page, name="jenkins-settings")]
