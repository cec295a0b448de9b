"""Follows paths such as `model.layers[0]`, which stagefit has already parsed."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .plan import Step, Value


def take(owner: Any, step: Step) -> Any:
    kind, key = step
    if kind == "call":
        return owner()
    return owner[key] if kind == "item" else getattr(owner, str(key))


def follow(start: Any, path: list[Step]) -> Any:
    for step in path:
        start = take(start, step)
    return start


def evaluate(value: Value, args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> Any:
    start = {"result": result, "args": args, "kwargs": kwargs, "call": 1}[value["source"]]
    found = follow(start, value["path"])
    return len(found) if value["length"] else found


def choices(owner: Any, step: Step) -> list[str]:
    """What could have stood in the place of a step that `owner` does not have."""
    if step[0] == "attribute":
        return dir(owner)
    return [key for key in owner if isinstance(key, str)] if isinstance(owner, dict) else []
