"""The demo's lanes, and the machines that run them."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from random import Random
from typing import Literal

MI200_POOL = "linux.rocm.gpu.mi250.1"
MI200_MULTI_GPU_POOL = "linux.rocm.gpu.mi250.4"
OLD_MI200_POOL = "linux.rocm.gpu.2"
OLD_MI200_MULTI_GPU_POOL = "linux.rocm.gpu.4"
MI300_POOL = "linux.rocm.gpu.gfx942.1"
MI300_MULTI_GPU_POOL = "linux.rocm.gpu.gfx942.2"
CUDA_POOL = "linux.g6.4xlarge.nvidia.gpu"
CPU_POOL = "linux.2xlarge"
GREEDY_LEAD = timedelta(minutes=20)
POD_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


@dataclass(frozen=True)
class GpuModel:
    """A model of GPU. `slowness` is how long tests take on it, relative to an MI200."""

    family: str
    gfx: str
    marketing_name: str
    driver: str
    slowness: float


MI200 = GpuModel("mi200", "gfx90a", "AMD Instinct MI250X/MI250", "6.12.12", 1.0)
OLD_MI200 = GpuModel("mi200", "gfx90a", "AMD Instinct MI210", "6.10.5", 1.0)
MI300 = GpuModel("mi300", "gfx942", "AMD Instinct MI300X", "6.14.14", 0.7)
CUDA = GpuModel("cuda", "", "NVIDIA L4", "580.82.07", 0.3)


@dataclass(frozen=True)
class DemoLane:
    """One lane of the demo. Changing its pool or shard count leaves it equal to what it was."""

    workflow: str
    prefix: str
    kind: Literal["lint", "build", "pull-image", "test"]
    pool: str = field(default=CPU_POOL, compare=False)
    config: str = ""
    shards: int = field(default=1, compare=False)
    extras: tuple[str, ...] = ()
    # Where a job copies the image to a local registry before the tests, if one does.
    image_pool: str = field(default="", compare=False)
    # It needs no build and no ciflow tag, so a pull request starts it, and a fork's run is the fork's own.
    standalone: bool = False

    @property
    def build(self) -> "DemoLane":
        """The lane of the build job that this lane waits for."""
        return DemoLane(self.workflow, self.prefix, "build")

    @property
    def pull_image(self) -> "DemoLane":
        """The lane of the job that copies the image to a local registry."""
        return DemoLane(self.workflow, f"{self.prefix}-pull-image", "pull-image", self.image_pool, "default")


MI200_PREFIX = "linux-jammy-rocm-py3.10-mi200"
LINT = DemoLane("pull", "lintrunner", "lint")
BUILD = DemoLane("pull", "linux-jammy-rocm-py3.10", "build")
MI200_DEFAULT = DemoLane("rocm-mi200", MI200_PREFIX, "test", MI200_POOL, "default", 3)
MI200_RERUN_DISABLED = DemoLane("rocm-mi200", MI200_PREFIX, "test", MI200_POOL, "default", 1, ("rerun_disabled_tests",))
MI200_DISTRIBUTED = DemoLane(
    "periodic-rocm-mi200",
    MI200_PREFIX,
    "test",
    MI200_MULTI_GPU_POOL,
    "distributed",
    2,
    ("module:rocm", "oncall:distributed"),
)
MI200_INDUCTOR = DemoLane("inductor-rocm-mi200", "rocm-py3.10-inductor", "test", MI200_POOL, "inductor", 6)
MI300_DEFAULT = DemoLane("rocm-mi300", "linux-noble-rocm-py3.12-mi300", "test", MI300_POOL, "default", 3)
CUDA_DEFAULT = DemoLane("trunk", "linux-jammy-cuda13.0-py3.10-gcc11", "test", CUDA_POOL, "default", standalone=True)
MI300_INTEGRATION = DemoLane(
    "integration", "serving-rocm-mi300", "test", MI300_MULTI_GPU_POOL, "integration", standalone=True
)


@dataclass(eq=False)
class Machine:
    """A persistent host or, with no name, the hardware behind a succession of pods or cloud instances."""

    name: str | None
    gpu: GpuModel | None = None
    uuids: list[str] = field(default_factory=list)
    slowness: float = 1.0
    busy_until: datetime | None = None
    # A host that fails in seconds is always free, so it takes most of the queue.
    greedy_during: tuple[datetime, datetime] | None = None

    def is_greedy(self, at: datetime) -> bool:
        """Return whether the machine fails jobs so fast at this time that it takes most of the queue."""
        if self.greedy_during is None:
            return False
        start, end = self.greedy_during
        return start <= at < end


class Fleet:
    """The demo's GPU machines, by pool."""

    def __init__(self, random: Random) -> None:
        self._random = random
        names = [f"example-mi250-{number:02}" for number in random.sample(range(1, 40), 10)]
        self.pools = {
            MI200_POOL: [self._machine(name, MI200, 1) for name in names[:7]],
            MI200_MULTI_GPU_POOL: [self._machine(name, MI200, 4) for name in names[7:]],
            MI300_POOL: [self._machine(None, MI300, 1) for _ in range(8)],
            OLD_MI200_POOL: [self._machine(f"example-mi210-{number:02}", OLD_MI200, 2) for number in (1, 2)],
            OLD_MI200_MULTI_GPU_POOL: [self._machine(f"example-mi210-{number:02}", OLD_MI200, 4) for number in (3, 4)],
        }
        self._unclaimed = list(self.pools[MI200_POOL])
        self._replica_group = self._pod_letters()

    def add_pods(self, pool: str, gpu: GpuModel, gpu_count: int, machines: int) -> None:
        """Add a pool of pods."""
        self.pools[pool] = [self._machine(None, gpu, gpu_count) for _ in range(machines)]

    def claim(self) -> Machine:
        """Reserve and return an MI200 host that no other story uses."""
        return self._unclaimed.pop()

    def place(self, pool: str, queued_at: datetime) -> tuple[Machine, str, datetime]:
        """Choose the machine that takes a queued job. Return it, the runner's name and the start time."""
        if pool == CPU_POOL:
            start = queued_at + timedelta(seconds=self._random.randint(3, 40))
            return Machine(None), f"i-0{self._random.getrandbits(64):016x}", start
        ready = queued_at + timedelta(seconds=int(self._random.lognormvariate(4.8, 0.9)))
        starts = {machine: max(ready, machine.busy_until or ready) for machine in self.pools[pool]}
        soonest = min(starts.values())
        free = [machine for machine, start in starts.items() if start == soonest]
        nearly_free = [machine for machine, start in starts.items() if start - soonest < GREEDY_LEAD]
        greedy = [machine for machine in nearly_free if machine.is_greedy(starts[machine])]
        machine = self._random.choice(greedy or free)
        return machine, machine.name or f"{pool}-{self._replica_group}-runner-{self._pod_letters()}", starts[machine]

    def _machine(self, name: str | None, gpu: GpuModel, count: int) -> Machine:
        uuids = [f"GPU-{self._random.getrandbits(64):016x}" for _ in range(count)]
        return Machine(name, gpu, uuids, gpu.slowness * self._random.uniform(0.96, 1.04))

    def _pod_letters(self) -> str:
        return "".join(self._random.choices(POD_NAME_LETTERS, k=5))
