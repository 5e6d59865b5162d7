"""Checks of arguments, whose messages read as scikit-learn's do."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

ClassWeight: TypeAlias = dict[Any, float] | str | None
Seed: TypeAlias = int | np.random.RandomState | None
_CHOOSABLE = str | int | None | np.bool_ | Integral  # the abstract class is slow to test, so last


def check_number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    above: bool = False,
    whole: bool = False,
    infinite: bool = False,
) -> None:
    """Require low <= value <= high, or low < value with `above`."""
    kind = "an integer" if whole else "a number"
    kinds = (int, Integral) if whole else (float, int, Real)
    if isinstance(value, bool) or not isinstance(value, kinds):
        raise _BadArgument(f"The {name!r} parameter must be {kind}. Got {value!r} instead.")
    number = float(value)
    in_range = (number > low if above else number >= low) and number <= high
    if not in_range or (math.isinf(number) and not infinite):
        ends = (
            "(" if above or low == -math.inf else "[",
            "]" if infinite or high < math.inf else ")",
        )
        raise _BadArgument(
            f"The {name!r} parameter must be {kind} in the range "
            f"{ends[0]}{low:g}, {high:g}{ends[1]}. Got {value!r} instead."
        )


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not isinstance(value, _CHOOSABLE) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise _BadArgument(
            f"The {name!r} parameter must be one of {listed}. Got {value!r} instead."
        )


def check_flags(estimator: Any, *names: str) -> None:
    for name in names:
        check_choice(name, getattr(estimator, name), (True, False))


def check_controls(estimator: Any) -> None:
    """The arguments that all exact solvers share."""
    if estimator.n_jobs is not None:
        check_number("n_jobs", estimator.n_jobs, whole=True)
        if estimator.n_jobs == 0:
            raise _BadArgument("The 'n_jobs' parameter must not be 0: None takes all cores.")
    if estimator.max_time is not None:
        check_number("max_time", estimator.max_time, 0, above=True, infinite=True)
    if not isinstance(estimator.verbose, bool | np.bool_):
        check_number("verbose", estimator.verbose, 0, whole=True)
    check_flags(estimator, "warm_start")


class _BadArgument(ValueError, TypeError):
    """Both, as in scikit-learn, so that a handler written for it keeps working."""
