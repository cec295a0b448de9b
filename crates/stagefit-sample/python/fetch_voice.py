"""Downloads the voice into a folder, and checks it."""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
import urllib.request
from pathlib import Path

FOLDER = "rhasspy/piper-voices/resolve/main/en/en_US/ljspeech/medium"
SHA256 = {
    "en_US-ljspeech-medium.onnx": "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22",
    "en_US-ljspeech-medium.onnx.json": "141d612cc0a95ed7efc1ca936b845c2364967f2e9217c5dbfcf69fc4d6c65860",
}
TIMEOUT_S = 300


def is_intact(path: Path) -> bool:
    return path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == SHA256[path.name]


def fetch(path: Path) -> None:
    url = f"{os.environ.get('HF_ENDPOINT', 'https://huggingface.co').rstrip('/')}/{FOLDER}/{path.name}"
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_S) as response, path.open("wb") as file:
            shutil.copyfileobj(response, file)
    except OSError as error:
        sys.exit(f"cannot download {url}: {error}")
    if not is_intact(path):
        sys.exit(f"{url} does not have the expected checksum")


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for path in (folder / name for name in SHA256):
        if is_intact(path):
            continue
        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
            sys.exit(f"HF_HUB_OFFLINE is set; unset it once, or put {path.name} into {folder}")
        fetch(path)


if __name__ == "__main__":
    main()
