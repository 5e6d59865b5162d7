"""How LIBSVM's and LIBLINEAR's programs read their flags, such as `-w-1 3`: as no parser does."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NoReturn

import click

from widemargin.cli.console import plain_messages, say


def whole(text: str) -> int:
    return int(float(text))


@dataclass
class Flag:
    name: str
    default: Any
    meaning: str
    values: tuple[Callable[[str], Any], ...] = (float,)


QUIET = Flag("quiet", False, " : print no log", ())


class Program(click.Command):
    """Flags first, then files. Any mistake ends with exit code 1, as in LIBSVM.

    The work is done by `run(options)` of the module `job`, which is named from `widemargin.cli`.
    """

    def __init__(
        self, name: str, job: str, purpose: str, files: str, flags: dict[str, Flag]
    ) -> None:
        super().__init__(name, help=purpose, add_help_option=False)
        self._job, self._files, self.flags = job, files, flags

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args == ["--help"]:
            self._usage(ctx, code=0)
        options, args = {flag.name: flag.default for flag in self.flags.values()}, list(args)
        while args and args[0].startswith("-"):
            self._take_flag(ctx, args, options)
        names = re.findall(r"\w+", self._files)
        extra = " ".join(args[len(names) :])
        if len(args) < len(names) - self._files.count("[") or (extra and len(names) == 1):
            self._usage(ctx)
        if extra:
            say(f"Warning: as in LIBSVM, what follows the files is ignored: {extra}", err=True)
        ctx.params = options | dict.fromkeys(names) | dict(zip(names, args, strict=False))
        return []

    def _take_flag(self, ctx: click.Context, args: list[str], options: dict[str, Any]) -> None:
        word = args.pop(0)
        flag = self.flags.get(word[1:]) or self.flags.get(word[1:2])
        if flag is None:
            self._usage(ctx, f"Unknown option: {word[:2]}")
        if len(args) < len(flag.values):
            self._usage(ctx)
        try:
            values = [convert(args.pop(0)) for convert in flag.values]
            if flag.name == "weights":
                options["weights"] += ((whole(word[2:]), values[0]),)
            else:
                options[flag.name] = values[0] if len(values) == 1 else values or True
        except (ValueError, OverflowError):
            self._usage(ctx, f"{word} needs a number.")

    def _usage(self, ctx: click.Context, fault: str = "", code: int = 1) -> NoReturn:
        if fault:
            say(fault, err=True)
        say(f"Usage: {ctx.command_path} [options] {self._files}\n{self.help}\noptions:")
        for letter, flag in self.flags.items():
            has_default = flag.values and flag.default not in (None, ())
            say(
                f"  -{letter}{flag.meaning}" + (f" (default {flag.default})" if has_default else "")
            )
        ctx.exit(code)

    def invoke(self, ctx: click.Context) -> None:
        from widemargin.io.libsvm_text import FormatError

        with plain_messages():
            try:
                import_module(f"widemargin.cli.{self._job}").run(ctx.params)
            except FormatError as error:
                say(f"Wrong input format at line {error.line}", err=True)
                raise
