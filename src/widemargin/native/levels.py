"""Levels of processor. Code for a level runs on every processor that has the level's features."""

from typing import NamedTuple


class Level(NamedTuple):
    """`cpu` and `flags` are LLVM's. `features` are those that the code may use."""

    name: str
    cpu: str
    flags: str = ""
    features: frozenset[str] = frozenset()


def features_marked(sign: str, flags: str) -> frozenset[str]:
    """Those that LLVM's flags, such as "+avx,-fma", turn on ("+") or off ("-")."""
    return frozenset(flag[1:] for flag in flags.split(",") if flag.startswith(sign))


def _x86(name: str, features: str) -> Level:
    return Level(name, name, "", frozenset(features.split()))


_V2 = "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3"
_V3 = f"{_V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
_V4 = f"{_V3} avx512bw avx512cd avx512dq avx512f avx512vl"

# By LLVM's name of the architecture, and the best first.
LEVELS = {
    "x86_64": (_x86("x86-64-v4", _V4), _x86("x86-64-v3", _V3), _x86("x86-64-v2", _V2)),
    "aarch64": (Level("armv8-a", "generic", "+neon"),),
}
LEVELS["arm64"] = LEVELS["aarch64"]


class Processor(NamedTuple):
    """This machine's, as Numba's settings let it appear. `cpu` is "" unless they name one."""

    architecture: str
    own_name: str
    features: frozenset[str]
    cpu: str
    flags: str

    @property
    def levels_of_platform(self) -> tuple[Level, ...]:
        return LEVELS.get(self.architecture) or (self._by_name(),)

    @property
    def levels(self) -> list[Level]:
        """Those that it may run, the best first.

        Code without AVX2 is too slow to stand in for code with it.
        """
        known = LEVELS.get(self.architecture, ())
        able = [level for level in known if level.features <= self.features]
        if self._names_a_level:
            able = [level for level in able if level.name == self.cpu] or able
        elif self.cpu:
            able = []
        return [level for level in able if "avx2" in level.features] or able or [self._by_name()]

    @property
    def _names_a_level(self) -> bool:
        return any(self.cpu == level.name for level in LEVELS.get(self.architecture, ()))

    def _by_name(self) -> Level:
        cpu = self.cpu if self.cpu and not self._names_a_level else self.own_name
        return Level(cpu, cpu, self.flags, features_marked("+", self.flags))
