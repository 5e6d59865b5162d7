"""The package's public surface, a line for each thing that a user's program can depend on."""

import dataclasses
import inspect
import warnings
from pathlib import Path

from specimens import SPECIMENS, fitted

import widemargin
from widemargin.certificate import Certificate
from widemargin.cli import commands

PINNED = Path(__file__).parent / "package" / "surface.txt"


def lines():
    found = [*_module(widemargin), *_class("Certificate", Certificate), *_fitted_attributes()]
    return sorted({*found, *_command("widemargin", commands.main)})


def _module(module):
    for name in module.__all__:
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        path = path.removeprefix("widemargin.")
        if inspect.ismodule(value):
            yield from _module(value)
        elif inspect.isclass(value):
            yield from _class(path, value)
        else:
            yield from _function(path, value) if callable(value) else [path]


def _class(path, kind):
    """What scikit-learn's base classes add is left out, as it changes with their version."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("widemargin")]
    yield from _function(path, kind) if inspect.isfunction(kind.__init__) else [path]
    if dataclasses.is_dataclass(kind):
        yield from (f"{path}.{field.name}" for field in dataclasses.fields(kind))
    for name in {name for base in ours for name in vars(base)}:
        if not name.startswith("_") and not name.endswith("_request"):
            member = getattr(kind, name)
            yield from (
                _function(f"{path}.{name}", member) if callable(member) else [f"{path}.{name}"]
            )


def _function(path, function):
    """A line for each argument, so that adding one removes no line."""
    yield path
    arguments = inspect.signature(function).parameters.values()
    for place, argument in enumerate(each for each in arguments if each.name != "self"):
        if not argument.name.startswith("_"):
            where = "keyword" if argument.kind >= argument.KEYWORD_ONLY else place
            yield f"{path}({where}: {argument.replace(annotation=argument.empty)})"


def _fitted_attributes():
    for name in SPECIMENS:
        with warnings.catch_warnings(action="ignore"):
            models = [fitted(name, seed) for seed in (0, 3)]  # three classes, and two
        for model in models:
            prefix = "discriminant." * (".discriminant." in type(model).__module__)
            public = (key for key in vars(model) if key.endswith("_") and not key.startswith("_"))
            yield from (f"{prefix}{type(model).__name__}.{key}" for key in public)


def _command(path, command):
    yield f"$ {path}"
    for parameter in command.params:
        yield from (f"$ {path} {flag}" for flag in parameter.opts + parameter.secondary_opts)
    yield from (f"$ {path} -{flag}" for flag in getattr(command, "flags", ()))
    for name, each in getattr(command, "commands", {}).items():
        yield from _command(f"{path} {name}", each)
