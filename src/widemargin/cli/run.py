"""`widemargin run`: Python itself, started with `sklearn.svm` patched."""

import os
import subprocess
import sys
from typing import NoReturn

import click

from widemargin.cli.console import say
from widemargin.patching.switch import NOTICE, patching_variables


class PythonCommand(click.Command):
    """All that follows the command's name is Python's to read."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] in ctx.help_option_names:
            return super().parse_args(ctx, args[:1])
        ctx.params = {"arguments": args}
        return []


def run_python(arguments: list[str]) -> NoReturn:
    say(NOTICE, err=True)
    command, environment = [sys.executable, *arguments], os.environ | patching_variables(os.environ)
    if os.name == "posix":  # signals then reach the script, and its end is this process's end
        os.execve(sys.executable, command, environment)
    sys.exit(subprocess.call(command, env=environment))
