"""Oversample a rare class along an SVM's boundary:  python smote.py [ROWS]"""

import sys

from imblearn.over_sampling import SVMSMOTE
from imblearn.pipeline import make_pipeline
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

n_rows = int(sys.argv[1]) if sys.argv[1:] else 40_000
X, y = make_classification(n_rows, n_informative=8, weights=[0.9], random_state=0)
X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
model = make_pipeline(SVMSMOTE(random_state=0), SVC()).fit(X, y)
print(type(model[0].svm_estimator_).__module__)
print(roc_auc_score(y_test, model.decision_function(X_test)))
