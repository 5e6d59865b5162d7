"""Fitted models: frozen arrays that check their own shapes and score, without scikit-learn."""
