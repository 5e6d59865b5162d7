"""Print pip constraints that hold each dependency at its lower bound in pyproject.toml."""

import re
import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
bounds = (re.match(r"([\w-]+)>=([\d.]+)", requirement) for requirement in requirements)
print(*sorted({f"{bound[1]}=={bound[2]}" for bound in bounds if bound}), sep="\n")
