"""LIBLINEAR's model file, and the solvers that it names."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from widemargin.arguments import check_number
from widemargin.io.files import PathLike, open_output
from widemargin.io.libsvm_lines import MAX_INDEX
from widemargin.io.libsvm_text import LibsvmRows, join_rows, parse_stream, write_rows
from widemargin.io.model_header import Header, open_model, whole_labels, write_header
from widemargin.models.linear import LinearModel
from widemargin.multiclass import JOINT
from widemargin.validation import MAX_CLASSES


class Solver(NamedTuple):
    """It minimises penalty + C·Σ loss."""

    name: str
    loss: str
    penalty: str = "l2"

    @property
    def is_dual(self) -> bool:
        return self.name.endswith(("_DUAL", "_CS"))

    @property
    def is_regression(self) -> bool:
        return "SVR" in self.name


# By the number of the -s flag.
SOLVERS = {
    0: Solver("L2R_LR", "log_loss"),
    1: Solver("L2R_L2LOSS_SVC_DUAL", "squared_hinge"),
    2: Solver("L2R_L2LOSS_SVC", "squared_hinge"),
    3: Solver("L2R_L1LOSS_SVC_DUAL", "hinge"),
    4: Solver("MCSVM_CS", JOINT),
    5: Solver("L1R_L2LOSS_SVC", "squared_hinge", "l1"),
    6: Solver("L1R_LR", "log_loss", "l1"),
    7: Solver("L2R_LR_DUAL", "log_loss"),
    11: Solver("L2R_L2LOSS_SVR", "squared_epsilon_insensitive"),
    12: Solver("L2R_L2LOSS_SVR_DUAL", "squared_epsilon_insensitive"),
    13: Solver("L2R_L1LOSS_SVR_DUAL", "epsilon_insensitive"),
}
LACKS_ONE_CLASS = (
    "LIBLINEAR's one-class SVM (-s 21, ONECLASS_SVM) is not implemented here: "
    "wm-svm-train -s 2 -t 0 fits that model"
)
_KEYS = ("solver_type", "nr_class", "label", "nr_feature", "bias", "rho")


@dataclass
class LinearMachine:
    """A linear model in LIBLINEAR's layout.

    Attributes
    ----------
    labels : the classes, in the file's order; empty for a regression.
    weights : (functions, features + 1). A lone function of two classes is positive for the first.
    bias : the value of the feature that has the last weight. If it is negative, there is none.
    """

    solver: Solver
    labels: np.ndarray
    weights: np.ndarray
    bias: float

    def functions(self) -> LinearModel:
        return LinearModel(
            coef=self.weights[:, :-1].copy(), intercept=self.weights[:, -1] * max(self.bias, 0.0)
        )


def function_count(solver: Solver, n_classes: int) -> int:
    return 1 if solver.is_regression or (n_classes == 2 and solver.loss != JOINT) else n_classes


def write_linear_machine(machine: LinearMachine, path: PathLike) -> None:
    labels, n_features = whole_labels(machine.labels).tolist(), machine.weights.shape[1] - 1
    header: dict[str, Any] = {"solver_type": [machine.solver.name], "nr_class": [len(labels) or 2]}
    header |= {"label": labels} if labels else {}
    header |= {"nr_feature": [n_features], "bias": [float(machine.bias)]}
    lines = machine.weights.T[: n_features + (machine.bias >= 0)]
    with open_output(path) as file:
        write_header(file, header, "w")
        write_rows(file, sp.csr_matrix((len(lines), 1)), lines + 0.0, 1)


def read_linear_machine(path: PathLike) -> LinearMachine:
    with open_model(path, "LIBLINEAR") as file:
        header, solvers = Header(file, _KEYS, "w"), list(SOLVERS.values())
        if header.get("solver_type", "").strip() == "ONECLASS_SVM":
            raise ValueError(LACKS_ONE_CLASS)
        solver = solvers[header.choice("solver_type", tuple(each.name for each in solvers))]
        n_classes, width = (
            header.numbers(key, 1, int).item() for key in ("nr_class", "nr_feature")
        )
        check_number("nr_class", n_classes, *((2, 2) if solver.is_regression else (1, MAX_CLASSES)))
        check_number("nr_feature", width, 0, MAX_INDEX)
        labels = np.empty(0, int) if solver.is_regression else header.labels(n_classes)
        bias, count = header.numbers("bias", 1).item(), function_count(solver, n_classes)
        blocks = parse_stream(file, str(path), n_labels=count, first_line=header.n_lines + 1)
        rows = join_rows([LibsvmRows(sp.csr_matrix((0, 1)), np.empty((0, count))), *blocks])
        if rows.X.nnz:
            raise ValueError("its weights hold index:value pairs")
        if (found := len(rows.labels)) != (expected := width + (bias >= 0)):
            raise ValueError(f"expected {expected:,} lines of weights, but found {found:,}")
    weights = np.zeros((count, width + 1))
    weights[:, :found] = rows.labels.T
    return LinearMachine(solver, labels, weights, bias)
