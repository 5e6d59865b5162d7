"""The build backend: Hatchling's, with machine code in the wheel. `docs/installing.md` has more."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path

import hatchling.build
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.requirements import Requirement

ROOT = Path(__file__).parent
NEEDED_TO_COMPILE = {"joblib", "numba", "scipy", "threadpoolctl"}
LEVELS_VARIABLE = "WIDEMARGIN_BUILD_LEVELS"  # Hatchling passes no settings on to its hooks

# Not by PYTHONPATH: pip takes the source off that, where there is an editable install of it.
COMPILE = """
import pathlib, sys
source, folder, levels = sys.argv[1:]
sys.path.insert(0, source)
from widemargin.native.precompile import compile_for_wheel
compile_for_wheel(pathlib.Path(folder), every_level=levels == "all")
"""


def __getattr__(name):
    return getattr(hatchling.build, name)


def get_requires_for_build_wheel(config_settings=None):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    needed = [Requirement(line) for line in project["dependencies"]]
    needed = [each for each in needed if each.name in NEEDED_TO_COMPILE]
    pins = _installed_compiler(needed) if _levels(config_settings) == "own" else []
    return [*map(str, needed), *pins]


def _installed_compiler(needed):
    """pip keeps a Numba that is there already, and code that another one made would be no use."""
    applying = [each for each in needed if not each.marker or each.marker.evaluate()]
    bounds = [each.specifier for each in applying if each.name == "numba"]
    found = metadata.distributions(name="numba", path=[sysconfig.get_path("platlib")])
    releases = [each.version for each in found if each.version.replace(".", "").isdecimal()]
    return [f"numba=={each}" for each in releases[:1] if all(each in bound for bound in bounds)]


def _levels(config_settings):
    levels = (config_settings or {}).get("levels", "own")
    if levels not in ("own", "all"):
        raise ValueError(f"levels must be 'own' or 'all', not {levels!r}.")
    return levels


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    os.environ[LEVELS_VARIABLE] = _levels(config_settings)
    return hatchling.build.build_wheel(wheel_directory, config_settings, metadata_directory)


class MachineCodeHook(BuildHookInterface):
    """A wheel with machine code is tagged for this Python and platform, and one without for any."""

    def initialize(self, version, build_data):
        self._scratch = tempfile.TemporaryDirectory()
        if version == "editable":
            return
        levels = os.environ.get(LEVELS_VARIABLE, "own")
        command = [sys.executable, "-B", "-c", COMPILE, ROOT / "src", self._scratch.name, levels]
        if subprocess.run(command).returncode == 0:
            build_data["force_include"][self._scratch.name] = "widemargin/native/machine_code"
            build_data.update(pure_python=False, infer_tag=True)
        elif levels == "all":  # whoever asks for that is no user who merely installs
            raise RuntimeError("The machine code could not be compiled.")
        else:
            self.app.display_warning("No machine code is shipped: it will compile at first use.")

    def finalize(self, version, build_data, artifact_path):
        self._scratch.cleanup()
