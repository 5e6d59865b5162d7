"""Tune on two worker processes:  python search.py [ROWS]"""

import sys

from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

n_rows = int(sys.argv[1]) if sys.argv[1:] else 15_000
X, y = make_classification(n_rows, n_informative=8, n_classes=3, random_state=0)
search = GridSearchCV(SVC(), {"C": [1, 10], "gamma": [0.01, 0.1]}, n_jobs=2).fit(X, y)
print(type(search.best_estimator_).__module__)
print(*search.cv_results_["mean_test_score"])
