"""Stages in a row, each in a process of its own."""

from __future__ import annotations

import multiprocessing
import threading
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

import worker
from timeline import Timeline


class Pipeline:
    def __init__(self, module: str, stages: list[worker.Settings], parallel_start: bool) -> None:
        self.timeline = Timeline("engine")
        self._module = module
        self._context = multiprocessing.get_context("spawn")
        self._busy = threading.Lock()
        links = [self._context.Pipe(duplex=False) for _ in range(len(stages) + 1)]
        self._first, self._last = links[0][1], links[-1][0]
        inboxes = [reader for reader, _ in links[:-1]]
        outboxes = [writer for _, writer in links[1:]]
        with self.timeline.phase("stages_init"):
            if parallel_start:
                with ThreadPoolExecutor(len(stages)) as pool:
                    list(pool.map(self._start, stages, inboxes, outboxes))
            else:
                list(map(self._start, stages, inboxes, outboxes))

    def _start(self, settings: worker.Settings, inbox: Connection, outbox: Connection) -> None:
        stage_id, start = settings["stage_id"], time.time()
        reports, report = self._context.Pipe(duplex=False)
        arguments = (self._module, settings, inbox, outbox, report)
        self._context.Process(target=worker.run, args=arguments, daemon=True).start()
        # With the worker as their only holder, its death shows as the end of these pipes.
        for end in (inbox, outbox, report):
            end.close()
        try:
            self.timeline.phases.extend(reports.recv())
        except EOFError:
            raise SystemExit(f"stage {stage_id} ended before it was ready") from None
        self.timeline.add("g2_spawn_and_ready", start, time.time(), stage_id)
        print(f"stage {stage_id} is ready after {time.time() - start:.2f} s")

    def speak(self, text: str) -> Generator[bytes, None, None]:
        """Yields 16-bit PCM as the last stage makes it. Requests take turns."""
        with self._busy:
            self._first.send(text)
            self._first.send(worker.END_OF_REQUEST)
            chunks = iter(self._last.recv, worker.END_OF_REQUEST)
            try:
                yield from chunks
            except GeneratorExit:
                # The rest of an abandoned answer must not reach the next request.
                list(chunks)
                raise
