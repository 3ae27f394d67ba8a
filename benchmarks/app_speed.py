"""How long a reviewer waits in the app, on a queue of real posts, in a real browser. It needs `chromium`.

    python -m benchmarks.app_speed --dataset data/mediaeval [--posts 10000]

"Next post" is from the key until the next post is painted, and "saved" until the status line says so.
"""

import argparse
import random
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from dataset_scripts.storage import read_dataset
from dataset_scripts.tables.writing import write_table
from fake_news_detection.app.guards import Access
from fake_news_detection.app.server import serving
from fake_news_detection.checkpoints import load_pipeline

from .timing import timed

HOUR_MILLISECONDS = 3_600_000
MARK_AND_TIME = """async (key) => {
  const review = document.querySelector(".review"), status = document.querySelector("#status");
  const until = async (test) => { do await new Promise(requestAnimationFrame); while (!test()); };
  await until(() => review.dataset.row);
  const row = review.dataset.row, start = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  await until(() => review.dataset.row && review.dataset.row !== row);
  const shown = performance.now() - start;
  await until(() => status.textContent.startsWith("Saved") || document.querySelector("dialog"));
  return [shown, performance.now() - start];
}"""


def write_queue(dataset: str, count: int, folder: Path) -> None:
    corpus = read_dataset(dataset)
    rows = random.Random(0).sample(corpus.rows, count)
    for picture in {row.picture for row in rows if row.picture}:
        (folder / f"{picture.digest}.jpg").write_bytes(picture.read())
    cells = ({"id": row.id, "text": row.text, "image": row.picture and f"{row.picture.digest}.jpg"} for row in rows)
    write_table(cells, folder / "posts.csv")


def report_marks(name: str, page: Page, count: int) -> None:
    times = []
    for number in range(count):
        times.append(page.evaluate(MARK_AND_TIME, "fr"[number % 2]))
        time.sleep(0.5)
    for column, step in zip(np.transpose(times), ("next post", "saved"), strict=True):
        print(
            f"{name}, {step}: median {np.median(column):.0f} ms, slowest of {count} {column.max():.0f} ms", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--posts", type=int, default=10_000)
    parser.add_argument("--marks", type=int, default=40)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        write_queue(args.dataset, args.posts, folder)
        with serving(load_pipeline, "bundled", folder / "memory", "127.0.0.1", 0, Access()) as address:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_default_timeout(HOUR_MILLISECONDS)
            page.goto(address)
            page.get_by_label("Your name").fill("Benchmark")
            page.keyboard.press("Enter")
            page.get_by_label("A table of").set_input_files(folder / "posts.csv")
            page.get_by_label("Its pictures, if").set_input_files(list(folder.glob("*.jpg")))
            page.get_by_role("button", name="Rank for review").click()
            print(f"uploading: {timed(page.get_by_text('Ranking:').wait_for)[0]:.0f} s")
            print(f"ranking: {timed(page.get_by_text('posts left').wait_for)[0]:.0f} s", flush=True)
            report_marks("once it is ranked", page, args.marks)
            page.get_by_role("button", name="Rank again").click()
            report_marks("while it is ranked again", page, args.marks)
            page.reload()
            print(f"opening it again: {timed(page.locator('.advice').wait_for)[0]:.1f} s")


if __name__ == "__main__":
    main()
