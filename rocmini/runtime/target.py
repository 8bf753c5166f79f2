"""What a planner may know about a GPU."""

from dataclasses import dataclass, replace

KIB = 1024
MAX_THREADS = 1024


@dataclass(frozen=True)
class Target:
    """A GPU's limits. `lds_bytes` is the most that one block may use."""

    name: str
    wave: int
    lds_bytes: int
    compute_units: int

    @property
    def is_amd(self) -> bool:
        return self.name.startswith("gfx")

    def max_blocks(self, threads: int) -> int:
        """HIP keeps grid × block under 2**32; CUDA keeps the grid under 2**31."""
        return min(2**31 - 1, (2**32 - 1) // threads) if self.is_amd else 2**31 - 1

    def limited_to(self, lds_bytes: int) -> "Target":
        return replace(self, lds_bytes=min(self.lds_bytes, lds_bytes))


TARGETS = {
    target.name: target
    for target in (
        Target("gfx90a", 64, 64 * KIB, 104),
        Target("gfx942", 64, 64 * KIB, 304),
        Target("gfx950", 64, 160 * KIB, 256),
        Target("gfx1100", 32, 64 * KIB, 48),
        Target("gfx1201", 32, 64 * KIB, 32),
        Target("sm_90", 32, 227 * KIB, 132),
    )
}


def target_named(name: str) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise ValueError(f"target must be one of {', '.join(TARGETS)}; got {name!r}")
    return TARGETS[name]
