"""Starts stagefit's agent, then hands over to the `sitecustomize` that this file hides.

Every interpreter under the profiled command imports this, however old, so it uses no newer syntax.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
try:
    if sys.version_info >= (3, 9):  # noqa: UP036
        import stagefit_agent

        stagefit_agent.start()
    else:
        raise RuntimeError("the agent needs Python 3.9 or later, not " + sys.version.split()[0])
except Exception as _error:
    try:
        with open(os.path.join(_folder, "notes"), "a") as _notes:
            _notes.write("error\tstarting\t" + repr(_error) + "\n")
    except Exception:
        pass

sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
_own = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as _error:
    if __name__ not in str(_error):
        raise
finally:
    sys.modules.setdefault(__name__, _own)
