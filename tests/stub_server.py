"""An OpenAI-compatible server on loopback whose every reply a test decides."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def completion(text, **choice):
    return 200, {}, {"choices": [{"message": {"role": "assistant", "content": text}, **choice}]}


def prompt_of(body):
    content = body["messages"][0]["content"]
    return content if isinstance(content, str) else content[-1]["text"]


@contextmanager
def stub_server(reply=lambda body, number: completion(f"reasoning number {number}")):
    """`reply(body, number)` gives (status, headers, JSON or bytes), or None to drop the connection."""
    seen = SimpleNamespace(bodies=[], headers=[], paths=[], times=[], open=0, most_open=0)
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock:
                number = len(seen.bodies)
                for log, value in zip(
                    (seen.bodies, seen.headers, seen.paths, seen.times),
                    (body, self.headers, self.path, time.monotonic()),
                    strict=True,
                ):
                    log.append(value)
                seen.open += 1
                seen.most_open = max(seen.most_open, seen.open)
            answer = reply(body, number)
            with lock:
                seen.open -= 1
            if answer:
                status, headers, data = answer
                data = data if isinstance(data, bytes) else json.dumps(data).encode()
                with suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in {**headers, "Content-Length": len(data)}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        seen.url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            yield seen
        finally:
            server.shutdown()
