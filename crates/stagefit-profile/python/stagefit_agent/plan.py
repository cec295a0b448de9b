"""What stagefit asks of the agent. `src/agent.rs` writes it beside this package."""

from __future__ import annotations

import os

TYPE_CHECKING = False  # Importing `typing` would slow the start of every process.
if TYPE_CHECKING:
    from typing import Literal, TypedDict, Union

    Step = tuple[Literal["attribute", "item", "call"], Union[str, int]]

    class Value(TypedDict):
        """Something that a call took or gave, such as `len(result.times)`."""

        source: Literal["result", "args", "kwargs", "call"]
        path: list[Step]
        length: bool

    class Target(TypedDict):
        module: str
        path: list[Step]

    class Hook(TypedDict):
        target: Target
        stage: str | None
        cuda_sync: bool
        reset_cuda_peak: bool
        count: Value | None
        signpost: str | None
        signpost_after: str | None
        window: str | None
        graph: bool
        skip: int
        limit: int | None
        device: Value | None

    class Driver(TypedDict):
        callables: dict[str, Target]
        device: Target | None
        rounds: int
        eager: bool

    class Recording(TypedDict):
        argv: list[str]
        is_module: bool
        graph_folder: str | None
        driver: Driver | None

    class Plan(TypedDict):
        hooks: list[Hook]
        torch_modules: int | None
        torch_modules_sync: bool
        recording: Recording | None


# Stand-ins for a module's name in a target: the object that a driver loaded, and the script itself.
MODEL = ""
MAIN = "__main__"

FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
PLAN: Plan = __import__("stagefit_plan").PLAN
