"""Names for the models that share a picture."""

from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

from sklearn.pipeline import Pipeline

from widemargin.inspection.wrappers import flattened
from widemargin.plot.style import shortened

LONGEST_VALUE = 30


def model_labels(models: Sequence[Any]) -> list[str]:
    """Class names. Where one repeats, the arguments that differ follow, or else a number."""
    kinds = [" + ".join(type(step).__name__ for step in _steps(model)) for model in models]
    arguments = [_arguments(model) for model in models]
    labels = []
    for kind, own in zip(kinds, arguments, strict=True):
        rivals = [other for name, other in zip(kinds, arguments, strict=True) if name == kind]
        differing = [key for key in own if any(other.get(key) != own[key] for other in rivals)]
        listed = ", ".join(f"{key[-1]}={shortened(own[key], LONGEST_VALUE)}" for key in differing)
        labels.append(f"{kind}({listed})" if listed else kind)
    counts = Counter(labels)
    return [
        f"{label} #{labels[:place].count(label) + 1}" if counts[label] > 1 else label
        for place, label in enumerate(labels)
    ]


def _steps(model: Any) -> list[Any]:
    return [step for _, step in flattened(model)] if isinstance(model, Pipeline) else [model]


def _arguments(model: Any) -> dict[tuple[int, str], str]:
    """As text, by the number of the step and the name."""
    return {
        (number, name): _written(value)
        for number, step in enumerate(_steps(model))
        for name, value in getattr(step, "get_params", lambda deep: {})(deep=False).items()
    }


def _written(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{value:g}"  # so that 1 and 1.0 do not differ
    return getattr(value, "__name__", None) or " ".join(repr(value).split())
