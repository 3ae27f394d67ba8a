"""What concurrency gains against a server, and batching and shared pictures gain locally.

python -m benchmarks.teacher_speed [--dataset data/mediaeval --teacher HuggingFaceTB/SmolVLM-256M-Instruct]
"""

import argparse
import json
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from dataset_scripts.corpus import Corpus, Row
from dataset_scripts.prepare import prepare
from dataset_scripts.storage import read_dataset
from dataset_scripts.teacher.annotating import annotate
from dataset_scripts.teacher.jobs import Job
from dataset_scripts.teacher.local import LocalTeacher
from dataset_scripts.teacher.questions import Question
from dataset_scripts.teacher.server import ServerTeacher

from .timing import timed

LATENCY_SECONDS = 0.2


class SlowHandler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(LATENCY_SECONDS)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": "fake 80"}}]}).encode())

    def log_message(self, *_: object) -> None:
        pass


def served_rate(url: str, concurrency: int, posts: int) -> float:
    """Questions a second through the whole of `annotate`, journal and dataset included."""
    with TemporaryDirectory() as folder:
        prepare(Corpus([Row(str(i), f"post {i}") for i in range(posts)]), Path(folder))
        teacher = ServerTeacher("stub", url, concurrency)
        seconds, _ = timed(lambda: annotate(Path(folder), Job("verdict"), teacher, "stub"))
        return posts / seconds


def local_seconds(teacher: LocalTeacher, questions: Sequence[Question], batch_size: int, share: bool) -> float:
    teacher.batch_size = batch_size
    teacher.share_pictures = share
    seconds, _ = timed(lambda: list(teacher.ask(questions)))
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset")
    parser.add_argument("--teacher", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--pictures", type=int, default=8)
    args = parser.parse_args()

    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        serial = served_rate(url, concurrency=1, posts=25)
        parallel = served_rate(url, concurrency=32, posts=960)
        server.shutdown()
    print(f"Server: {serial:.1f} a second one at a time, {parallel:.1f} with 32 at once: {parallel / serial:.1f}x")
    if not args.dataset:
        return

    corpus = read_dataset(args.dataset)
    job = Job(posts_per_image=1, max_tokens=64)
    questions = list(dict.fromkeys(question for question, _, _ in job.questions(corpus, job.prompts(corpus))))
    questions = questions[: 3 * args.pictures]
    teacher = LocalTeacher(args.teacher)
    local_seconds(teacher, questions[:1], batch_size=1, share=False)  # A warm-up.
    for batch_size, share in ((1, False), (8, False), (8, True)):
        seconds = local_seconds(teacher, questions, batch_size, share) / args.pictures
        print(
            f"Local, batches of {batch_size}, each picture read {'once' if share else 'twice'}: {seconds:.1f} s a post"
        )


if __name__ == "__main__":
    main()
