"""A flag for each argument of an estimator, read from its signature."""

import ast
import inspect
import re
from collections.abc import Collection
from typing import Any

import click

from widemargin.io.catalogue import kernel_class, public_estimator, public_estimators

PREFIX = "argument_"

_WRAPPERS = {"TableModel", "Thresholded"}
_WORDS = {"none": None, "true": True, "false": False}


def model_names() -> list[str]:
    """Every public estimator but the wrappers, which a table and `--threshold` bring in."""
    return sorted(set(public_estimators()) - _WRAPPERS)


def model_class(name: str) -> Any:
    found = public_estimator(name.replace("-", "").replace("_", ""))
    if found is None or found.__name__ in _WRAPPERS:
        choices = ", ".join(model_names())
        raise click.BadParameter(f"{name!r} is not one of {choices}.", param_hint="--model")
    return found


def flags_for(classes: list[Any], taken: Collection[str]) -> list[click.Option]:
    """An option for each argument. One whose flag is `taken` by the command is `--model-NAME`."""
    defaults: dict[str, Any] = {}
    for kind in classes:
        parameters = inspect.signature(kind).parameters.values()
        defaults = defaults | {parameter.name: parameter.default for parameter in parameters}
    return [_flag(name, default, taken) for name, default in defaults.items()]


def _flag(name: str, default: Any, taken: Collection[str]) -> click.Option:
    plain = name.replace("_", "-")
    word = f"model-{plain}" if f"--{plain}" in taken else plain
    spellings = [f"-{word}"] * (len(word) == 1) + [f"--{word}"]
    described = f"Default: {default}."
    if isinstance(default, bool) or name == "verbose":  # which some classes give as 0
        switch = f"--{word}/--no-{plain}"
        return click.Option([PREFIX + name, switch], default=None, help=described)
    return click.Option([PREFIX + name, *spellings], metavar="VALUE", help=described)


def given_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Take the model's arguments out of the parsed options. Those not given are left out."""
    given = {key: options.pop(key) for key in list(options) if key.startswith(PREFIX)}
    return {
        key.removeprefix(PREFIX): parse_value(text) if isinstance(text, str) else text
        for key, text in given.items()
        if text is not None
    }


def parse_value(text: str) -> Any:
    """A number, a word, a list `1,10`, a mapping `yes=3,no=1`, a Python literal or a kernel."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            pass
    if re.search(r"[(\[{]", text) or text.startswith(("'", '"')):
        try:
            return _evaluate(ast.parse(text, mode="eval").body)
        except (SyntaxError, ValueError):
            if not re.search(r"[=:][^=:()\[\]{}]+$", text):  # else a label with brackets in it
                raise ValueError(f"{text!r} is neither a Python literal nor a kernel.") from None
    items = [item for item in text.split(",") if item]
    pairs = [re.fullmatch(r"(.+)[=:](.+)", item) for item in items]
    if items and all(pairs):
        return {_label(pair[1]): parse_value(pair[2]) for pair in pairs if pair}
    return [parse_value(item) for item in items] if "," in text else text


def _label(text: str) -> Any:
    return parse_value(text) if re.fullmatch(r"[-+\d. ]+", text) else text.strip()


def _evaluate(node: ast.expr) -> Any:
    """Literals, and sums and products of the public kernels. No other code runs."""
    match node:
        case ast.Call(ast.Name(name), arguments, keywords) if kernel := kernel_class(name):
            named = {str(keyword.arg): _evaluate(keyword.value) for keyword in keywords}
            return kernel(*map(_evaluate, arguments), **named)
        case ast.BinOp(left, ast.Add(), right):
            return _evaluate(left) + _evaluate(right)
        case ast.BinOp(left, ast.Mult(), right):
            return _evaluate(left) * _evaluate(right)
    return ast.literal_eval(node)
