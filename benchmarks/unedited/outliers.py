"""Rank outliers with PyOD:  python outliers.py [ROWS]"""

import sys

import numpy as np
from pyod.models.ocsvm import OCSVM
from sklearn.metrics import roc_auc_score

n_rows = int(sys.argv[1]) if sys.argv[1:] else 20_000
is_outlier = np.arange(n_rows) % 10 == 0
X = np.random.default_rng(0).normal(size=(n_rows, 10)) * (1 + 0.5 * is_outlier[:, None])
detector = OCSVM().fit(X)
print(type(detector.detector_).__module__)
print(roc_auc_score(is_outlier, detector.decision_scores_), np.mean(detector.labels_ == is_outlier))
