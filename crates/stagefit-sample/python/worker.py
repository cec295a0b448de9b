"""The process of one stage."""

from __future__ import annotations

import importlib
import os
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import Any, Protocol

from timeline import Timeline

Settings = dict[str, Any]
END_OF_REQUEST = None


class Stage(Protocol):
    """Made from the stage's entry in the deploy file."""

    def load(self, timeline: Timeline) -> None: ...

    def warm_up(self) -> None: ...

    def process(self, item: Any) -> Iterator[Any]: ...


def usable_cores() -> int:
    """Unlike os.cpu_count(), this respects a pin."""
    return len(os.sched_getaffinity(0))


def run(module: str, settings: Settings, inbox: Connection, outbox: Connection, report: Connection) -> None:
    stage_id = settings["stage_id"]
    stage: Stage = importlib.import_module(module).STAGES[stage_id](settings)
    timeline = Timeline("worker", stage_id)
    entry = time.time()
    timeline.add("proc_entry", entry, entry)

    loaded = not settings.get("load_on_first_request", False)
    with timeline.phase("engine_core_init"):
        if loaded:
            stage.load(timeline)
        if loaded and not settings.get("enforce_eager", False):
            with timeline.phase("model_warmup"):
                stage.warm_up()
    report.send(timeline.phases)

    while True:
        try:
            item = inbox.recv()
        except EOFError:
            return
        if not loaded:
            stage.load(timeline)
            loaded = True
        for result in [END_OF_REQUEST] if item is END_OF_REQUEST else stage.process(item):
            outbox.send(result)
