import numpy as np
import pytest
from figure_checks import assert_readable
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine

from widemargin import SVC, SVR, TableModel, explain, plot

X, y = load_wine(return_X_y=True, as_frame=True)
X = X.rename(columns={"proline": "$a long name, with a price of $5, that goes on and on"})


def explained(estimator, labels):
    return explain(TableModel(estimator).fit(X, labels), X[::30])


def bars(ax):
    return [bar.get_width() for bar in sorted(ax.patches, key=lambda bar: bar.get_y())]


def test_one_rows_bars_add_up_to_its_push():
    result = explained(SVC(), y == 1)
    ax = plot.explanation(result, 2, top=5)
    order = np.argsort(-abs(result.values[2]))
    assert_allclose(bars(ax), [*result.values[2, order[:5]], result.values[2, order[5:]].sum()])
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels[-1] == "8 more"
    assert labels[0].lstrip("\\")[:9] == result.names[order[0]][:9]
    assert ax.get_xlabel() == "push on True vs False"
    assert ax.get_title().endswith(f" to {result.base + result.values[2].sum():.3g}")
    assert_readable(ax.figure)


def test_many_rows_show_mean_sizes():
    result = explained(SVC(), y)
    ax = plot.explanation(result, top=20)
    assert_allclose(bars(ax), np.sort(abs(result.values).mean(axis=(0, 2)))[::-1])
    assert_readable(ax.figure)


def test_an_output_is_a_class_or_a_score():
    result = explained(SVC(kernel="poly"), y)
    toward, pair = (plot.explanation(result, -1, output=each, top=13) for each in (0, "1 vs 2"))
    assert_allclose(sorted(bars(toward)), sorted(result.toward(0)[-1]))
    assert_allclose(sorted(bars(pair)), sorted(result.values[-1, :, 2]))
    assert "sampling" in toward.get_title()
    assert "± standard error" in pair.get_legend_handles_labels()[1]
    assert_readable(pair.figure)


@pytest.mark.parametrize(
    ("estimator", "arguments", "cause"),
    [
        (SVC(), {"row": 0}, "needs an output"),
        (SVC(), {"output": 7}, "no class 7"),
        (SVR(), {"output": 7}, "no output 7"),
        (SVR(), {"row": 6}, "row"),
        (SVR(), {"top": 0}, "top"),
    ],
)
def test_bad_input_is_named(estimator, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        plot.explanation(explained(estimator, y), **arguments)


def test_a_model_is_not_an_explanation():
    with pytest.raises(TypeError, match="result of widemargin"):
        plot.explanation(SVC())
