"""A scripted model on loopback, and a scratch project in which to time the binary."""

import json
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from typing import Any

Json = dict[str, Any]
CALL_IDS = count()


@dataclass
class Reply:
    deltas: list[str] = field(default_factory=lambda: ["done"])
    calls: list[tuple[str, Json]] = field(default_factory=list)
    delay: float = 0


def anthropic_events(reply: Reply) -> Iterator[Json]:
    yield {"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 10}}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    for text in reply.deltas:
        delta = {"type": "text_delta", "text": text}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    for index, (name, arguments) in enumerate(reply.calls, 1):
        block = {"type": "tool_use", "id": f"c{next(CALL_IDS)}", "name": name, "input": {}}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop: Json = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}


def openai_events(reply: Reply) -> Iterator[Json]:
    for text in reply.deltas:
        yield {"choices": [{"delta": {"content": text}}]}
    for index, (name, arguments) in enumerate(reply.calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": index, "id": f"c{next(CALL_IDS)}", "function": function}
        yield {"choices": [{"delta": {"tool_calls": [call]}}]}
    stop: Json = {"delta": {}, "finish_reason": "tool_calls" if reply.calls else "stop"}
    yield {"choices": [stop], "usage": {"prompt_tokens": 10, "completion_tokens": 10}}


class Model(ThreadingHTTPServer):
    request_queue_size = 2048
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script: Callable[[bytes], Reply] = lambda _body: Reply()
        self.bytes_received = 0
        self.last_body = b""
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Model

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.bytes_received += len(body)
        self.server.last_body = body
        reply = self.server.script(body)
        time.sleep(reply.delay)
        is_openai = "chat/completions" in self.path
        events = (openai_events if is_openai else anthropic_events)(reply)
        stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        stream += "data: [DONE]\n\n" if is_openai else ""
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("content-length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


@dataclass
class Timing:
    wall_ms: float
    cpu_ms: float
    peak_mb: float
    sent_mb: float
    stdout: str


class Project:
    def __init__(self, binary: Path, scratch: Path, model: Model) -> None:
        self.binary, self.model = binary, model
        self.root, self.home = scratch / "project", scratch / "home"
        self.root.mkdir()
        self.home.mkdir()
        url = f"http://127.0.0.1:{model.server_port}"
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "none",
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_KEY": "none",
        }

    def write(self, path: str | Path, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def commit(self) -> None:
        git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        for words in (["init", "-q"], ["add", "."], ["-c", "gc.auto=0", "commit", "-qm", "Add"]):
            subprocess.run(git + words, cwd=self.root, env=self.env, check=True)

    def run(self, *arguments: str, stdin: str = "") -> Timing:
        """GNU time gives the memory, since a child of this process would inherit its peak."""
        out, err, peak, feed = (self.home / name for name in ("out", "err", "peak", "in"))
        feed.write_text(stdin)
        self.model.bytes_received = 0
        command = ["time", "-f", "%M", "-o", str(peak), str(self.binary), *arguments]
        with feed.open() as source, out.open("w") as stdout, err.open("w") as stderr:
            started = time.perf_counter()
            child = subprocess.Popen(
                command, cwd=self.root, env=self.env, stdin=source, stdout=stdout, stderr=stderr
            )
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - started
        if status != 0:
            raise SystemExit(f"{arguments} failed: {err.read_text()[-2000:]}")
        cpu = usage.ru_utime + usage.ru_stime
        sent = self.model.bytes_received / 1e6
        return Timing(wall * 1e3, cpu * 1e3, int(peak.read_text()) / 1e3, sent, out.read_text())
