"""Runs the `hud` command as `python -m hud`."""

from hud.site.cli import main

main()
