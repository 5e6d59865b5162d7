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
VALUES = (
    "A VALUE is a number (10, 1e-3, inf), a word (rbf, none), a list (1,10,100), a mapping "
    '(yes=3,no=1) or a kernel in quotes ("RBF(sigma=1) + Linear()").'
)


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
        ctx.meta["model_classes"] = classes
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *ctx.meta.get("model_flags", ())]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from widemargin.cli.model_flags import model_class, model_names, summary_of

        def write(options: list[Any]) -> None:
            rows = [row for option in options if (row := option.get_help_record(ctx))]
            formatter.write_dl(rows or [("(none)", "")])

        with formatter.section("Options"):
            write([each for each in super().get_params(ctx) if isinstance(each, click.Option)])
        classes = ctx.meta["model_classes"]
        with formatter.section(f"Arguments of {' or '.join(kind.__name__ for kind in classes)}"):
            if len(classes) == 1 and (summary := summary_of(classes[0])):
                formatter.write_text(summary)
                formatter.write_paragraph()
            write(ctx.meta["model_flags"])
            formatter.write_paragraph()
            formatter.write_text(VALUES)
        with formatter.section("Models (--model NAME --help lists the arguments of one)"):
            formatter.write_dl([(name, summary_of(model_class(name))) for name in model_names()])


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
            "--labels",
            type=INPUT,
            help="A separate table that holds the target, with a row for each sample. It is joined "
            "to DATA by the samples' names.",
        ),
        click.option(
            "--transpose/--no-transpose",
            default=None,
            help="Read each column of the table as a sample, and each row as a feature, as in "
            "tables of gene expression.",
        ),
        click.option(
            "--sheet",
            metavar="NAME",
            help="The sheet to read from an xlsx file. Default: the first visible one.",
        ),
        click.option(
            "--header/--no-header",
            default=None,
            help="Whether the table's first row names its columns. Default: guessed.",
        ),
        click.option(
            "--decimal",
            type=click.Choice([".", ","]),
            help="The decimal mark, for a table in which numbers such as 1,234 are ambiguous.",
        ),
        click.option(
            "--separator",
            callback=_separator,
            help="What separates the columns: one character, or the word tab or space. Default: "
            "guessed.",
        ),
        click.option(
            "--encoding",
            help="The table's text encoding, such as cp1252, if it is not UTF-8.",
        ),
    ):
        command = option(command)
    return command


_json_option = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")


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
@click.option(
    "--model",
    metavar="NAME",
    help="One of the models listed below. Default: SVC if the target holds classes, and SVR if it "
    "holds amounts.",
)
@click.option(
    "--target",
    metavar="COLUMN",
    help="The column to predict: its name, or its number from 1.",
)
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Whether the target holds classes or amounts. Default: guessed from its values.",
)
@click.option(
    "--cv",
    type=click.IntRange(2),
    metavar="K",
    help="Estimate the score on new rows by K-fold cross-validation.",
)
@click.option(
    "--test",
    type=INPUT,
    help="Score the model on this file, which is laid out as DATA is.",
)
@click.option(
    "--tune",
    is_flag=True,
    help="Choose the model's main arguments, such as C, gamma or alpha, by cross-validation. One "
    "that you give stays fixed, and a list such as -C 1,10,100 is searched.",
)
@click.option(
    "--positive",
    metavar="LABEL",
    help="The class that scores such as f1 are about, or the label that marks outliers. Default: "
    "the rarer of two classes.",
)
@click.option(
    "--scoring",
    metavar="NAME",
    help="The score to report first, and to aim for in tuning, by its name in scikit-learn, such "
    "as f1, roc_auc or r2.",
)
@click.option(
    "--threshold",
    callback=_threshold,
    metavar="NUMBER|auto",
    help="With two classes, predict the positive one from this score on, or this probability if "
    "the model has them. auto finds the one that is best for --scoring, or else for "
    "balanced accuracy.",
)
@click.option(
    "--weights",
    metavar="COLUMN",
    help="The column that says how much each row counts, in fits and in scores.",
)
@click.option(
    "--groups",
    metavar="COLUMN",
    help="A column such as a patient's ID. Cross-validation keeps rows with the same value in "
    "the same fold.",
)
@click.option(
    "--permutations",
    type=click.IntRange(1),
    metavar="N",
    help="Repeat the cross-validation on N shuffles of the labels, for a p-value: the chance of "
    "so good a score by luck.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Train on the Dask cluster at this address.")
@click.option(
    "--workers",
    type=click.IntRange(1),
    metavar="N",
    help="Train on a Dask cluster of N workers, started on this machine.",
)
@click.option(
    "--report",
    type=OUTPUT,
    help="Write the scores and their charts to this file, as one HTML page.",
)
@click.option(
    "--column",
    "kinds",
    multiple=True,
    metavar="NAME=KIND",
    help="How to read a column: KIND is number, category, text, sequence (such as DNA) or ignore. "
    "Repeat it for several. Default: guessed.",
)
@_table_options
@_json_option
def train(**options: Any) -> None:
    """Train a model on a table or a LIBSVM file.

    DATA is a table (CSV, TSV, Parquet, xlsx) if --target or --labels is given or its name ends
    like one, and otherwise LIBSVM text. Text may be compressed: .gz, .bz2 or .xz.

    Give -o to save the model, or --cv, --test or --report to score it, or both.
    """
    from widemargin.cli.cluster import cluster_for
    from widemargin.cli.train import run_train

    with cluster_for(options):
        run_train(options, click.get_current_context().meta["command"])


@main.command()
@click.argument("model", type=INPUT)
@click.argument("data", type=INPUT)
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    metavar="OUT",
    help="Where to write the predictions. Default: standard output.",
)
@click.option(
    "--scores",
    is_flag=True,
    help="Add the decision scores. Of two classes, a higher one favours the later in sorted order.",
)
@click.option(
    "--probabilities",
    is_flag=True,
    help="Add the probability of each class, if the model was trained to give them.",
)
@click.option(
    "--explain",
    type=click.IntRange(1),
    metavar="N",
    help="Add the N columns that moved each score most, and by how much.",
)
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="Copy a column of DATA, such as an ID, to the output. Repeat it for several.",
)
@click.option(
    "--target",
    metavar="COLUMN",
    help="The column of true values, to score the predictions by. Default: as in training.",
)
@click.option(
    "--device",
    metavar="NAME",
    help="Where a kernel model computes, such as cpu or cuda. Default: as in training.",
)
@click.option(
    "--positive",
    metavar="LABEL",
    help="The class that scores such as f1 are about. Default: as in training.",
)
@click.option(
    "--scoring",
    metavar="NAME",
    help="The score to report first, by its name in scikit-learn. Default: as in training.",
)
@_table_options
@_json_option
def predict(**options: Any) -> None:
    """Predict each row of a file with a saved model.

    MODEL is a file that train saved, and DATA has the columns that it was trained on. OUT has one
    line for each row, in order, with the prediction first. If DATA holds the true values too, the
    summary scores the predictions.
    """
    from widemargin.cli.predict import run_predict

    run_predict(options)


@main.command()
@click.argument("model", type=INPUT)
@_json_option
def inspect(model: str, as_json: bool) -> None:
    """Describe a saved model.

    It shows the arguments, how each column is read, whether the fit was proved optimal, and a
    linear model's weights.
    """
    from widemargin.cli.reading import load_model
    from widemargin.cli.summary import describe, show, weights_of

    loaded = load_model(model)
    show(describe(loaded) | weights_of(loaded), as_json)


@main.command()
@click.argument("model", type=INPUT)
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    required=True,
    help="The file to write. The end of its name chooses the format.",
)
@_json_option
def export(**options: Any) -> None:
    """Convert a saved model for other programs.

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
    help="The share of rows that must keep their prediction. For a regressor, the R² of the new "
    "predictions against the old.",
)
@_table_options
@_json_option
def compress(**options: Any) -> None:
    """Make a saved kernel model smaller and quicker.

    The new model has far fewer support vectors, and predicts nearly the same. DATA holds rows like
    those that it will predict. They need no labels. Where --agreement is out of reach, a warning
    says so, and the model is saved whole.
    """
    from widemargin.cli.ship import run_compress

    run_compress(options)


@main.command(cls=PythonCommand, options_metavar="", no_args_is_help=True)
@click.argument("arguments", nargs=-1, metavar="(SCRIPT | -m MODULE) [ARGUMENTS]...")
def run(arguments: list[str]) -> None:
    """Run a scikit-learn script on widemargin's SVMs.

    Use it in place of `python`: the arguments, output and exit code are the same. The classes of
    sklearn.svm are replaced for the script, for every library that it uses, and for the Python
    processes that it starts.
    """
    run_python(arguments)


@main.command()
def demo() -> None:
    """Try train and predict on handwritten digits."""
    from widemargin.cli.demo import run_demo

    run_demo(main)


@main.command("compile")
def compile_ahead() -> None:
    """Compile the solvers now, so that no fit waits for it.

    It is needed only where the machine code that was installed does not serve: in an editable
    install, with another version of Numba, or on an older processor.
    """
    from widemargin.cli.compile import run_compile

    run_compile()


for _program in (svm_train, svm_predict, svm_scale, svm_grid, liblinear_train, liblinear_predict):
    main.add_command(_program)
