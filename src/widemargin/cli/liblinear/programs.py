"""The flags of LIBLINEAR's programs."""

from widemargin.cli.libsvm.syntax import QUIET, Flag, Program, whole

_SOLVERS = """ TYPE : the problem to solve (default 1)
       0, 7  logistic regression          6  with a 1-norm penalty
       1, 2  SVM with the squared hinge   5  with a 1-norm penalty
          3  SVM with the hinge           4  Crammer and Singer's SVM
     11, 12  SVR with squared errors     13  SVR with absolute errors"""

liblinear_train = Program(
    "liblinear-train",
    "liblinear.train",
    "Train a model in place of LIBLINEAR's train.",
    "data [model]",
    {
        "s": Flag("solver", None, _SOLVERS, (whole,)),
        "c": Flag("C", None, " C : the cost of errors (default 1); with -C, the least to try"),
        "p": Flag("epsilon", None, " P : the tube's half-width (default 0.1); with -C, the widest"),
        "e": Flag("tol", None, " TOL : the relative duality gap at which to stop; at most 1e-6"),
        "n": Flag("nu", None, " NU : only for -s 21, which is not implemented"),
        "B": Flag("bias", -1, " BIAS : if it is not negative, a further feature with this value"),
        "R": Flag("free_bias", False, " : leave the weight of -B 1 out of the penalty", ()),
        "w": Flag("weights", (), "LABEL WEIGHT : multiply C for one class"),
        "v": Flag("folds", None, " K : cross-validate in K folds, and write no model", (whole,)),
        "C": Flag("search", False, " : find the best C for -s 0 or 2, and C and p for -s 11", ()),
        "q": QUIET,
    },
)

liblinear_predict = Program(
    "liblinear-predict",
    "liblinear.predict",
    "Predict in place of LIBLINEAR's predict.",
    "data model output",
    {
        "b": Flag("probability", 0, " 0|1 : whether to write a logistic model's chances", (whole,)),
        "q": QUIET,
    },
)
