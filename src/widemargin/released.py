"""The fitted state that earlier releases kept, in pickles and in model files of format 1.

There an estimator had no model. Beside the public attributes, it had the private ones named here.
"""

from typing import Any

from widemargin.formula import formula_of, is_compiled
from widemargin.models.kernel import KernelModel
from widemargin.models.linear import LinearModel


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of an estimator of any release, as this one keeps them."""
    is_kernel = {"_kernel", "dual_coef_"} <= state.keys()
    is_linear = "coef_" in state and ("_scheme" in state or "_latest" in state)
    if "_frozen_model" in state or not (is_kernel or is_linear):
        return state
    state = dict(state)
    usual_scheme = state.get("multi_class", "ovr") if "classes_" in state else "ovo"
    decision = {
        "classes": state.get("classes_"),
        "scheme": state.pop("_scheme", usual_scheme),
        "has_weight": state.pop("_has_weight", None),
    }
    model = (_kernel_model if is_kernel else _linear_model)(state, decision)
    return state | model.attributes() | {"_frozen_model": model}


def _linear_model(state: dict[str, Any], decision: dict[str, Any]) -> LinearModel:
    return LinearModel(
        **decision,
        coef=state["coef_"],
        intercept=state["intercept_"],
        sgd_weights=state.pop("_latest", None),
        sgd_tallies=state.pop("_tallies", None),
    )


def _kernel_model(state: dict[str, Any], decision: dict[str, Any]) -> KernelModel:
    kernel, bounds = state.pop("_kernel"), state.pop("_row_bounds", ())
    has_formula = is_compiled(kernel)
    if not (has_formula or callable(kernel) or kernel == "precomputed"):
        raise ValueError("the fitted kernel is not valid")
    public = ("shape_fit", "support", "support_vectors", "n_support", "dual_coef", "intercept")
    return KernelModel(
        **decision,
        **{name: state[f"{name}_"] for name in (*public, "probA", "probB") if f"{name}_" in state},
        formula=formula_of(kernel) if has_formula else None,
        function=kernel if callable(kernel) and not has_formula else None,
        training_rows=state.pop("_training_rows", None),
        most_probable=len(state.get("probA_", ())) > 0
        and state["certificate_"].status != "imported",
        norms=state.pop("_norms", None),
        row_bounds=bounds if len(bounds) else None,
        fingerprint=state.pop("_fingerprint", ""),
    )
