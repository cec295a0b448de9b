"""Small jobs on a real card, for `cargo xtask gpu-check`."""

import json
import os
import sys
import time
from pathlib import Path

import torch


def take(gib: int) -> torch.Tensor:
    block = torch.ones(gib * 2**28, device="cuda")
    torch.cuda.synchronize()
    return block


def hold(gib: int, seconds: float) -> None:
    block = take(gib)
    print("holding", block.nbytes, flush=True)
    time.sleep(seconds)


def view() -> None:
    seen = {
        "memory_kib": int(Path("/proc/meminfo").read_text().split()[1]),
        "cores": os.cpu_count(),
        "pinned": len(os.sched_getaffinity(0)),
        "sum": take(1)[:1000].sum().item(),
    }
    Path("view.json").write_text(json.dumps(seen))


def multiply(matrix: torch.Tensor) -> None:
    for _ in range(20):
        matrix @ matrix


def timing() -> None:
    """`multiply` only queues kernels, so its time shows whether the profiler waited for them."""
    matrix = torch.randn(8192, 8192, device="cuda")
    (matrix @ matrix).sum().item()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    multiply(matrix)
    end.record()
    end.synchronize()
    Path("events.json").write_text(json.dumps({"seconds": start.elapsed_time(end) / 1e3}))


if __name__ == "__main__":
    job, *numbers = sys.argv[1:]
    globals()[job](*map(int, numbers))
