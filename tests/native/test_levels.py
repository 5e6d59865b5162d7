"""The levels that a processor may run, from its features and Numba's settings."""

import pytest

from widemargin.native.levels import LEVELS, Processor

V4, V3, V2 = (level.features for level in LEVELS["x86_64"])


@pytest.mark.parametrize(
    ("architecture", "features", "asked", "expected"),
    [
        ("x86_64", V4, "", ["x86-64-v4", "x86-64-v3"]),
        ("x86_64", V4 - {"avx512bw"}, "", ["x86-64-v3"]),  # as a Xeon Phi
        ("x86_64", V4 - {"movbe"}, "", ["x86-64-v2"]),  # as some virtual machines
        ("x86_64", V2 | {"avx"}, "", ["x86-64-v2"]),
        ("x86_64", frozenset(), "", ["own"]),
        ("x86_64", V4, "x86-64-v3", ["x86-64-v3"]),
        ("x86_64", V3, "x86-64-v4", ["x86-64-v3"]),
        ("x86_64", frozenset(), "x86-64-v4", ["own"]),
        ("x86_64", V4, "znver4", ["znver4"]),
        ("aarch64", frozenset(), "", ["armv8-a"]),
        ("arm64", frozenset(), "", ["armv8-a"]),
        ("powerpc64le", frozenset(), "", ["own"]),
    ],
)
def test_levels(architecture, features, asked, expected):
    processor = Processor(architecture, "own", features, asked, "")
    assert [level.name for level in processor.levels] == expected
