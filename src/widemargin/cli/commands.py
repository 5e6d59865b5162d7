"""The `widemargin` command: its subcommands and their flags."""

import shlex
from collections.abc import Callable
from typing import Any

import click

import widemargin
from widemargin.cli.console import plain_messages
from widemargin.cli.liblinear.programs import liblinear_predict, liblinear_train
from widemargin.cli.libsvm.programs import svm_grid, svm_predict, svm_scale, svm_train
from widemargin.cli.run import PythonCommand, run_python

INPUT = click.Path(exists=True, dir_okay=False)
OUTPUT = click.Path(dir_okay=False)


class _Program(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with plain_messages():
            return super().invoke(ctx)


class _Train(click.Command):
    """A command whose further flags are the arguments of the model that `--model` names."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from widemargin.cli.model_flags import flags_for, model_class

        names = [name for flag, name in zip(args, args[1:], strict=False) if flag == "--model"]  # noqa: RUF007
        names += [flag.removeprefix("--model=") for flag in args if flag.startswith("--model=")]
        classes = [model_class(name) for name in names[-1:] or ("SVR", "SVC")]
        taken = [flag for option in self.params for flag in option.opts]
        ctx.meta["command"] = shlex.join(["widemargin", "train", *args])
        ctx.meta["model_flags"] = flags_for(classes, taken)
        ctx.meta["model_title"] = " or ".join(kind.__name__ for kind in classes)
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *ctx.meta.get("model_flags", ())]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from widemargin.cli.model_flags import model_names

        own_title = f"Arguments of {ctx.meta['model_title']}"
        sections = {
            "Options": [o for o in super().get_params(ctx) if isinstance(o, click.Option)],
            own_title: ctx.meta["model_flags"],
        }
        for title, options in sections.items():
            with formatter.section(title):
                rows = [row for option in options if (row := option.get_help_record(ctx))]
                formatter.write_dl(rows or [("(none)", "")])
        with formatter.section("Models (--model NAME --help lists the arguments of one)"):
            formatter.write_text(", ".join(model_names()))


def _separator(ctx: click.Context, option: click.Parameter, text: str | None) -> str | None:
    text = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}.get(text or "", text)
    if text is not None and (len(text) != 1 or text in '"\r\n'):
        raise click.BadParameter("give one character, or the word tab or space.")
    return text


def _threshold(ctx: click.Context, option: click.Parameter, text: str | None) -> float | str | None:
    try:
        return text if text in (None, "auto") else float(str(text))
    except ValueError:
        raise click.BadParameter(f"give a number or the word auto, not {text!r}.") from None


def _table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option(
            "--labels", type=INPUT, help="A table of the samples' labels, joined by their names."
        ),
        click.option(
            "--transpose/--no-transpose",
            default=None,
            help="Whether each column is a sample, and each row a feature.",
        ),
        click.option(
            "--sheet", metavar="NAME", help="The sheet of a workbook. Default: the first visible."
        ),
        click.option("--header/--no-header", default=None, help="Whether a table has a header."),
        click.option(
            "--decimal", type=click.Choice([".", ","]), help="Settles numbers like 1,234."
        ),
        click.option(
            "--separator", callback=_separator, help="Between cells: a character, tab or space."
        ),
        click.option("--encoding", help="A table's encoding, if it is not UTF-8."),
    ):
        command = option(command)
    return command


_positive_option = click.option(
    "--positive",
    metavar="LABEL",
    help="The class that matters, or the label of outliers. Default: the rarer of two.",
)
_scoring_option = click.option(
    "--scoring", metavar="NAME", help="The score that matters, by scikit-learn's name, such as f1."
)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


@click.group(
    cls=_Program,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "token_normalize_func": lambda flag: flag.replace("_", "-"),
    },
)
@click.version_option(widemargin.__version__, prog_name="widemargin")
def main() -> None:
    """Fast, exact support vector machines with a certificate of optimality."""


@main.command(cls=_Train)
@click.argument("data", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, metavar="MODEL", help="Where to save the model.")
@click.option("--model", metavar="NAME", help="Default: SVC or SVR, as the target suggests.")
@click.option("--target", metavar="COLUMN", help="The column to predict: its name or its number.")
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Overrides the guess from the target.",
)
@click.option("--cv", type=click.IntRange(2), metavar="K", help="Score by K-fold cross-validation.")
@click.option("--test", type=INPUT, help="Score on this file.")
@click.option("--tune", is_flag=True, help="Choose C, gamma or alpha by cross-validation.")
@_positive_option
@_scoring_option
@click.option(
    "--threshold",
    callback=_threshold,
    metavar="NUMBER|auto",
    help="The score or probability from which a row is positive. auto is the best for --scoring.",
)
@click.option("--weights", metavar="COLUMN", help="How much each row counts, in fits and scores.")
@click.option("--groups", metavar="COLUMN", help="Rows that no fold may part, such as a patient's.")
@click.option(
    "--permutations",
    type=click.IntRange(1),
    metavar="N",
    help="Test the cross-validated score against N shuffles of the labels.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Train on the Dask cluster at this address.")
@click.option("--workers", type=click.IntRange(1), metavar="N", help="Train on N local workers.")
@click.option("--report", type=OUTPUT, help="Write the results as one HTML page.")
@click.option(
    "--column",
    "kinds",
    multiple=True,
    metavar="NAME=KIND",
    help="Read a column as number, category, text or sequence, or ignore it.",
)
@_table_options
@_json_option
def train(**options: Any) -> None:
    """Train a model on a table or a LIBSVM file.

    DATA is a table (CSV, TSV, Parquet, xlsx) if --target or --labels is given, and otherwise
    LIBSVM text. Text may be compressed: .gz, .bz2 or .xz.
    """
    from widemargin.cli.cluster import cluster_for
    from widemargin.cli.train import run_train

    with cluster_for(options):
        run_train(options, click.get_current_context().meta["command"])


@main.command()
@click.argument("model", type=INPUT)
@click.argument("data", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, metavar="OUT", help="Default: standard output.")
@click.option("--scores", is_flag=True, help="Add the decision scores.")
@click.option("--probabilities", is_flag=True, help="Add the probability of each class.")
@click.option(
    "--explain",
    type=click.IntRange(1),
    metavar="N",
    help="Add the N columns that moved each score most, and by how much.",
)
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy a column, such as an ID.")
@click.option("--target", metavar="COLUMN", help="The true values. Default: as in training.")
@click.option("--device", metavar="NAME", help="Such as cpu or cuda. Default: as in training.")
@_positive_option
@_scoring_option
@_table_options
@_json_option
def predict(**options: Any) -> None:
    """Predict each row of a file with a saved model.

    OUT has one line for each row, in order, with the prediction first.
    """
    from widemargin.cli.predict import run_predict

    run_predict(options)


@main.command()
@click.argument("model", type=INPUT)
@_json_option
def inspect(model: str, as_json: bool) -> None:
    """Show what a saved model is, with its certificate, and a linear one's weights."""
    from widemargin.cli.reading import load_model
    from widemargin.cli.summary import describe, show, weights_of

    loaded = load_model(model)
    show(describe(loaded) | weights_of(loaded), as_json)


@main.command()
@click.argument("model", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, required=True, help="Its name tells the format.")
@_json_option
def export(**options: Any) -> None:
    """Write a saved model for other programs: as ONNX, or as LIBSVM's model file.

    A name that ends in .onnx gives ONNX, which takes a table's raw columns. One that ends in
    .model, .libsvm, .svm or .txt gives LIBSVM's format, or for a linear model LIBLINEAR's.
    """
    from widemargin.cli.ship import run_export

    run_export(options)


@main.command()
@click.argument("model", type=INPUT)
@click.argument("data", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, required=True, help="Where to save the smaller model.")
@click.option(
    "--agreement",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.995,
    show_default=True,
    help="The share of rows that must keep their prediction. For a regressor, R².",
)
@_table_options
@_json_option
def compress(**options: Any) -> None:
    """Save a model with far fewer support vectors, which predicts nearly the same.

    DATA holds rows like those that it will predict. They need no labels. Where the agreement is out
    of reach, a warning says so, and the model is saved whole.
    """
    from widemargin.cli.ship import run_compress

    run_compress(options)


@main.command(cls=PythonCommand, options_metavar="", no_args_is_help=True)
@click.argument("arguments", nargs=-1, metavar="(SCRIPT | -m MODULE) [ARGUMENTS]...")
def run(arguments: list[str]) -> None:
    """Run a Python script or module with our SVMs in place of scikit-learn's.

    It stands for `python`, with the same arguments, output and exit code. The patch of sklearn.svm
    reaches every library that the script uses, and the Python processes that it starts.
    """
    run_python(arguments)


@main.command()
def demo() -> None:
    """Train and predict on handwritten digits."""
    from widemargin.cli.demo import run_demo

    run_demo(main)


@main.command("compile")
def compile_ahead() -> None:
    """Compile ahead what the install did not.

    That is for an editable install, another version of Numba or an older processor.
    """
    from widemargin.cli.compile import run_compile

    run_compile()


for _program in (svm_train, svm_predict, svm_scale, svm_grid, liblinear_train, liblinear_predict):
    main.add_command(_program)
