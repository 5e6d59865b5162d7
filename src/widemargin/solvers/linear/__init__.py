"""Solvers of linear models: any loss with any penalty. `problem.py` states the symbols."""
