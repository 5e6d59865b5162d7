"""LIBSVM's model file."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.arguments import check_number
from widemargin.io.files import PathLike, open_output
from widemargin.io.libsvm_lines import MAX_INDEX
from widemargin.io.libsvm_text import (
    LibsvmRows,
    join_rows,
    parse_stream,
    write_rows,
)
from widemargin.io.machine import ESTIMATORS, KERNELS, Machine, kernel_arguments
from widemargin.io.model_header import Header, open_model, whole_labels, write_header
from widemargin.validation import MAX_CLASSES

N_DENSITY_MARKS = 10

_SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
_KERNEL_TYPES = ("linear", "polynomial", "rbf", "sigmoid", "precomputed")
_KEYS = {
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
}


def write_machine(machine: Machine, path: PathLike) -> None:
    header = {
        "svm_type": [_SVM_TYPES[ESTIMATORS.index(machine.name)]],
        "kernel_type": [_KERNEL_TYPES[KERNELS.index(machine.kernel["kernel"])]],
        **{name: [value] for name, value in machine.kernel.items() if name != "kernel"},
        "nr_class": [len(machine.labels) or 2],
        "total_sv": [len(machine.support)],
        "rho": machine.rho.tolist(),
        "label": whole_labels(machine.labels).tolist(),
        "probA": machine.prob_a.tolist(),
        "probB": machine.prob_b.tolist(),
        "prob_density_marks": machine.density_marks.tolist(),
        "nr_sv": machine.counts.tolist(),
    }
    always = ("rho", "probA", "probB") if machine.lone_probability else ("rho",)
    with open_output(path) as file:
        write_header(file, {k: v for k, v in header.items() if v or k in always}, "SV")
        if machine.is_precomputed:
            write_rows(file, machine.support[:, None] + 1.0, machine.coefficients.T, 0)
        elif len(machine.support):
            write_rows(file, _showing_width(machine), machine.coefficients.T, machine.index_base)


def _showing_width(machine: Machine) -> Any:
    """The vectors, of which the first spells out a zero at either end that no other one reaches."""
    vectors = sp.coo_matrix(machine.vectors)
    ends = {vectors.shape[1] - 1} | ({0} if machine.index_base == 0 else set())
    columns = np.array([end for end in ends if end not in vectors.col], int)
    places = np.append(vectors.row, 0 * columns), np.append(vectors.col, columns)
    return sp.csr_matrix((np.append(vectors.data, 0.0 * columns), places), shape=vectors.shape)


def read_machine(path: PathLike) -> Machine:
    with open_model(path, "LIBSVM") as file:
        header = Header(file, _KEYS, "SV")
        machine, expected = _machine_of_header(header)
        n_labels = len(machine.coefficients)
        blocks = parse_stream(file, str(path), n_labels=n_labels, first_line=header.n_lines + 1)
        no_rows = LibsvmRows(sp.csr_matrix((0, 1)), np.empty((0, n_labels)))
        return _with_vectors(machine, join_rows(itertools.chain([no_rows], blocks)), expected)


def _machine_of_header(header: Header) -> tuple[Machine, int]:
    """A machine that still lacks its vectors, and how many they should be."""
    values, choice = header.numbers, header.choice
    name = ESTIMATORS[choice("svm_type", _SVM_TYPES)]
    kinds: dict[str, Any] = {"degree": int, "gamma": float, "coef0": float}
    kernel = kernel_arguments(KERNELS[choice("kernel_type", _KERNEL_TYPES)], kinds)
    kernel |= {key: values(key, 1, kinds[key]).item() for key in kernel if key != "kernel"}
    n_classes, total = values("nr_class", 1, int).item(), values("total_sv", 1, int).item()
    is_classifier = name.endswith("SVC")
    check_number("nr_class", n_classes, *((1, MAX_CLASSES) if is_classifier else (2, 2)))
    n_pairs = n_classes * (n_classes - 1) // 2
    machine = Machine(
        name, kernel, None, np.empty(0), np.empty((n_classes - 1, 0)), values("rho", n_pairs)
    )
    if "probA" in header:
        machine.prob_a, machine.lone_probability = values("probA", n_pairs), not n_pairs
    if "prob_density_marks" in header:
        machine.density_marks = values("prob_density_marks", N_DENSITY_MARKS)
    if is_classifier:
        machine.labels = header.labels(n_classes)
        machine.counts = values("nr_sv", n_classes, int)
        machine.prob_b = values("probB", len(machine.prob_a))
        if machine.counts.min() < 0 or sum(machine.counts.tolist()) != total:
            raise ValueError(f"`nr_sv` does not add up to `total_sv`, {total:,}")
    return machine, total


def _with_vectors(machine: Machine, rows: LibsvmRows, expected: int) -> Machine:
    found = len(rows.labels)
    if found != expected:
        raise ValueError(f"expected {expected:,} support vectors, but found {found:,}")
    machine = replace(machine, coefficients=rows.labels.T, support=np.arange(found))
    if not machine.is_precomputed:
        return replace(machine, vectors=rows.features(rows.index_base), index_base=rows.index_base)
    support = serial_numbers(rows, MAX_INDEX) - 1
    return replace(machine, vectors=sp.csr_matrix((found, 1)), support=support)


def serial_numbers(rows: LibsvmRows, highest: int) -> np.ndarray:
    """The `0:serial` that starts each row of a precomputed kernel."""
    serials = rows.X[:, 0].toarray().ravel()
    if (bad := (serials % 1 != 0) | (serials < 1) | (serials > highest)).any():
        raise ValueError(
            f"With a precomputed kernel, each row starts with 0:serial, from 1 to {highest:,}; "
            f"row {bad.argmax() + 1} does not."
        )
    return serials.astype(np.int64)
