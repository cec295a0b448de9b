"""Start-up phases in the edge fork's timeline format."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Phase = dict[str, Any]


class Timeline:
    """The phases of one process: the engine's, or the worker's of a stage."""

    def __init__(self, role: str, stage_id: int | None = None) -> None:
        self.role = role
        self.stage_id = stage_id
        self.phases: list[Phase] = []

    def add(self, name: str, start: float, end: float, stage_id: int | None = None) -> None:
        self.phases.append(
            {
                "name": name,
                "start": start,
                "end": end,
                "dur_s": end - start,
                "stage_id": self.stage_id if stage_id is None else stage_id,
                "replica_id": 0,
                "pid": os.getpid(),
                "role": self.role,
                "extra": {},
            }
        )

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.time()
        try:
            yield
        finally:
            self.add(name, start, time.time())

    def save(self, path: Path) -> None:
        phases = sorted(self.phases, key=lambda phase: phase["start"])
        t0, t_end = phases[0]["start"], max(phase["end"] for phase in phases)
        document = {"schema": 1, "t0": t0, "t_end": t_end, "total_s": t_end - t0, "phases": phases}
        draft = path.with_suffix(".tmp")
        draft.write_text(json.dumps(document, indent=1))
        draft.replace(path)
