"""What the features' views share. Importing it also lets their URLs use `<id:...>`."""

from django.urls import register_converter

from hud.ui.views.converters import SignedId

register_converter(SignedId, "id")
