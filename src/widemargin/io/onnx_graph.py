"""A fitted model as a graph of ONNX's standard operators, which computes in float64."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

import widemargin
from widemargin.arrays import as_array, is_sparse
from widemargin.estimator import Model, model_of
from widemargin.formula import Factor, Measure, Profile
from widemargin.io.conversion import unwrapped
from widemargin.io.files import PathLike, replacing
from widemargin.io.machine import libsvm_sign
from widemargin.models.calibration import LEAST_PROBABILITY
from widemargin.models.kernel import KernelModel
from widemargin.models.linear import LinearModel
from widemargin.multiclass import class_pairs

OPSET, IR_VERSION = 17, 8
MAX_GRAPH_BYTES = 2**31 - 2**24  # a protocol buffer holds 2 GiB

_FLOAT, _DOUBLE = 1, 11  # ONNX's numbers for the types


def to_onnx(model: Any, path: PathLike | None = None) -> Any:
    """The model as an `onnx.ModelProto`, which is also saved if `path` is given.

    The input `X` is float32, with a row for each sample. The outputs are `prediction`; `scores`, as
    from `decision_function`, for all but regressors; and `probabilities` for an SVC that has them.
    """
    model, graph = unwrapped(model, "ONNX"), _Graph()
    X, n_features = graph("Cast", "X", to=_DOUBLE), model.n_features_in_
    if hasattr(model, "get_support"):  # a selector, in front of its own classifier
        model, X = model.estimator_, graph("Gather", X, model.get_support(indices=True), axis=1)
    fitted = model_of(model)
    scores = graph("Add", _sums(graph, fitted, X), np.asarray(fitted.intercept, np.float64))
    if is_classifier(model):
        outputs = _classifier_outputs(graph, model, fitted, scores)
    else:
        if isinstance(fitted, KernelModel) or fitted.coef.ndim == 1:
            scores = graph("Reshape", scores, [-1])
        outputs = {"prediction": graph("Cast", scores, to=_FLOAT)}
        if not is_regressor(model):
            inside = graph("Where", graph("Greater", scores, 0.0), 1, -1)
            outputs = {"prediction": inside, "scores": outputs["prediction"]}
    proto = graph.finish(type(model).__name__, n_features, outputs)
    if path is not None:
        with replacing(path) as file:
            file.write(proto.SerializeToString())
    return proto


class _Graph:
    """Calling it adds an operator, whose inputs are earlier results by name, or constants."""

    def __init__(self) -> None:
        try:
            import onnx
        except ImportError:
            raise ImportError("to_onnx needs an extra: pip install 'widemargin[onnx]'.") from None
        self._onnx: Any = onnx
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._bytes = 0

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        result = f"{operator}{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def dense(self, matrix: Any) -> np.ndarray:
        if self._bytes + 8 * int(np.prod(matrix.shape, dtype=object)) > MAX_GRAPH_BYTES:
            raise ValueError("ONNX cannot hold this model: as dense arrays it is above 2 GiB.")
        return as_array(matrix)

    def _constant(self, value: Any) -> str:
        array = self.dense(value if is_sparse(value) else np.asarray(value))
        name, self._bytes = f"constant{len(self._constants)}", self._bytes + array.nbytes
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def finish(self, name: str, n_features: int, outputs: dict[str, str]) -> Any:
        helper = self._onnx.helper
        ends = [helper.make_node("Identity", [result], [end]) for end, result in outputs.items()]
        rows = helper.make_tensor_value_info("X", _FLOAT, ["rows", int(n_features)])
        results = [helper.make_empty_tensor_value_info(end) for end in outputs]
        proto = helper.make_model(
            helper.make_graph(self._nodes + ends, name, [rows], results, self._constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="widemargin",
            producer_version=widemargin.__version__,
        )
        return self._onnx.shape_inference.infer_shapes(proto, strict_mode=True)


def _sums(graph: _Graph, model: Model, X: str) -> str:
    """The scores without their intercepts, in a column for each problem."""
    if isinstance(model, LinearModel):
        return graph("MatMul", X, np.atleast_2d(model.coef).T)
    if model.formula is None:
        raise ValueError("ONNX cannot hold a precomputed or a callable kernel.")
    if model.is_linear:
        return graph("MatMul", X, graph.dense(model.hyperplanes.normals()).T)
    if not len(model.support):
        return graph("MatMul", X, np.zeros((model.n_features, model.n_problems)))
    vectors, total = graph.dense(model.support_vectors), None
    for term in model.formula.terms:
        product: Any = float(term.weight)
        for factor in term.factors:
            values = _kernel_values(graph, factor, X, vectors)
            product = values if product == 1 else graph("Mul", product, values)
        total = product if total is None else graph("Add", total, product)
    return graph("MatMul", total, model.weights)


def _kernel_values(graph: _Graph, factor: Factor, X: str, vectors: np.ndarray) -> str:
    measure, profile = factor.form.measure, factor.form.profile
    if measure not in (Measure.DOT, Measure.SQUARED):
        raise ValueError(
            f"ONNX cannot hold a {factor.name} kernel: it has no operator for the {measure.value} "
            "that fits in memory."
        )
    if measure is Measure.DOT:
        u = graph("Add", graph("MatMul", X, factor.gamma * vectors.T), factor.coef0)
    else:
        centre = vectors.mean(axis=0)  # large offsets would cancel the distances' digits
        X, vectors = graph("Sub", X, centre), vectors - centre
        own = graph("Mul", graph("ReduceSumSquare", X, axes=[1]), factor.gamma)
        theirs = factor.gamma * np.square(vectors).sum(axis=1) + factor.coef0
        u = graph(
            "Add", graph("Add", graph("MatMul", X, -2 * factor.gamma * vectors.T), own), theirs
        )
    match profile:
        case Profile.IDENTITY:
            return u
        case Profile.POWER:
            return graph("Pow", u, float(factor.degree))
        case Profile.TANH:
            return graph("Tanh", u)
        case Profile.DECAY:
            return graph("Exp", graph("Neg", u))
    raise ValueError(f"ONNX cannot hold a {factor.name} kernel: it has no {profile.value} here.")


def _classifier_outputs(graph: _Graph, estimator: Any, model: Model, raw: str) -> dict[str, str]:
    n_classes, scheme, is_kernel = model.n_classes, model.scheme, isinstance(model, KernelModel)
    if model.has_weight is not None:
        raise ValueError("ONNX cannot hold a class that had no weight in the fit: drop its rows.")
    if n_classes == 2:
        scores = graph("Reshape", raw, [-1])
        is_second = graph("GreaterOrEqual" if is_kernel else "Greater", scores, 0.0)
        choice = graph("Where", is_second, 1, 0)
    else:
        ranking = scores = raw if scheme == "ovr" else _class_scores(graph, raw, n_classes, scheme)
        if is_kernel and scheme == "ovo" and not estimator.break_ties:
            ranking = _votes(graph, graph("Greater", raw, 0.0), n_classes)
        if is_kernel and estimator.decision_function_shape == "ovo":
            scores = raw
        choice = graph("ArgMax", ranking, axis=1, keepdims=0)
    outputs = {"scores": graph("Cast", scores, to=_FLOAT)}
    if isinstance(model, KernelModel) and len(model.probA):
        probabilities = _probabilities(graph, model, raw)
        if model.most_probable:
            choice = graph("ArgMax", probabilities, axis=1, keepdims=0)
        outputs["probabilities"] = graph("Cast", probabilities, to=_FLOAT)
    labels = np.array(model.labels(np.arange(n_classes)).tolist())
    labels = labels.astype(object) if labels.dtype.kind in "US" else labels
    return {"prediction": graph("Gather", labels, choice)} | outputs


def _pair_signs(n_classes: int) -> np.ndarray:
    """A row for each pair, with +1 at its first class and -1 at its second."""
    first, second = class_pairs(n_classes)
    return np.eye(n_classes)[first] - np.eye(n_classes)[second]


def _votes(graph: _Graph, first_wins: str, n_classes: int) -> str:
    gains = graph("MatMul", graph("Cast", first_wins, to=_DOUBLE), _pair_signs(n_classes))
    return graph("Add", gains, np.arange(n_classes, dtype=np.float64))  # if all seconds had won


def _class_scores(graph: _Graph, raw: str, n_classes: int, scheme: str) -> str:
    """As `multiclass.class_scores`."""
    sums = graph("MatMul", raw, _pair_signs(n_classes))
    if scheme == "ovo_sum":
        return sums
    tie_breaks = graph("Div", sums, graph("Mul", graph("Add", graph("Abs", sums), 1.0), 3.0))
    return graph("Add", _votes(graph, graph("GreaterOrEqual", raw, 0.0), n_classes), tie_breaks)


def _probabilities(graph: _Graph, model: KernelModel, raw: str) -> str:
    slopes = libsvm_sign(model.n_classes) * model.probA
    exponent = graph("Add", graph("Mul", raw, slopes), model.probB)
    wins = graph("Div", 1.0, graph("Add", graph("Exp", exponent), 1.0))
    wins = graph("Min", graph("Max", wins, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
    if model.scheme != "ovr":
        both = graph("Concat", wins, graph("Sub", 1.0, wins), axis=1)
        wins = both if model.n_classes == 2 else _coupled(graph, both, model.n_classes)
    return graph("Div", wins, graph("ReduceSum", wins, [1]))


def _coupled(graph: _Graph, both: str, k: int) -> str:
    """The system of `calibration.couple`, which needs no pivoting, by Gauss-Jordan elimination."""
    first, second = class_pairs(k)
    places, identity = np.zeros((k, k), np.int64), np.eye(k)
    places[first, second], places[second, first] = np.arange(2 * len(first)).reshape(2, -1)
    r = graph("Mul", graph("Gather", both, places, axis=1), 1 - identity)
    system = graph("Sub", 1.0, graph("Mul", r, graph("Transpose", r, perm=[0, 2, 1])))
    system = graph("Add", system, graph("Mul", graph("ReduceSumSquare", r, axes=[1]), identity))
    system = graph("Pad", system, [0, 0, 0, 0, 0, 1], 1.0)
    for step in range(k):
        row, column = (
            graph("Gather", system, [step], axis=1),
            graph("Gather", system, [step], axis=2),
        )
        row = graph("Div", row, graph("Gather", row, [step], axis=2))
        system = graph("Sub", system, graph("Mul", graph("Sub", column, identity[:, [step]]), row))
    return graph("Max", graph("Gather", system, k, axis=2), 1e-300)
