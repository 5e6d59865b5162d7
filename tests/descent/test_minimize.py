import math

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import approx_fprime, rosen, rosen_der, rosen_hess

from widemargin.descent import Criterion, minimize

H, CENTRE = np.array([[3.0, 1], [1, 2]]), np.array([1.0, -2])
X, Y = np.array([[10.0], [11], [12], [13]]), [0, 0, 1, 1]


def bowl(a):
    return (a - CENTRE) @ H @ (a - CENTRE) / 2 + 7


EXACT = {"gradient": lambda a: H @ (a - CENTRE), "hessian": lambda a: H}


@pytest.mark.parametrize("schedule", ["constant", "1/k", "optimal"])
@pytest.mark.parametrize("derivatives", [EXACT, {"gradient": EXACT["gradient"]}, {}])
def test_gradient_descent_matches_a_plain_loop(schedule, derivatives):
    path = [np.array([4.0, 4])]
    for k in range(1, 4):
        g = H @ (path[-1] - CENTRE)
        step = {"constant": 0.2, "1/k": 0.2 / k, "optimal": g @ g / (g @ H @ g)}[schedule]
        path.append(path[-1] - step * g)
    result = minimize(bowl, [4, 4], step=0.2, schedule=schedule, max_iter=3, **derivatives)
    assert result.status == "max_iter"
    np.testing.assert_allclose(result.path, path, atol=1e-6)
    np.testing.assert_allclose(result.values, [bowl(a) for a in path])


def test_newton_matches_a_plain_loop():
    result = minimize(rosen, [-1.2, 1], method="newton", gradient=rosen_der, hessian=rosen_hess)
    for before, after in zip(result.path, result.path[1:], strict=False):
        expected = before - np.linalg.solve(rosen_hess(before), rosen_der(before))
        np.testing.assert_allclose(after, expected)
    np.testing.assert_allclose(result.point, [1, 1], atol=1e-6)


@pytest.mark.parametrize("derivatives", [EXACT, {}])
def test_newton_ends_a_quadratic_in_one_step(derivatives):
    result = minimize(bowl, [40, -9], method="newton", **derivatives)
    assert (result.status, result.n_steps) == ("converged", 1)
    np.testing.assert_allclose(result.point, CENTRE, atol=1e-6)


def test_newton_needs_no_derivatives():
    result = minimize(rosen, [-1.2, 1], method="newton")
    assert result.status == "converged"
    np.testing.assert_allclose(result.point, [1, 1], atol=1e-5)


@pytest.mark.parametrize("scale", [1, 1e9])
def test_newton_on_squared_error_is_least_squares(scale):
    result = minimize(Criterion("squared_error", X * scale, Y), [0, 0], method="newton")
    assert result.n_steps == 1
    np.testing.assert_allclose(result.point, [0.8 / scale, -9.2])


def test_it_stops_before_the_first_step_under_the_threshold():
    result = minimize(lambda a: a[0] ** 2, 1, step=0.25, threshold=0.1)
    assert result.status == "converged"
    np.testing.assert_allclose(result.path[:, 0], [1, 0.5, 0.25, 0.125])


@pytest.mark.parametrize(
    ("function", "start", "options", "status"),
    [
        (bowl, [4, 4], {"step": 1}, "diverged"),
        (bowl, [4, 4], {"step": 0.56, "max_iter": 50}, "diverged"),
        (lambda a: -(a @ a), [1, 1], {"step": 1}, "diverged"),
        (lambda a: math.cosh(a[0]), [5], {"step": 100}, "diverged"),
        (lambda a: np.sqrt(a[0]), [1], {"step": 3}, "diverged"),
        (lambda a: (a[0] + a[1]) ** 2, [1, 2], {"method": "newton"}, "singular_hessian"),
        (lambda a: 3 * a[0] - a[1], [0.1, 0.3], {"method": "newton"}, "singular_hessian"),
        (lambda a: 3 * a[0], [0.7], {"schedule": "optimal"}, "singular_hessian"),
        (Criterion("perceptron", X, Y), [1, 1], {"method": "newton"}, "singular_hessian"),
        (
            Criterion("squared_error", X[:, [0, 0]], Y),
            [1] * 3,
            {"method": "newton"},
            "singular_hessian",
        ),
        (lambda a: a[0] ** 2 - a[1] ** 2, [1, 1], {"method": "newton"}, "negative_curvature"),
        (lambda a: -(a @ a), [1, 1], {"schedule": "optimal"}, "negative_curvature"),
        (Criterion("quadratic", X, Y), [0, 0], {}, "zero_vector"),
        (Criterion("quadratic", X, Y), [1, 1], {"method": "newton"}, "zero_vector"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_failure_is_named_and_finite(function, start, options, status):
    result = minimize(function, start, **options)
    assert result.status == status
    assert result.message
    assert np.isfinite(result.path).all()
    assert np.isfinite(result.values).all()


def test_descending_the_perceptron_criterion_from_zero_separates():
    criterion = Criterion("perceptron", X - 11, Y)
    result = minimize(criterion, [0, 0], step=1)
    assert result.status == "converged"
    assert criterion.errors(result.point) == 0


@pytest.mark.parametrize(
    ("name", "value"), [("perceptron", 1.5), ("quadratic", 1.125), ("squared_error", 4.375)]
)
@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
def test_criteria_and_their_derivatives(name, value, container):
    criterion = Criterion(name, container([[-2.0], [1], [2]]), ["no", "no", "yes"])
    a = np.array([1, 0.5])  # y·f = 1.5, -1.5, 2.5
    assert criterion(a) == pytest.approx(value)
    assert criterion.errors(a) == 1
    np.testing.assert_allclose(criterion.gradient(a), approx_fprime(a, criterion), atol=1e-5)
    np.testing.assert_allclose(
        criterion.hessian(a), approx_fprime(a, criterion.gradient), atol=1e-5
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: minimize(bowl, [np.nan, 0]), "start"),
        (lambda: minimize(bowl, [0, 0], method="bfgs"), "method"),
        (lambda: minimize(lambda a: a, [0, 0]), "one number"),
        (lambda: minimize(bowl, [0, 0], gradient=lambda a: [1]), "gradient must return"),
        (lambda: minimize(lambda a: np.log(a[0]), [-1]), "at the start"),
        (lambda: minimize(Criterion("perceptron", X, Y), [0]), "intercept"),
        (lambda: Criterion("perceptron", X, [0, 1, 2, 2]), "two classes"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
