"""The user's cache of machine code can save time, and can do no harm."""

import os
import shutil
import signal
import sys

import pytest

from widemargin.native.numba_internals import processor

pytestmark = pytest.mark.packaging
LEVEL = processor().levels[0].name


@pytest.mark.parametrize("home", ["tiny", "native"])
def test_an_upgrade_of_a_callee_alone_compiles_again(tiny, home):
    tiny.write(2, home)
    printed, said = tiny.run()
    assert printed == "20"
    assert "ships no machine code" in said
    assert tiny.run() == ("20", "")

    callee = tiny.package / home / "callee.py"
    stamp = callee.stat()  # some installers give every file the same time
    tiny.write(3, home)
    os.utime(callee, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert tiny.run()[0] == "30"


def test_a_second_environment_shares_the_code(tiny, tmp_path):
    tiny.run()
    shutil.copytree(tiny.package, tmp_path / "other" / "widemargin", copy_function=shutil.copyfile)
    assert tiny.run(PYTHONPATH=tmp_path / "other") == ("20", "")


DAMAGE = {
    "emptied": lambda code: b"",
    "cut short": lambda code: code[:-9],
    "one bit": lambda code: code[:999] + bytes([code[999] ^ 4]) + code[1000:],
}


def test_a_damaged_file_is_a_miss_and_is_mended(tiny):
    tiny.run()
    [entry] = tiny.entries()
    for damage in DAMAGE.values():
        entry.write_bytes(damage(entry.read_bytes()))
        printed, said = tiny.run()
        assert (printed, "compiling" in said) == ("20", True)
    assert tiny.run() == ("20", "")


def test_with_no_writable_folder_it_compiles_in_memory_and_says_so(tiny):
    tiny.cache.touch()  # a file in a folder's place stops root too, which permissions do not
    before = set(tiny.root.rglob("*"))
    printed, said = tiny.run()
    assert printed == "20"
    assert "cannot be kept" in said
    assert set(tiny.root.rglob("*")) == before


@pytest.mark.skipif(sys.platform == "win32", reason="there is no limit on the size of files")
def test_with_no_room_it_goes_on_and_leaves_nothing(tiny):
    no_room = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert tiny.run(no_room)[0] == "20"
    assert not tiny.entries()


def test_racing_writers_never_mix_up_processors_or_signatures(tiny):
    call = "from widemargin.tiny.caller import scaled; print(scaled({}))"
    jobs = [(call.format(x), cpu) for x in (10, 0.25) for cpu in (LEVEL, "generic")]
    racers = [tiny.start(program, NUMBA_CPU_NAME=cpu) for program, cpu in jobs * 2]
    assert [racer.communicate()[0].strip() for racer in racers] == ["20", "20", "0.5", "0.5"] * 2
    folders = [entry.parent.name for entry in tiny.entries()]
    assert folders == sorted([LEVEL, LEVEL, "generic", "generic"])
    both = f"{call.format(10)}; print(scaled(0.25))"
    for cpu in (LEVEL, "generic"):
        assert tiny.run(program=both, NUMBA_CPU_NAME=cpu) == ("20\n0.5", "")


def test_code_without_bounds_checks_does_not_stand_in_for_code_with_them(tiny):
    tiny.run()
    assert "compiling" in tiny.run(NUMBA_BOUNDSCHECK=1)[1]
    assert len(tiny.entries()) == 2


def test_compiling_ahead_leaves_nothing_to_wait_for(tiny):
    ahead = (
        "from widemargin.native.precompile import *\n"
        "print(missing_signatures())\n"
        "list(compile_signatures(missing_signatures(), STORE.level, STORE.cache))\n"
        "print(missing_signatures())"
    )
    assert tiny.run(program=ahead) == ("['tiny.caller.scaled(int64)']\n[]", "")
    assert tiny.run() == ("20", "")


def test_a_user_without_a_home_compiles_in_memory(tiny):
    homeless = (
        "import platformdirs\n"
        "def fail(name): raise RuntimeError('could not determine the home directory')\n"
        "platformdirs.user_cache_dir = fail"
    )
    printed, said = tiny.run(homeless, NUMBA_CACHE_DIR="")
    assert (printed, "set NUMBA_CACHE_DIR" in said) == ("20", True)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends signals")
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_compiling_ahead_ends_with_its_workers(tiny, ending):
    endless = "import time; print('working', flush=True); time.sleep(600)"
    (tiny.package / "tiny" / "caller.py").write_text(endless)
    process = tiny.start(
        "from widemargin.native.precompile import *\n"
        "list(compile_signatures(listed(), STORE.level, STORE.cache))"
    )
    assert process.stdout.readline() == "working\n"
    process.send_signal(ending)
    process.communicate(timeout=300)  # the pipes close only once the worker has gone too
    assert process.returncode == -ending
