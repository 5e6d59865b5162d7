"""`svm-predict`, and the predictions of LIBSVM's model files by its own rules."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Matrix, normal_form
from widemargin.cli.console import check_outputs, say
from widemargin.cli.libsvm.conventions import write_predictions
from widemargin.cli.libsvm.coupling import couple_by_sweeps
from widemargin.io.libsvm_model import N_DENSITY_MARKS, read_machine
from widemargin.io.libsvm_text import LibsvmRows, stream_rows
from widemargin.io.machine import Machine
from widemargin.models.calibration import sigmoid
from widemargin.models.kernel import KernelModel

LAPLACE_LINES = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)


class Predictor:
    """A tie goes to the earlier class of the file, and features that no vector has still count."""

    def __init__(self, machine: Machine, probability: bool) -> None:
        self._machine, self._probability = machine, probability
        self._model: KernelModel | None = None

    def __call__(self, rows: LibsvmRows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's prediction, and its probabilities, of which there may be none."""
        machine, n_rows = self._machine, len(rows.labels)
        none = np.empty((n_rows, 0))
        if len(machine.labels) == 1:
            return np.full(n_rows, machine.labels[0]), np.ones((n_rows, int(self._probability)))
        model, X = self._prepare(rows)
        if model.n_classes and not self._probability:
            return model.predict(X), none
        if model.n_classes:
            found = model.scores(X, model.probabilities if model.n_classes == 2 else self._coupled)
            return model.labels(found.argmax(axis=1)), found
        scores = model.scores(X, np.ravel)
        if machine.name.endswith("SVR"):
            return scores, none
        if not self._probability:
            return np.where(scores > 0, 1, -1), none
        passed = (scores[:, None] >= machine.density_marks).sum(axis=1)
        normal = np.clip(passed / N_DENSITY_MARKS, 0.001, 0.999)
        return np.where(scores > 0, 1, -1), np.column_stack([normal, 1 - normal])

    def _coupled(self, scores: np.ndarray) -> np.ndarray:
        machine = self._machine
        wins = sigmoid(scores, machine.prob_a, machine.prob_b)
        return couple_by_sweeps(np.ascontiguousarray(wins), len(machine.labels))

    def _prepare(self, rows: LibsvmRows) -> tuple[KernelModel, Matrix]:
        """The model, and the rows as it takes them. A wider block needs a wider model."""
        machine, n_vectors = self._machine, len(self._machine.support)
        if machine.is_precomputed:
            wanted = machine.support if n_vectors else np.zeros(1, int)
            X = rows.features(0, int(wanted.max()) + 2)[:, wanted + 1].toarray()
            vectors, shape = machine.vectors, (len(wanted), len(wanted))
        else:
            vectors, known = (
                sp.csr_matrix(machine.vectors),
                self._model.n_features if self._model else 0,
            )
            shape = n_vectors, max(rows.X.shape[1], vectors.shape[1] + machine.index_base, known)
            entries = vectors.data, vectors.indices + machine.index_base, vectors.indptr
            vectors, X = sp.csr_matrix(entries, shape=shape), rows.features(0, shape[1])
        if self._model is None or self._model.shape_fit != shape:
            machine = replace(machine, vectors=vectors, support=np.arange(n_vectors))
            self._model = machine.model(shape)
        return self._model, normal_form(X)


def run(options: dict[str, Any]) -> None:
    def log(text: str) -> None:
        if not options["quiet"]:
            say(text)

    check_outputs([options["output"]], [options["data"], options["model"]])
    machine, probability = read_machine(options["model"]), bool(options["probability"])
    is_regression = machine.name.endswith("SVR")
    calibration = machine.density_marks if machine.name == "OneClassSVM" else machine.prob_a
    has_probability = machine.lone_probability or len(calibration)
    if probability and not has_probability:
        raise ValueError("Model does not support probability estimates: train it with -b 1.")
    if has_probability and not probability:
        log("Model supports probability estimates, but disabled in prediction.")
    if probability and is_regression:
        log(f"{LAPLACE_LINES}{machine.prob_a[0]:g}")

    labels, heading = " ".join(map(str, machine.labels)), ""
    if probability and not is_regression:
        heading = f"labels {labels}\n" if labels else "label normal outlier\n"
    predictor, blocks = Predictor(machine, probability), stream_rows(options["data"])
    summary = write_predictions(predictor, blocks, heading, options["output"], is_regression)
    for line in summary:
        log(line if is_regression else f"{line} (classification)")
