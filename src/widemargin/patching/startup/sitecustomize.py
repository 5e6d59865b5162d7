"""Python runs this as it starts, where `patching.switch` has put this folder on PYTHONPATH.

It may be the Python of another environment, which is left as it is.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec

_here = os.path.normcase(os.path.dirname(__file__))
sys.path[:] = [folder for folder in sys.path if os.path.normcase(folder) != _here]
if os.environ.get("WIDEMARGIN_PATCH") == sys.prefix:
    import_module("widemargin.patching.switch").patch_this_process()

# This file hides any other of its name, which must still run.
_this = sys.modules.pop(__name__)
sys.modules[__name__] = import_module(__name__) if find_spec(__name__) else _this
