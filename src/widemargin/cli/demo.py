"""The two main commands, run on data that scikit-learn bundles."""

import contextlib
import tempfile

import click
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from widemargin.cli.console import say
from widemargin.io import write_libsvm


def run_demo(program: click.Group) -> None:
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    say("Handwritten digits, 8 x 8 pixels (Alpaydin and Kaynak, UCI), in a temporary folder.")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_libsvm(X_train, y_train, "digits.train")
        write_libsvm(X_test, y_test, "digits.test")
        for command in (
            "train digits.train -C 10 -o digits.wm",
            "predict digits.wm digits.test -o predictions.txt",
        ):
            say(f"\n$ widemargin {command}")
            program.main(command.split(), "widemargin", standalone_mode=False)
