"""Two weeks in the life of a PyTorch-like ROCm fleet."""

from datetime import datetime

from hud.simulator.demo.burn_in import register_runners
from hud.simulator.demo.ci import SimulatedCI
from hud.simulator.demo.dispatching import accept_dispatches
from hud.simulator.demo.ownership import add_owners
from hud.simulator.demo.stories import STORIES
from hud.simulator.world import World

DEMO_REPOSITORY = "simulated/pytorch"


def demo_world(end: datetime, seed: int = 0) -> World:
    """Return the demo's world, with two weeks of CI up to `end`.

    The seed alone decides what happens; `end` only shifts it in time.
    """
    ci = SimulatedCI(World(DEMO_REPOSITORY), end.replace(microsecond=0), seed)
    for story in STORIES:
        story(ci)
    ci.play()
    accept_dispatches(ci)
    add_owners(ci)
    register_runners(ci)
    return ci.world
