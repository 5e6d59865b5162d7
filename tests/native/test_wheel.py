"""Wheels of the tiny project, built by the real backend. `.ci/run` builds the real one."""

import shutil
import zipfile
from pathlib import Path

import numba
import pytest
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename

from widemargin.native.numba_internals import processor

pytestmark = pytest.mark.packaging
CHECKOUT = Path(__file__).parents[2]
OWN = processor().levels[0].name
needs_avx2 = pytest.mark.skipif("avx2" not in processor().features, reason="x86-64-v3 is needed")
# The processor appears to lack these features.
WITHOUT_AVX512, WITHOUT_AVX2 = {"NUMBA_CPU_FEATURES": "-avx512f"}, {"NUMBA_CPU_FEATURES": "-avx2"}


def backend(tiny, call, **variables):
    for name in ("pyproject.toml", "hatch_build.py", "README.md"):
        shutil.copy(CHECKOUT / name, tiny.root)
    return tiny.run(program=f"import hatch_build; print(hatch_build.{call})", **variables)


def install(tiny, settings=None, **variables):
    """Build a wheel, and unpack it elsewhere. Returns its tags, and the levels in it."""
    name = backend(tiny, f"build_wheel('dist', {settings})", **variables)[0].splitlines()[-1]
    with zipfile.ZipFile(tiny.root / "dist" / name) as wheel:
        wheel.extractall(tiny.root / "site")
    shutil.rmtree(tiny.root / "src")
    tiny.package = tiny.root / "site" / "widemargin"
    levels = {folder.name for folder in tiny.package.glob("native/machine_code/*/")}
    return parse_wheel_filename(name)[3], levels


def test_a_wheel_from_source_has_its_own_level_and_compiles_nothing(tiny):
    [tag], levels = install(tiny)
    assert levels == {OWN}
    assert tag in set(sys_tags())
    assert tag.abi != "none"
    assert tag.platform != "any"
    assert tiny.run() == ("20", "")
    assert not tiny.cache.exists()

    printed, said = tiny.run("import numba; numba.__version__ = '0.1'")
    assert printed == "20"
    assert f"is for Numba {numba.__version__}, and this is Numba 0.1" in said
    assert "NUMBA_CPU_NAME asks for generic" in tiny.run(NUMBA_CPU_NAME="generic")[1]

    tiny.write(3)  # an edit of the installed source
    printed, said = tiny.run()
    assert printed == "30"
    assert "lacks tiny.caller.scaled(int64)" in said


@needs_avx2
def test_a_wheel_for_all_levels_gives_each_processor_its_own(tiny):
    levels = install(tiny, {"levels": "all"}, **WITHOUT_AVX2)[1]
    assert levels == {"x86-64-v2", "x86-64-v3", "x86-64-v4"}
    level = "from widemargin.native.store import STORE; print(STORE.level.name)"
    for variables, name in (({}, OWN), (WITHOUT_AVX512, "x86-64-v3"), (WITHOUT_AVX2, "x86-64-v2")):
        assert tiny.run(level, **variables) == (f"{name}\n20", "")


@needs_avx2
def test_code_moves_to_a_newer_processor_and_never_to_an_older_one(tiny):
    assert install(tiny, **WITHOUT_AVX512)[1] == {"x86-64-v3"}
    assert tiny.run() == ("20", "")
    printed, said = tiny.run(**WITHOUT_AVX2)
    assert printed == "20"
    assert "is for x86-64-v3, and NUMBA_CPU_FEATURES asks for x86-64-v2" in said


def test_a_failure_to_compile_gives_a_plain_wheel(tiny):
    [tag], levels = install(tiny, NUMBA_DISABLE_JIT=1)
    assert (str(tag), levels) == ("py3-none-any", set())
    assert tiny.run()[0] == "20"


@pytest.mark.parametrize(("version", "pins"), [("0.62.1", 1), ("0.50.0", 0), ("0.62.0+g1", 0)])
def test_the_build_takes_the_numba_that_is_installed_if_it_will_stay(tiny, version, pins):
    record = tiny.root / "site" / f"numba-{version}.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: numba\nVersion: {version}\n")
    elsewhere = "import sysconfig; sysconfig.get_path = lambda _: 'site'"
    assert (
        backend(tiny, "get_requires_for_build_wheel()", before=elsewhere)[0].count("numba==")
        == pins
    )
