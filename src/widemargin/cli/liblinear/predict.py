"""LIBLINEAR's `predict`, and the predictions of its model files by its own rules."""

from typing import Any

import numpy as np
from scipy.special import expit, log_expit, softmax

from widemargin.cli.console import check_outputs, say
from widemargin.cli.libsvm.conventions import write_predictions
from widemargin.io.liblinear_model import LinearMachine, read_linear_machine
from widemargin.io.libsvm_text import LibsvmRows, stream_rows


def run(options: dict[str, Any]) -> None:
    check_outputs([options["output"]], [options["data"], options["model"]])
    machine, probability = read_linear_machine(options["model"]), bool(options["probability"])
    if probability and machine.solver.loss != "log_loss":
        raise ValueError("probability output is only supported for logistic regression")
    functions = machine.functions()

    def predict(rows: LibsvmRows) -> tuple[np.ndarray, np.ndarray]:
        scores = functions.scores(rows.features(1, functions.n_features))
        chances = _probabilities(scores, len(machine.labels)) if probability else scores[:, :0]
        return predictions(machine, scores), chances

    heading = f"labels {' '.join(map(str, machine.labels))}\n" if probability else ""
    blocks, is_regression = stream_rows(options["data"], lowest=1), machine.solver.is_regression
    summary = write_predictions(predict, blocks, heading, options["output"], is_regression)
    if summary and not options["quiet"]:
        say("\n".join(summary))


def predictions(machine: LinearMachine, scores: np.ndarray) -> np.ndarray:
    """Of two classes, a score of 0 is the second's. Of more, a tie goes to the earliest."""
    if machine.solver.is_regression:
        return scores[:, 0]
    if len(machine.labels) == 2:
        return np.where(scores[:, 0] > 0, *machine.labels)
    return machine.labels[scores.argmax(axis=1)]


def _probabilities(scores: np.ndarray, n_classes: int) -> np.ndarray:
    if n_classes == 2:
        return expit(np.hstack([scores, -scores]))
    return softmax(log_expit(scores), axis=1)
