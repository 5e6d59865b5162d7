"""The programs' flags. LIBSVM's syntax, such as `-w-1 3`, is no option parser's."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NoReturn

import click

from widemargin.cli.console import plain_messages, say


def _whole(text: str) -> int:
    return int(float(text))


@dataclass
class _Flag:
    name: str
    default: Any
    meaning: str
    values: tuple[Callable[[str], Any], ...] = (float,)


class _Program(click.Command):
    """Flags first, then files. Any mistake ends with exit code 1, as in LIBSVM."""

    def __init__(self, name: str, purpose: str, files: str, flags: dict[str, _Flag]) -> None:
        super().__init__(f"svm-{name}", help=purpose, add_help_option=False)
        self._job, self._files, self._flags = name, files, flags

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args == ["--help"]:
            self._usage(ctx, code=0)
        options, args = {flag.name: flag.default for flag in self._flags.values()}, list(args)
        while args and args[0].startswith("-"):
            word = args.pop(0)
            flag = self._flags.get(word[1:2]) or self._usage(ctx, f"Unknown option: {word[:2]}")
            if len(args) < len(flag.values):
                self._usage(ctx)
            try:
                values = [convert(args.pop(0)) for convert in flag.values]
                if flag.name == "weights":
                    options["weights"] += ((_whole(word[2:]), values[0]),)
                else:
                    options[flag.name] = values[0] if len(values) == 1 else values or True
            except (ValueError, OverflowError):
                self._usage(ctx, f"{word} needs a number.")
        names = re.findall(r"\w+", self._files)
        extra = " ".join(args[len(names) :])
        if len(args) < len(names) - self._files.count("[") or (extra and self._job == "scale"):
            self._usage(ctx)
        if extra:
            say(f"Warning: as in LIBSVM, what follows the files is ignored: {extra}", err=True)
        ctx.params = options | dict.fromkeys(names) | dict(zip(names, args, strict=False))
        return []

    def _usage(self, ctx: click.Context, fault: str = "", code: int = 1) -> NoReturn:
        if fault:
            say(fault, err=True)
        say(f"Usage: {ctx.command_path} [options] {self._files}\n{self.help}\noptions:")
        for letter, flag in self._flags.items():
            has_default = flag.values and flag.default not in (None, ())
            say(
                f"  -{letter}{flag.meaning}" + (f" (default {flag.default})" if has_default else "")
            )
        ctx.exit(code)

    def invoke(self, ctx: click.Context) -> None:
        from widemargin.io.libsvm_text import FormatError

        with plain_messages():
            try:
                import_module(f"widemargin.cli.libsvm.{self._job}").run(ctx.params)
            except FormatError as error:
                say(f"Wrong input format at line {error.line}", err=True)
                raise


_QUIET = _Flag("quiet", False, " : print no log", ())

svm_train = _Program(
    "train",
    "Train a model in place of LIBSVM's svm-train.",
    "data [model]",
    {
        "s": _Flag(
            "svm_type",
            0,
            " TYPE : 0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR",
            (_whole,),
        ),
        "t": _Flag(
            "kernel_type",
            2,
            " KERNEL : 0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed",
            (_whole,),
        ),
        "d": _Flag("degree", 3, " DEGREE : of the polynomial kernel", (_whole,)),
        "g": _Flag("gamma", 0, " GAMMA : of the kernel; 0 is 1 / the highest feature index"),
        "r": _Flag("coef0", 0, " COEF0 : of the polynomial and sigmoid kernels"),
        "c": _Flag("C", 1, " C : the cost of errors in types 0, 3 and 4"),
        "n": _Flag("nu", 0.5, " NU : in types 1, 2 and 4"),
        "p": _Flag("epsilon", 0.1, " EPSILON : the tube's half-width in type 3"),
        "m": _Flag("cache_size", 100, " MB : the size of the kernel cache"),
        "e": _Flag("tol", 0.001, " TOL : the KKT violation at which to stop"),
        "h": _Flag("shrinking", 1, " 0|1 : whether to shrink", (_whole,)),
        "b": _Flag("probability", 0, " 0|1 : whether to learn probabilities", (_whole,)),
        "w": _Flag("weights", (), "LABEL WEIGHT : multiply C for one class in type 0"),
        "v": _Flag("folds", None, " K : cross-validate in K folds, and write no model", (_whole,)),
        "q": _QUIET,
    },
)

svm_predict = _Program(
    "predict",
    "Predict in place of LIBSVM's svm-predict.",
    "data model output",
    {"b": _Flag("probability", 0, " 0|1 : whether to write probabilities", (_whole,)), "q": _QUIET},
)

svm_scale = _Program(
    "scale",
    "Scale data in place of LIBSVM's svm-scale.",
    "data",
    {
        "l": _Flag("lower", -1, " LOWER : what each feature's minimum becomes"),
        "u": _Flag("upper", 1, " UPPER : what each feature's maximum becomes"),
        "y": _Flag("target_bounds", None, " LOWER UPPER : scale the target too", (float, float)),
        "s": _Flag("save", None, " FILE : save the ranges", (str,)),
        "r": _Flag("restore", None, " FILE : use saved ranges", (str,)),
    },
)
