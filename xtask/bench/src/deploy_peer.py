"""Prints the seconds that OmegaConf takes to load deploy files and their bases.

Imports and a first round are not timed, and nothing is merged, all of which favours this side.
"""

import sys
import time
from pathlib import Path

from omegaconf import OmegaConf


def load(path: Path) -> None:
    document = OmegaConf.to_container(OmegaConf.load(path), resolve=True)
    if isinstance(document, dict) and "base_config" in document:
        load(path.parent / document["base_config"])


def seconds_to_load(paths: list[Path]) -> float:
    start = time.perf_counter()
    for path in paths:
        load(path)
    return time.perf_counter() - start


if __name__ == "__main__":
    files = [Path(argument) for argument in sys.argv[1:]]
    seconds_to_load(files)
    print(seconds_to_load(files))
