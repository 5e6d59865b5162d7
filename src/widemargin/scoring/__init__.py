"""How good a model is: metrics by name, and scores with their baselines and intervals."""
