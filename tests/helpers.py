import csv
import io
import json
import os
import random
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
from accelerate.state import AcceleratorState
from PIL import Image, ImageDraw

from fake_news_cli.main import main

ROOT = Path(__file__).parents[1]
FAKE_WORDS = ["shock", "secret", "miracle", "aliens", "exposed", "hoax"]
REAL_WORDS = ["council", "report", "weather", "library", "budget", "ferry"]
ENCODERS = [
    "--preset",
    "base-en",
    "--text_encoder",
    "tiny/bert",
    "--image_encoder",
    "tiny/mae",
    "--clip_encoder",
    "tiny/siglip",
]
COMPACT = ["--preset", "compact", "--text_encoder", "tiny/bert", "--image_encoder", "tiny/wide", "--image_size", 24]
# Random encoders put everything close together.
GLPN = ["--model", "glpn", "--similarity_threshold", 0.999]
EMBEDDER = "tiny/embedder"


def fake_news(*arguments):
    AcceleratorState._reset_state(reset_partial_state=True)
    return main([str(argument) for argument in arguments])


def train_arguments(dataset, output, *more):
    quick = ["--hold_out", "split", "--epochs", 3, "--batch_size", 16, "--learning_rate", 2e-3]
    encoders = [] if "compact" in more else ENCODERS
    return [str(one) for one in ("--dataset", dataset, "--output_dir", output, *encoders, *quick, *more)]


def train(dataset, output, *more):
    assert fake_news("train", *train_arguments(dataset, output, *more)) == 0
    return output


def metrics_of(checkpoint):
    return json.loads((checkpoint / "metrics.json").read_text())


def weights_of(checkpoint):
    return (checkpoint / "model.safetensors").read_bytes()


def picture(seed, fake=False, size=(64, 48)):
    """Blotches that differ by seed: reddish if fake, else bluish."""
    pixels = np.random.default_rng(seed).integers(0, 140, (6, 8, 3), dtype=np.uint8)
    pixels[..., 0 if fake else 2] += 110
    return Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)


def photo(seed, size=(320, 240)):
    """Shapes on a shaded ground, with corners and detail as a photograph has."""
    rng, image = random.Random(seed), picture(seed, size=size)
    draw = ImageDraw.Draw(image)
    for _ in range(150):
        x, y = (rng.randrange(side) for side in size)
        corners = [(x + rng.randint(-25, 25), y + rng.randint(-25, 25)) for _ in range(3)]
        draw.polygon(corners, tuple(rng.choices(range(256), k=3)))
    return image


def launch_two(*arguments):
    """Run a script or module on two real CPU ranks."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2]
    launch += ["--main_process_ip", "127.0.0.1", "--main_process_port", port]
    environment = {name: value for name, value in os.environ.items() if name != "ACCELERATE_USE_CPU"}
    run = subprocess.run(
        [*map(str, [*launch, *arguments])], env=environment, capture_output=True, text=True, timeout=300
    )
    assert run.returncode == 0, run.stderr
    return run


def python_elsewhere(folder, endpoint, *arguments, offline=False):
    """Run Python as on another machine, whose caches are in `folder` and whose Hub is at `endpoint`."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"HF_HOME": str(folder), "HF_ENDPOINT": endpoint, "HF_HUB_OFFLINE": str(int(offline))}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, timeout=300)


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def sentence(seed, fake=False):
    rng = random.Random(seed)
    words = [*rng.choices(FAKE_WORDS if fake else REAL_WORDS, k=rng.randint(5, 9)), f"{rng.getrandbits(48):x}"]
    return " ".join(words)


def noise(seed, words=12):
    """A text that is no copy of any other."""
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(words))


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_posts(folder, count=120, pictures=True):
    """One post in ten has no picture and one in ten no text; the rest share each picture in pairs."""
    posts = []
    for number in range(count):
        fake, name = number % 2 == 1, f"{number // 4}-{number % 2}.png"
        has_picture, has_text = pictures and number % 20 not in (0, 1), not pictures or number % 20 not in (6, 7)
        if has_picture:
            picture(number // 4 * 2 + fake, fake).save(folder / name)
        text, image = sentence(number, fake) if has_text else "", name if has_picture else ""
        posts.append({"id": f"p{number}", "text": text, "image": image, "label": "fake" if fake else "real"})
    return write_csv(folder / "posts.csv", posts), posts


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
