"""Crammer and Singer's SVM, which fits the functions of all classes as one problem.

    primal:  minimise  ½ Σₘ ‖wₘ‖² + Σᵢ cᵢ·maxₘ uᵢₘ,   uᵢₘ = [m ≠ yᵢ] + xᵢ·wₘ - xᵢ·w_yᵢ
    dual:    maximise  Σᵢ cᵢ·aᵢ_yᵢ - ½ Σₘ ‖vₘ‖²,       vₘ = Σᵢ cᵢ·aᵢₘ·xᵢ
             over aᵢₘ <= [m = yᵢ], with Σₘ aᵢₘ = 0 in each row

The symbols are those of `linear.problem`; y are the targets, which number the classes m, and u is
a class's *excess* over the margin. A multiplier below its bound is *free*. Multipliers have the
shape (rows, classes), and the classes' weights lie end to end in one vector.
"""
