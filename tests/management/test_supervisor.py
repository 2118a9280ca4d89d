"""The environment of the processes of `hud serve`."""

import sys

import pytest

from hud.management.supervisor import fork_safe

OBJC = {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES"}
PROXY = {"HTTPS_PROXY": "http://proxy.example.com:3128"}


@pytest.mark.parametrize(
    ("platform", "given", "added"),
    [("linux", {}, {}), ("darwin", {}, OBJC | {"no_proxy": "*"}), ("darwin", PROXY, OBJC)],
)
def test_on_macos_forked_workers_do_not_ask_the_system_for_proxies(monkeypatch, platform, given, added):
    monkeypatch.setattr(sys, "platform", platform)
    assert fork_safe(given) == given | added
