"""Adds up each process's import time by top-level package.

`-X importtime` cannot do this: its lines carry no process id, so those of several processes mix.
"""

from __future__ import annotations

import _thread
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

bootstrap: Any = sys.modules["_frozen_importlib"]
find_and_load = bootstrap._find_and_load
unwritten: dict[str, float] = {}
# For each thread, the seconds that each open import has spent in the imports under it.
nested: dict[int, list[float]] = {}


def timed_find_and_load(name: str, importer: Any) -> Any:
    stack = nested.setdefault(_thread.get_ident(), [])
    stack.append(0.0)
    start = time.perf_counter()
    try:
        return find_and_load(name, importer)
    finally:
        elapsed = time.perf_counter() - start
        package = name.partition(".")[0]
        unwritten[package] = unwritten.get(package, 0.0) + elapsed - stack.pop()
        if stack:
            stack[-1] += elapsed
        else:
            write()


def write() -> None:
    """Appends after each outermost import, since a server never exits in an orderly way."""
    try:
        with open(os.path.join(os.path.dirname(__file__), f"{os.getpid()}.tsv"), "a") as file:
            while unwritten:
                package, seconds = unwritten.popitem()
                file.write(f"{package}\t{seconds:.6f}\n")
    except (OSError, KeyError, NameError):
        pass


def run_the_users_sitecustomize() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    own = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", own)


bootstrap._find_and_load = timed_find_and_load
os.register_at_fork(after_in_child=unwritten.clear)
run_the_users_sitecustomize()
