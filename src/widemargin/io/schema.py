"""The records that a model file can hold, and their fields. `docs/formats.md` describes them.

These names are the format. A field is never renamed or removed, and a new one needs a default.
"""

import functools
from importlib import import_module

_DECISION = "classes scheme has_weight"

# Each record's module, which is imported when a file needs it, and its fields.
RECORDS = {
    "KernelModel": (
        "models.kernel",
        f"{_DECISION} formula shape_fit support support_vectors n_support dual_coef intercept "
        "probA probB most_probable norms row_bounds fingerprint function training_rows",
    ),
    "LinearModel": ("models.linear", f"{_DECISION} coef intercept sgd_weights sgd_tallies"),
    "Certificate": ("certificate", "converged status kkt_violation primal dual gap parts"),
    "Column": (
        "table.columns",
        "name kind note fill mean scale levels word_weights one_percent unit span has_gaps "
        "spellings",
    ),
    "Trace": ("discriminant.trace", "steps weights criterion errors rows"),
    # Results that a user may have attached to a model.
    "NestedScore": (
        "selection.nested",
        "scores best_params feature_frequency feature_names metrics selected predictions "
        "decision_scores probabilities permutation_scores",
    ),
    "Margins": ("inspection.margins", "functional geometric slack role multiplier residual"),
    "Explanation": (
        "inspection.explanation",
        "values base names exact error outputs classes by_pair",
    ),
    "Separability": ("inspection.separability", "separable model rows weights point"),
    "MercerReport": ("kernels.gram", "symmetric min_eigenvalue positive_semidefinite"),
    "Descent": ("descent.methods", "path values status"),
}


@functools.cache
def record_class(name: str) -> type | None:
    if name not in RECORDS:
        return None
    return getattr(import_module(f"widemargin.{RECORDS[name][0]}"), name)


def record_fields(name: str) -> list[str]:
    return RECORDS[name][1].split()
