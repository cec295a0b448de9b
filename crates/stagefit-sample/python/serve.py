"""A two-stage streaming speech server behind /v1/audio/speech."""

from __future__ import annotations

import argparse
import json
import os
from contextlib import closing
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from pipeline import Pipeline

LONGEST_REQUEST = 2**15


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    pipeline: Pipeline

    def do_GET(self) -> None:
        self.send_response(HTTPStatus.OK if self.path == "/health" else HTTPStatus.NOT_FOUND)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_POST(self) -> None:
        if self.path != "/v1/audio/speech":
            return self.send_error(HTTPStatus.NOT_FOUND)
        try:
            length = min(int(self.headers["Content-Length"]), LONGEST_REQUEST)
            text = str(json.loads(self.rfile.read(length))["input"])
        except (KeyError, TypeError, ValueError):
            return self.send_error(HTTPStatus.BAD_REQUEST, "send JSON of at most 32 KiB with an `input`")
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "audio/pcm")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        with closing(self.pipeline.speak(text)) as chunks:
            for chunk in filter(None, chunks):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
        return None

    def log_request(self, *_: Any) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stages", required=True, help="the module that defines STAGES")
    parser.add_argument("--deploy-config", type=Path, required=True, help="a flat deploy file, as JSON")
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--parallel-stage-init", action="store_true")
    options = parser.parse_args()

    stages = sorted(json.loads(options.deploy_config.read_text())["stages"], key=lambda it: it["stage_id"])
    if [stage["stage_id"] for stage in stages] != [0, 1]:
        parser.error("the deploy file must have the stages 0 and 1")
    Handler.pipeline = Pipeline(options.stages, stages, options.parallel_stage_init)
    if timeline_path := os.environ.get("VLLM_OMNI_INIT_TIMELINE"):
        Handler.pipeline.timeline.save(Path(timeline_path))
    with ThreadingHTTPServer(("127.0.0.1", options.port), Handler) as server:
        print(f"serving on port {options.port}")
        server.serve_forever()


if __name__ == "__main__":
    main()
