"""Our estimators under the names in `sklearn.svm`, for code that nobody edits."""
