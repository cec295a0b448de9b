"""The part of stagefit that runs inside the user's Python processes.

It uses the standard library alone, imports little at start-up, and keeps no statistics: events go
straight to a spool that stagefit reads. Its own errors become notes, and never reach the program.
"""

from __future__ import annotations

import atexit
import sys

from . import cuda, hooks, imports, notes, plan

_started = False


def start() -> None:
    """Arranges for the plan's hooks to be placed as their modules are loaded."""
    global _started
    if _started:
        return
    _started = True
    notes.write("python", sys.version.split()[0])
    imports.when_imported("torch", cuda.adopt)
    if plan.PLAN["torch_modules"] is not None:
        from . import torch_modules

        imports.when_imported("torch", torch_modules.adopt)
    if plan.PLAN["recording"] is not None:
        from . import device

        imports.when_imported("ttnn", device.adopt)
    atexit.register(_note_crash)
    hooks.install()


def _note_crash() -> None:
    error = getattr(sys, "last_value", None)
    if error is not None:
        notes.write("crash", notes.describe(error))
