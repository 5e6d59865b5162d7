"""Every public name's docstring stands alone: its arguments, its attributes, and an example."""

import dataclasses
import doctest
import inspect
import re
from collections import defaultdict
from pkgutil import resolve_name

import pytest
from matplotlib import pyplot
from surface import PINNED

import widemargin
from widemargin import descent, discriminant, io, kernels, plot
from widemargin.cli.docstrings import entries, sections

# What public functions return, and users meet without importing.
RESULTS = [
    "widemargin.certificate:Certificate",
    "widemargin.inspection.explanation:Explanation",
    "widemargin.inspection.margins:Margins",
    "widemargin.inspection.projection:Projection",
    "widemargin.inspection.separability:Separability",
    "widemargin.kernels.gram:MercerReport",
    "widemargin.selection.nested:NestedScore",
]


def exported(module, prefix=""):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from exported(value, f"{name}.")
        else:
            yield prefix + name, value


def own_members(kind):
    """What scikit-learn's base classes add is theirs to describe."""
    ours = [
        base for base in getattr(kind, "__mro__", ()) if base.__module__.startswith("widemargin")
    ]
    names = {name for base in ours for name in vars(base)}
    return {
        name: getattr(kind, name)
        for name in sorted(names)
        if not name.startswith("_") and not name.endswith("_request")
    }


def arguments_of(function):
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return {
        stars.get(argument.kind, "") + name: argument.default
        for name, argument in inspect.signature(function).parameters.items()
        if name != "self" and not name.startswith("_")
    }


def fitted_attributes():
    """By class, as the pinned surface lists them."""
    found = defaultdict(set)
    for owner, name in re.findall(r"^([\w.]+)\.(\w+_)$", PINNED.read_text(), re.MULTILINE):
        found[owner].add(name)
    return found


PUBLIC = dict(exported(widemargin))
RECORDS = {path.partition(":")[2]: resolve_name(path) for path in RESULTS} | {
    name: PUBLIC[name] for name in ("descent.Descent", "discriminant.Trace")
}
METHODS = {
    f"{name}.{method}": member
    for name, kind in (PUBLIC | RECORDS).items()
    for method, member in own_members(kind).items()
    if inspect.isfunction(member)
}
CALLED = {name: value for name, value in PUBLIC.items() if name not in RECORDS} | METHODS
MODULES = {
    module.__name__: module for module in (widemargin, descent, discriminant, io, kernels, plot)
}
WITH_EXAMPLES = (
    PUBLIC
    | RECORDS
    | {name: each for name, each in (MODULES | METHODS).items() if ">>>" in (each.__doc__ or "")}
)
FITTED = fitted_attributes()


@pytest.mark.parametrize("name", CALLED)
def test_each_argument_is_described_with_its_default(name):
    arguments, described = arguments_of(CALLED[name]), entries(CALLED[name])
    assert CALLED[name].__doc__
    assert list(described) == list(arguments)
    for argument, default in arguments.items():
        kind, text = described[argument]
        assert kind, argument
        assert len(text.split()) >= 2, argument
        if stated := kind.partition("default=")[2]:
            assert eval(stated) == default, argument
        else:
            assert default is inspect.Parameter.empty, argument


@pytest.mark.parametrize("name", FITTED)
def test_each_fitted_attribute_is_described(name):
    described = entries(PUBLIC[name], "Attributes")
    assert FITTED[name] <= described.keys()
    assert all(kind and text for kind, text in described.values())


@pytest.mark.parametrize("name", RECORDS)
def test_each_field_of_a_result_is_described(name):
    kind = RECORDS[name]
    fields = getattr(kind, "_fields", None) or [each.name for each in dataclasses.fields(kind)]
    described = entries(kind, "Attributes")
    assert {field for field in fields if not field.startswith("_")} <= described.keys()
    assert all(entry.text for entry in described.values())
    assert all(hasattr(kind, each) or each in fields for each in described)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_example_prints_what_it_says(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    text = sections(WITH_EXAMPLES[name]).get("Examples", "")
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.DocTestRunner(verbose=False, optionflags=flags).run(example)
    pyplot.close("all")
    assert attempted
    assert not failed
    assert "+SKIP" not in text
