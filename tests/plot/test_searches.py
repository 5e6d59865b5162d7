import numpy as np
import pytest
from figure_checks import assert_readable
from reference import blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVCCV, SVMRFE, SVRCV, plot

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, y = blobs(60)


def marked(ax, label):
    [found] = [dots for dots in ax.collections if dots.get_label().startswith(label)]
    return found.get_offsets().tolist()


def test_each_tile_has_its_cells_score_and_the_best_is_marked():
    search = SVRCV([0.1, 1, 10], [0.01, 0.3], epsilons=[0.5, 0.1]).fit(X, X[:, 0])
    ax = plot.grid(search)
    assert_readable(ax.figure)
    best = search.best_params_
    scores = search.cv_results_["mean_test_score"].reshape(3, 2, 2)
    assert np.allclose(ax.collections[0].get_array(), scores[:, int(best["epsilon"] == 0.1)].T)
    assert marked(ax, "best") == [[best["C"], best["gamma"]]]


def test_uncertified_cells_are_crossed():
    ax = plot.grid(SVCCV([1e-3, 1e4], [0.1, 0.2], max_iter=60).fit(X, y))
    assert marked(ax, "not certified") == [[1e4, 0.1], [1e4, 0.2]]


def test_one_parameter_is_a_curve():
    pipeline = make_pipeline(StandardScaler(), SVC(kernel="linear"))
    search = GridSearchCV(pipeline, {"svc__C": [1, 0.01, 100]}).fit(X, y)
    ax = plot.grid(search)
    assert_readable(ax.figure)
    assert np.array_equal(ax.lines[0].get_ydata(), search.cv_results_["mean_test_score"][[1, 0, 2]])


@pytest.mark.parametrize("Cs", [None, [0.1, 10]])
def test_the_chosen_count_is_marked(Cs):
    pipeline = make_pipeline(StandardScaler(), SVMRFE(Cs=Cs)).fit(X, y)
    ax, selector = plot.elimination(pipeline), pipeline[-1]
    assert_readable(ax.figure)
    top = selector.cv_results_["mean_test_score"].max()
    assert marked(ax, "best") == [[selector.n_features_, pytest.approx(top)]]


def test_a_model_without_scores_is_refused():
    with pytest.raises(ValueError, match="a fitted SVCCV"):
        plot.grid(SVCCV())
    with pytest.raises(ValueError, match="n_features_to_select=None"):
        plot.elimination(SVMRFE(2).fit(X, y))
