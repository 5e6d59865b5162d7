"""The flags of LIBSVM's programs."""

from dataclasses import replace
from typing import Any

import click

from widemargin.cli.libsvm.syntax import QUIET, Flag, Program, whole

svm_train = Program(
    "svm-train",
    "libsvm.train",
    "Train a model in place of LIBSVM's svm-train.",
    "data [model]",
    {
        "s": Flag(
            "svm_type",
            0,
            " TYPE : 0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR",
            (whole,),
        ),
        "t": Flag(
            "kernel_type",
            2,
            " KERNEL : 0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed",
            (whole,),
        ),
        "d": Flag("degree", 3, " DEGREE : of the polynomial kernel", (whole,)),
        "g": Flag("gamma", 0, " GAMMA : of the kernel; 0 is 1 / the highest feature index"),
        "r": Flag("coef0", 0, " COEF0 : of the polynomial and sigmoid kernels"),
        "c": Flag("C", 1, " C : the cost of errors in types 0, 3 and 4"),
        "n": Flag("nu", 0.5, " NU : in types 1, 2 and 4"),
        "p": Flag("epsilon", 0.1, " EPSILON : the tube's half-width in type 3"),
        "m": Flag("cache_size", 100, " MB : the size of the kernel cache"),
        "e": Flag("tol", 0.001, " TOL : the KKT violation at which to stop"),
        "h": Flag("shrinking", 1, " 0|1 : whether to shrink", (whole,)),
        "b": Flag("probability", 0, " 0|1 : whether to learn probabilities", (whole,)),
        "w": Flag("weights", (), "LABEL WEIGHT : multiply C for one class in type 0"),
        "v": Flag("folds", None, " K : cross-validate in K folds, and write no model", (whole,)),
        "q": QUIET,
    },
)

svm_predict = Program(
    "svm-predict",
    "libsvm.predict",
    "Predict in place of LIBSVM's svm-predict.",
    "data model output",
    {"b": Flag("probability", 0, " 0|1 : whether to write probabilities", (whole,)), "q": QUIET},
)

svm_scale = Program(
    "svm-scale",
    "libsvm.scale",
    "Scale data in place of LIBSVM's svm-scale.",
    "data",
    {
        "l": Flag("lower", -1, " LOWER : what each feature's minimum becomes"),
        "u": Flag("upper", 1, " UPPER : what each feature's maximum becomes"),
        "y": Flag("target_bounds", None, " LOWER UPPER : scale the target too", (float, float)),
        "s": Flag("save", None, " FILE : save the ranges", (str,)),
        "r": Flag("restore", None, " FILE : use saved ranges", (str,)),
    },
)


class _Grid(Program):
    """It has flags of its own beside svm-train's, and one whose value may be left out."""

    def _take_flag(self, ctx: click.Context, args: list[str], options: dict[str, Any]) -> None:
        if args[0] in ("-c", "-g"):
            self._usage(ctx, "Use -log2c and -log2g.")
        if args[0] == "-resume" and (len(args) < 3 or args[1].startswith("-")):
            options[args.pop(0)[1:]] = True
        else:
            super()._take_flag(ctx, args, options)


_RANGE = " BEGIN,END,STEP|null : the exponents of {} (default {})"

svm_grid = _Grid(
    "svm-grid",
    "libsvm.grid",
    "Search C and gamma in place of LIBSVM's grid.py.",
    "data",
    {
        "log2c": Flag("log2c", None, _RANGE.format("C", "-5,15,2"), (str,)),
        "log2g": Flag("log2g", None, _RANGE.format("gamma", "3,-15,-2"), (str,)),
        "v": replace(svm_train.flags["v"], default=5, meaning=" K : the number of folds"),
        "m": replace(
            svm_train.flags["m"], default=1000, meaning=" MB : the most to keep for all settings"
        ),
        "out": Flag("out", None, " FILE|null : for the rates (default DATA.out)", (str,)),
        "resume": Flag("resume", None, " [FILE] : take the rates that an output file has", (str,)),
        "png": Flag("png", None, " FILE : draw the rates, with the plot extra", (str,)),
        "svmtrain": Flag("svmtrain", None, " PATH : has no effect", (str,)),
        "gnuplot": Flag("gnuplot", None, " PATH|null : has no effect", (str,)),
    }
    | {letter: flag for letter, flag in svm_train.flags.items() if letter not in "cgvm"},
)
