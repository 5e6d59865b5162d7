"""A flag for each argument of an estimator, read from its signature and its docstring."""

import ast
import inspect
import re
from collections.abc import Collection
from typing import Any

import click

from widemargin.cli.docstrings import entries, first_paragraph, summary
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


def summary_of(kind: Any) -> str:
    return summary(kind).replace("`", "")


def flags_for(classes: list[Any], taken: Collection[str]) -> list[click.Option]:
    """An option for each argument. One whose flag is `taken` by the command is `--model-NAME`.

    An argument of several classes has the description and the default of the last.
    """
    arguments = {kind: inspect.signature(kind).parameters for kind in classes}
    described = {kind: entries(kind) for kind in classes}
    words = {name: _word(name, taken) for kind in classes for name in arguments[kind]}
    flags = []
    for name, word in words.items():
        owners = [kind for kind in classes if name in arguments[kind]]
        default, entry = arguments[owners[-1]][name].default, described[owners[-1]].get(name)
        sentences = [
            f"{owners[-1].__name__} only." if owners != classes else "",
            _in_flags(first_paragraph(entry.text), words) if entry else "",
            "It is for Python: here, each run starts afresh." if name == "warm_start" else "",
            f"Default: {_default_text(owners[-1], name, default)}.",
        ]
        flags.append(_flag(name, word, default, " ".join(filter(None, sentences))))
    return flags


def _word(name: str, taken: Collection[str]) -> str:
    plain = name.replace("_", "-")
    return f"model-{plain}" if f"--{plain}" in taken else plain


def _is_switch(name: str, default: Any) -> bool:
    return isinstance(default, bool) or name == "verbose"  # which some classes give as 0


def _flag(name: str, word: str, default: Any, described: str) -> click.Option:
    if _is_switch(name, default):
        switch = f"--{word}/--no-{name.replace('_', '-')}"
        return click.Option([PREFIX + name, switch], default=None, help=described)
    spellings = [f"-{word}"] * (len(word) == 1) + [f"--{word}"]
    return click.Option([PREFIX + name, *spellings], metavar="VALUE", help=described)


def _default_text(kind: Any, name: str, default: Any) -> str:
    """In two cases, `train` has another default than the class."""
    if name == "step" and hasattr(kind, "get_support"):
        return f"{default}, or halve with --transpose or --labels"
    if _is_switch(name, default):
        return "on" if default or name == "verbose" else "off"
    return str(default)


def _in_flags(text: str, words: dict[str, str]) -> str:
    """A docstring's words for the shell, where `kernel="poly"` is --kernel poly."""

    def spelled(code: re.Match[str]) -> str:
        name, _, value = code[1].replace('"', "").partition("=")
        if name not in words:
            return code[1]
        if value == "False":
            return f"--no-{words[name]}"
        return f"--{words[name]}" + ("" if value in ("", "True") else f" {value}")

    return re.sub(r"`([^`]+)`", spelled, text)


def given_arguments(options: dict[str, Any]) -> dict[str, Any]:
    """Take the model's arguments out of the parsed options. Those not given are left out."""
    keys = [key for key in options if key.startswith(PREFIX)]
    given = {key.removeprefix(PREFIX): options.pop(key) for key in keys}
    return {  # a device such as cuda:1 would be read as a mapping
        name: parse_value(text) if isinstance(text, str) and name != "device" else text
        for name, text in given.items()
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
