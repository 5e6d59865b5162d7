"""`to_onnx`: a graph's inputs and outputs, as users see them."""

import json
from typing import Any

from sklearn.base import is_classifier, is_regressor

import widemargin
from widemargin.inspection.wrappers import unwrap
from widemargin.io.files import PathLike, replacing
from widemargin.io.onnx.answers import Inputs, answers_of, labels_of
from widemargin.io.onnx.features import REGEX_OPSET
from widemargin.io.onnx.graph import DOUBLE, FLOAT, STRING, Graph
from widemargin.table.columns import Column

OPSET = 17
_IR_VERSIONS = {OPSET: 8, REGEX_OPSET: 9}


def to_onnx(model: Any, path: PathLike | None = None) -> Any:
    """Convert a fitted model to an ONNX graph, which predicts without Python.

    It needs the `onnx` package. The graph computes in float64, with standard operators of opset 17,
    or of opset 20 if there are categories.

    A `TableModel` has an input for each column that it uses, by name, with a value for each row:
    float64 for numbers, where NaN is a missing value, and strings for categories. Any other model
    has one input, the float32 matrix `X`.

    The outputs are `prediction`; `scores`, as from `decision_function`, for all but regressors; and
    `probabilities` and `threshold`, where the model has them. Their real numbers are float64 for a
    table, and otherwise float32. An output whose name a column has taken gets an underscore after
    it.

    Parameters
    ----------
    model : estimator
        A fitted estimator of widemargin, alone or at the end of a `Pipeline` of the scalers that
        `save` takes.
    path : str or PathLike or None, default=None
        A file to write the graph to. None writes nothing.

    Returns
    -------
    onnx.ModelProto
        The graph. A classifier's labels are in its metadata, under "classes".

    Raises
    ------
    ValueError
        If ONNX cannot hold the model: for a text or sequence column; a precomputed, Laplacian,
        chi-squared, intersection or spectrum kernel, or one of your own; a class that had no weight
        in the fit; or over 2 GiB of arrays.

    See Also
    --------
    register_skl2onnx : For pipelines with other steps.

    Examples
    --------
    >>> from widemargin import SVC
    >>> from widemargin.io import to_onnx
    >>> model = SVC().fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
    >>> graph = to_onnx(model, "model.onnx").graph
    >>> [each.name for each in graph.input], [each.name for each in graph.output]
    (['X'], ['prediction', 'scores'])
    """
    steps, final = unwrap(model)
    kinds = {column.kind for step in steps for column in getattr(step, "columns_", ())}
    graph, declared = Graph(REGEX_OPSET if "category" in kinds else OPSET), {}
    helper = graph.onnx.helper

    def matrix() -> str:
        shape = ["rows", int(model.n_features_in_)]
        declared["X"] = helper.make_tensor_value_info("X", FLOAT, shape)
        return graph("Cast", "X", to=DOUBLE)

    def column(each: Column) -> str:
        if not each.name:
            raise ValueError("ONNX cannot hold a column without a name.")
        kind = DOUBLE if each.kind == "number" else STRING
        declared[each.name] = helper.make_tensor_value_info(each.name, kind, ["rows"], _hint(each))
        return each.name

    outputs = []
    for name, result in answers_of(graph, model, Inputs(matrix, column))._asdict().items():
        if result is None:
            continue
        if name == "prediction" and is_classifier(model):
            result = labels_of(graph, model.classes_, result)
        elif not kinds and (name != "prediction" or is_regressor(model)):
            result = graph("Cast", result, to=FLOAT)
        while name in declared:
            name += "_"
        graph.name(result, name)
        outputs.append(helper.make_empty_tensor_value_info(name))
    constants = [graph.onnx.numpy_helper.from_array(a, n) for n, a in graph.constants.items()]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, type(final).__name__, declared.values(), outputs, constants),
        opset_imports=[helper.make_opsetid("", graph.opset)],
        ir_version=_IR_VERSIONS[graph.opset],
        producer_name="widemargin",
        producer_version=widemargin.__version__,
    )
    helper.set_model_props(proto, _metadata(model, final))
    proto = graph.onnx.shape_inference.infer_shapes(proto, strict_mode=True)
    if path is not None:
        with replacing(path) as file:
            file.write(proto.SerializeToString())
    return proto


def _hint(column: Column) -> str:
    """The unit of a number that training read from text."""
    if column.one_percent:
        return f"80% is {80 * column.one_percent:g}"
    return f"in {column.unit}" if column.unit else ""


def _metadata(model: Any, final: Any) -> dict[str, str]:
    facts = {
        "classes": model.classes_.tolist() if is_classifier(model) else None,
        "certificate": final.certificate_.status if hasattr(final, "certificate_") else None,
        "agreement": getattr(final, "agreement_", None),
    }
    return {
        name: value if isinstance(value, str) else json.dumps(value, default=str)
        for name, value in facts.items()
        if value is not None
    }
