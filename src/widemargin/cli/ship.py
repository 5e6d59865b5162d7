"""`widemargin export` and `widemargin compress`: a saved model, made ready to serve."""

from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import widemargin
from widemargin.arrays import Matrix, is_sparse
from widemargin.cli.console import check_outputs
from widemargin.cli.reading import load_model, stream_data
from widemargin.cli.summary import describe, show
from widemargin.compression.compress import MOST_ROWS, check_compressible
from widemargin.inspection.wrappers import unwrap
from widemargin.linear_decision import WithLinearModel
from widemargin.table import TableModel

LIBSVM_SUFFIXES = (".model", ".libsvm", ".svm", ".txt")


def run_export(options: dict[str, Any]) -> None:
    path, suffix = options["output"], Path(options["output"]).suffix.lower()
    if suffix not in (".onnx", *LIBSVM_SUFFIXES):
        raise ValueError(
            f"The name {path} does not tell the format. End it in .onnx, or for LIBSVM's or "
            f"LIBLINEAR's model file in {', '.join(LIBSVM_SUFFIXES)}."
        )
    check_outputs([path], [options["model"]])
    model = widemargin.load(options["model"])
    if suffix == ".onnx":
        graph = widemargin.io.to_onnx(model, path).graph
        facts = {"format": "ONNX", "inputs": _ends(graph.input), "outputs": _ends(graph.output)}
    elif isinstance(unwrap(model)[1], WithLinearModel):
        widemargin.io.write_liblinear_model(model, path)
        facts = {"format": "LIBLINEAR"}
    else:
        widemargin.io.write_libsvm_model(model, path)
        facts = {"format": "LIBSVM"}
    show(facts | {"saved": path}, options["as_json"])


def _ends(values: Any) -> list[dict[str, str]]:
    from onnx import TensorProto

    kinds = (TensorProto.DataType.Name(each.type.tensor_type.elem_type) for each in values)
    return [
        {"name": each.name, "type": kind.lower(), "note": each.doc_string}
        for each, kind in zip(values, kinds, strict=True)
    ]


def run_compress(options: dict[str, Any]) -> None:
    if Path(options["output"]).suffix.lower() == ".onnx":
        raise ValueError("compress writes a widemargin model: name it .wm, and then export that.")
    check_outputs([options["output"]], [options["model"], options["data"], options["labels"]])
    model = load_model(options["model"])
    n_vectors = len(check_compressible(unwrap(model)[1]).support)
    if isinstance(model, TableModel):
        reader = copy(model).set_params(decimal=options["decimal"] or model.decimal)
        rows = _sample(reader, options)
        model.estimator_ = widemargin.compress(model.estimator_, rows, options["agreement"])
    else:
        model = widemargin.compress(model, _sample(model, options), options["agreement"])
    widemargin.save(model, options["output"])
    facts = {name: fact for name, fact in describe(model).items() if name != "columns"}
    show(
        facts | {"exact_support_vectors": n_vectors, "saved": options["output"]}, options["as_json"]
    )


def _sample(model: Any, options: dict[str, Any]) -> Matrix:
    """The features of all rows; of a long file, those of a fair sample."""
    generator, keys, rows = np.random.default_rng(0), np.zeros(0), None
    for block in stream_data(model, options["data"], options | {"target": None}):
        new = model.transform(block.X) if block.is_table else block.X
        if rows is not None:
            new = sp.vstack([rows, new], "csr") if is_sparse(new) else np.vstack([rows, new])
        keys = np.append(keys, generator.random(len(block)))
        kept = np.sort(np.argsort(keys)[:MOST_ROWS])
        keys, rows = keys[kept], new[kept]
    if rows is None:
        raise ValueError(f"{options['data']} has no rows.")
    return rows
