"""Tuning any estimator: by the tuners that share work where they can, and else by refitting."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils.validation import has_fit_parameter

from widemargin.arrays import Matrix
from widemargin.linear.base import LinearEstimator
from widemargin.native.rows import wrap
from widemargin.scoring.metrics import SINGLE, apply_scorer, single_metric
from widemargin.selection.folds import accuracy_shares, splits
from widemargin.selection.grid import HAVE_GAMMA, Axis, cells_of
from widemargin.selection.metadata import fit_copy
from widemargin.selection.path import Cell, Settings
from widemargin.selection.results import leaders, results_table
from widemargin.selection.selector import SVMRFE
from widemargin.selection.tuners import SVCCV, SVRCV
from widemargin.solvers.linear.rows import remove_offsets, row_variance
from widemargin.solvers.progress import ProgressBar
from widemargin.svm.base import fit_in_groups
from widemargin.svm.classifiers import SVC
from widemargin.svm.regressors import SVR
from widemargin.validation import check_weights

SELECTOR_CS = (0.001, 0.01, 0.1, 1.0, 10.0)  # for standardised features, from thousands to a few


def tuner_for(estimator: Any, given: dict[str, Any], cv: Any, scoring: Any, positive: Any) -> Any:
    """`given` are the user's arguments: a list is searched, and a single value is kept."""
    aim = {"cv": cv, "scoring": scoring, "positive": positive}
    listed = {name for name, value in given.items() if isinstance(value, list)}
    if isinstance(estimator, SVMRFE) and estimator.kernel == "linear" and listed <= {"C", "Cs"}:
        Cs = np.atleast_1d(given.get("Cs", given.get("C", SELECTOR_CS))).tolist()
        unset = {name: value for name, value in aim.items() if name not in given}
        return clone(estimator).set_params(C=Cs[0], Cs=Cs, **unset)
    kind = {SVC: SVCCV, SVR: SVRCV}.get(type(estimator))
    refitting = RefittingTuner(estimator, given, cv, scoring, positive)
    if kind is None or isinstance(given.get("gamma"), str):
        return refitting
    known = kind().get_params(deep=False)
    lists = {
        f"{name}s": value if isinstance(value, list) else [value]
        for name, value in given.items()
        if isinstance(value, list) or (name not in known and f"{name}s" in known)
    }
    if not lists.keys() <= known.keys():
        return refitting
    arguments = (estimator.get_params(deep=False) | aim).items()
    kept = {
        name: value for name, value in arguments if name in known and not isinstance(value, list)
    }
    return kind(**lists | kept)


@dataclass(eq=False)
class RefittingTuner:
    """Fits each cell on each fold. Its results are laid out as those of `SVCCV`."""

    estimator: Any
    given: dict[str, Any]
    cv: Any
    scoring: Any
    positive: Any

    def fit(self, X: Matrix, y: np.ndarray, sample_weight: Any = None, groups: Any = None) -> Self:
        given = {"sample_weight": sample_weight, "groups": groups}
        metadata = {name: rows for name, rows in given.items() if rows is not None}
        usual = _usual_axes(self.estimator, X, y)
        axes = {
            name: Axis(values.tolist()) for name, values in usual.items() if name not in self.given
        }
        axes |= {
            name: Axis(values) for name, values in self.given.items() if isinstance(values, list)
        }
        if not axes:
            raise ValueError(
                f"There is nothing to choose for this {type(self.estimator).__name__}. "
                "Give an argument a list of values to try."
            )
        with ProgressBar("fits", getattr(self.estimator, "verbose", False)) as bar:
            cells = self._cells(cells_of(axes), X, y, metadata, bar)
        self.cv_results_ = results_table(cells, [SINGLE])
        best = leaders(self.cv_results_["mean_test_score"])[0]  # the first is the smoothest
        self.best_params_ = self.cv_results_["params"][best]
        chosen = clone(self.estimator).set_params(**self.best_params_)
        self.best_estimator_ = fit_copy(chosen, X, y, metadata)
        return self

    def _cells(
        self,
        grid: list[Settings],
        X: Matrix,
        y: np.ndarray,
        metadata: dict[str, Any],
        bar: ProgressBar,
    ) -> list[Cell]:
        """A cell that cannot be fitted scores NaN."""
        folds = splits(self.cv, X, y, metadata.get("groups"), not is_regressor(self.estimator))
        weights, metric = metadata.get("sample_weight"), single_metric(self.scoring, self.positive)
        scores, statuses = np.full((len(grid), len(folds), 1), np.nan), ["optimal"] * len(grid)
        is_path = isinstance(self.estimator, LinearEstimator) and grid[0].keys() <= {"C", "alpha"}
        quiet = {"verbose": False, "warm_start": is_path}
        quiet = {name: quiet[name] for name in quiet.keys() & self.estimator.get_params().keys()}
        class_weight, tests = (
            getattr(self.estimator, "class_weight", None),
            [test for _, test in folds],
        )
        classes, codes = np.unique(y, return_inverse=True)
        shares = accuracy_shares(
            tests, check_weights(weights, len(y)), class_weight, classes, codes
        )
        refusal = ValueError("The folds are too small to be scored.")
        bar.expect(scores.size)
        for fold, (train, test) in enumerate(folds):
            model, training = clone(self.estimator).set_params(**quiet), (X[train], y[train])
            own = {name: values[train] for name, values in metadata.items()}
            extras = {name: own[name] for name in own if has_fit_parameter(model, name)}
            held_out = X[test], y[test], None if weights is None else weights[test]
            for place, settings in enumerate(grid):
                try:
                    with warnings.catch_warnings(action="ignore"):  # most cells are poor on purpose
                        fit_in_groups(
                            own.get("groups"), model.set_params(**settings), *training, **extras
                        )
                        if metric is None and not is_regressor(model):
                            scores[place, fold] = shares[fold] @ (model.predict(X[test]) == y[test])
                        else:
                            scores[place, fold] = apply_scorer(metric, model, *held_out)
                except ValueError as error:  # such as a nu that the sizes of the classes rule out
                    refusal = error
                    continue
                finally:
                    bar.advance()
                certificate = getattr(model, "certificate_", None)
                if certificate and not certificate.converged:
                    statuses[place] = certificate.status
        if np.isnan(scores.mean(axis=1)).all():
            raise refusal
        return [Cell(*cell, np.nan, np.nan) for cell in zip(grid, scores, statuses, strict=True)]


def _usual_axes(estimator: Any, X: Matrix, y: np.ndarray) -> dict[str, np.ndarray]:
    """Values around the data's own scale, from the smoothest model to the roughest."""
    arguments = estimator.get_params(deep=False)
    spread = max(row_variance(wrap(remove_offsets(X)[0])), 0.0) or 1.0
    unit = (float(np.std(y)) or 1.0) if is_regressor(estimator) else 1.0
    if "kernel" in arguments:
        axes = {"nu": np.array([0.7, 0.5, 0.3, 0.15, 0.05]), "C": unit * np.logspace(-1, 2, 4)}
        if arguments["kernel"] in HAVE_GAMMA:
            axes["gamma"] = 4.0 ** np.arange(-2, 3) / spread
        if "C" in arguments:
            del axes["nu"]
    elif "C" in arguments:
        axes = {"C": np.logspace(-2, 4, 13) * unit / spread}
    elif type(estimator).__name__ == "Lasso":  # from the alpha at which the first weight appears
        largest = np.abs(X.T @ (y - y.mean())).max() / len(y) or 1.0
        axes = {"alpha": largest * np.logspace(0, -4, 13)}
    elif arguments.get("penalty", "l2") is not None:
        losses = len(y) if type(estimator).__name__ == "Ridge" else 1  # it sums; others average
        axes = {"alpha": losses * spread * np.logspace(0, -7, 15)}
    else:
        axes = {}
    return {name: _rounded(values) for name, values in axes.items() if name in arguments}


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.array([float(f"{value:.2g}") for value in values])
