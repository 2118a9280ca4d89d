"""A GitHub, its blob storage and an S3, serving one world on 127.0.0.1."""

from hud.simulator.github.calls import Quirks
from hud.simulator.github.faults import HttpFault
from hud.simulator.github.server import LocalGitHub, RequestLogEntry

__all__ = ["HttpFault", "LocalGitHub", "Quirks", "RequestLogEntry"]
