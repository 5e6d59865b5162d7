"""Our estimators as steps that skl2onnx can convert, with the outputs that it gives its own."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.svm import _classes as svm  # which no patch replaces

import widemargin
from widemargin.errors import listing
from widemargin.io.catalogue import public_estimators
from widemargin.io.onnx.answers import Inputs, answers_of, labels_of, selected
from widemargin.io.onnx.graph import DOUBLE, FLOAT, STRING, Graph, import_extra
from widemargin.table.columns import Column

OLDEST_OPSET = 12

_EITHER = [False, True]
_OPTIONS = {
    "zipmap": [*_EITHER, "columns"],
    **dict.fromkeys(("nocl", "output_class_labels", "raw_scores", "transform"), _EITHER),
}


def register_skl2onnx() -> None:
    """Let skl2onnx convert any pipeline, search or ensemble that holds estimators of widemargin.

    Call it once, before converting with a `target_opset` of 12 or more. It needs the `skl2onnx`
    package, and lasts until the process ends.

    The estimators' outputs have the names and shapes that skl2onnx gives scikit-learn's own, and
    they take its options `zipmap`, `raw_scores`, `nocl` and `output_class_labels`. Without
    probabilities, two classes have the scores `[-s, s]`, where s is `decision_function`.

    See Also
    --------
    to_onnx : Converts a model, with any scalers before it, and needs no skl2onnx.

    Examples
    --------
    >>> import skl2onnx
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.decomposition import PCA
    >>> from sklearn.pipeline import make_pipeline
    >>> from widemargin import SVC
    >>> from widemargin.io import register_skl2onnx
    >>> X, y = load_iris(return_X_y=True)
    >>> pipeline = make_pipeline(PCA(2), SVC(probability=True)).fit(X, y)
    >>> register_skl2onnx()
    >>> [each.name for each in skl2onnx.to_onnx(pipeline, X[:1]).graph.output]
    ['output_label', 'output_probability']
    """
    skl2onnx = import_extra("skl2onnx")
    for name, kind in public_estimators().items():
        skl2onnx.update_registered_converter(
            kind, f"Widemargin{name}", _set_shapes, _convert, parser=_parse, options=_OPTIONS
        )
    skl2onnx.update_registered_parser(Pipeline, _parse_pipeline)


def _parse_pipeline(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """A selector that is not the last step gives features, and no classes."""
    from skl2onnx._parse import _parse_sklearn_pipeline

    for _, step in model.steps[:-1]:
        if isinstance(step, widemargin.SVMRFE):
            scope.add_options(id(step), {"transform": True})
    return _parse_sklearn_pipeline(scope, model, inputs, custom_parsers)


def _parse(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    from skl2onnx import get_model_alias
    from skl2onnx._parse import _apply_zipmap

    options = scope.get_options(model, {"zipmap": True, "transform": False})
    operator = scope.declare_local_operator(get_model_alias(type(model)), model)
    operator.inputs = inputs
    names = ["label", "probabilities" if is_classifier(model) else "scores"]
    for name in ["variable"] if options["transform"] or is_regressor(model) else names:
        operator.outputs.append(scope.declare_local_variable(name, _real_type(inputs)))
    if not is_classifier(model) or options["transform"]:
        return operator.outputs
    operator.outputs[0].type = _label_type(_classes(scope, model))
    if options["zipmap"] and _has_zipmap(model):
        return _apply_zipmap(options["zipmap"], scope, model, _real_type(inputs), operator.outputs)
    if options.get("output_class_labels"):
        kind = _label_type(_classes(scope, model), len(model.classes_))
        operator.outputs.append(scope.declare_local_variable("class_labels", kind))
    return operator.outputs


def _has_zipmap(model: Any) -> bool:
    """As its namesake has. skl2onnx goes by `probability`, whose default there varies."""
    if type(model) in (widemargin.SVC, widemargin.NuSVC):
        return bool(model.probability or getattr(svm.SVC(), "probability", False))
    return type(model) is not widemargin.LinearSVC


def _real_type(inputs: Any) -> Any:
    from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType

    is_double = any(isinstance(each.type, DoubleTensorType) for each in inputs)
    return DoubleTensorType() if is_double else FloatTensorType()


def _label_type(classes: np.ndarray, length: int | None = None) -> Any:
    from skl2onnx.common.data_types import Int64TensorType, StringTensorType

    return (Int64TensorType if classes.dtype.kind == "i" else StringTensorType)([length])


def _classes(holder: Any, model: Any) -> np.ndarray:
    """Whole numbers or text, which is all that skl2onnx has."""
    if holder.get_options(model, {"nocl": False})["nocl"]:
        return np.arange(len(model.classes_))
    classes = np.array(model.classes_.tolist())
    return classes.astype(np.int64) if classes.dtype.kind in "biuf" else classes


def _set_shapes(operator: Any) -> None:
    from skl2onnx.common.data_types import Int64TensorType

    model, (first, *others) = operator.raw_operator, operator.outputs
    rows = operator.inputs[0].get_first_dimension()
    if is_classifier(model) and others:
        if not isinstance(first.type, Int64TensorType):
            first.type = _label_type(np.array(model.classes_[:1].tolist()))
        first.type.shape = [rows]
        by_pair = getattr(model, "decision_function_shape", "") == "ovo"
        others[0].type.shape = [rows, None if by_pair else len(model.classes_)]
    elif others:
        first.type, others[0].type.shape = Int64TensorType([rows, 1]), [rows, 1]
    else:
        first.type.shape = [rows, _width(model)]


def _width(model: Any) -> int:
    """Of a selector's features, or a regressor's targets."""
    if hasattr(model, "get_support"):
        return int(model.get_support().sum())
    shape = np.shape(getattr(model, "coef_", ()))
    return shape[0] if len(shape) == 2 else 1


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if (opset := container.target_opset) < OLDEST_OPSET:
        raise ValueError(f"widemargin needs a target_opset of {OLDEST_OPSET} or more, not {opset}.")
    graph = Graph(opset, scope.get_unique_variable_name("widemargin") + "_")
    results = _results(graph, operator, container)
    for result, output in zip(results, operator.outputs, strict=False):
        kind = output.type.to_onnx_type().tensor_type.elem_type
        is_real = kind in (FLOAT, DOUBLE)
        graph.name(graph("Cast", result, to=kind) if is_real else result, output.full_name)
    helper = graph.onnx.helper
    for name, array in graph.constants.items():
        tensor = graph.onnx.numpy_helper.from_array(array)
        content = list(tensor.string_data) if tensor.data_type == STRING else tensor
        container.add_initializer(name, tensor.data_type, array.shape, content)
    for node in graph.nodes:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        ends = list(node.input), list(node.output)
        # skl2onnx declares the lowest opset that its nodes state, and axes differ among them.
        container.add_node(node.op_type, *ends, op_version=opset, name=ends[1][0], **attributes)


def _results(graph: Graph, operator: Any, container: Any) -> list[str]:
    model, named = operator.raw_operator, {each.raw_name: each for each in operator.inputs}

    def matrix() -> str:
        parts = (graph("Cast", each.full_name, to=DOUBLE) for each in operator.inputs)
        return graph("Concat", *parts, axis=1)

    def column(each: Column) -> str:
        if each.name not in named:
            raise ValueError(f"The inputs have no column {each.name!r}, only {listing(named)}.")
        kind = DOUBLE if each.kind == "number" else STRING
        return graph("Cast", named[each.name].full_name, to=kind)

    if hasattr(model, "get_support") and len(operator.outputs) == 1:
        return [selected(graph, model, matrix())]
    answers = answers_of(graph, model, Inputs(matrix, column))
    if not is_classifier(model):
        results = filter(None, (answers.prediction, answers.scores))
        return [graph("Reshape", result, [-1, _width(model)]) for result in results]
    classes, ranking = _classes(container, model), answers.probabilities
    if ranking is None or container.get_options(model, {"raw_scores": False})["raw_scores"]:
        ranking = str(answers.scores)
        if len(classes) == 2:
            ranking = graph("Mul", graph("Reshape", ranking, [-1, 1]), [-1.0, 1.0])
    every_label = labels_of(graph, classes, graph("Identity", np.arange(len(classes))))
    return [labels_of(graph, classes, answers.prediction), ranking, every_label]
