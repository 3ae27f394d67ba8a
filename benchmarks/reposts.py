"""What reposting does to a picture, and made-up pictures that share a template but are not reposts."""

import io
import random
import textwrap
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

Edit = Callable[[Image.Image, random.Random], Image.Image]
_WORDS = "breaking share before they delete this nobody wants you to see what happened today city people truth photo"


def words(rng: random.Random, count: int) -> str:
    return " ".join(rng.choices(_WORDS.split(), k=count))


def crop(image: Image.Image, rng: random.Random) -> Image.Image:
    left, top, right, bottom = (rng.uniform(0.02, 0.2) * side for side in image.size * 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


def border(image: Image.Image, rng: random.Random) -> Image.Image:
    sides = (int(rng.uniform(0, 0.3) * image.width), int(rng.uniform(0.05, 0.3) * image.height))
    return ImageOps.expand(image, sides, rng.choice(["black", "white", "navy", "red"]))


def resize(image: Image.Image, rng: random.Random) -> Image.Image:
    side = rng.choice([160, 200, 300, 900])
    return ImageOps.contain(image, (side, side))


def recompress(image: Image.Image, rng: random.Random, worst: int = 10, best: int = 40) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=rng.randint(worst, best))
    return Image.open(file).convert("RGB")


def recolour(image: Image.Image, rng: random.Random) -> Image.Image:
    image = ImageEnhance.Color(image).enhance(rng.choice([0, 0.5, 1.8]))
    image = ImageEnhance.Contrast(image).enhance(rng.uniform(0.6, 1.5))
    return ImageEnhance.Brightness(image).enhance(rng.uniform(0.6, 1.4))


def caption(image: Image.Image, rng: random.Random) -> Image.Image:
    image, size = image.copy(), max(8, int(min(image.size) * rng.uniform(0.07, 0.12)))
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    if rng.random() < 0.5:
        draw.rectangle((0, image.height - 2 * size, image.width, image.height), "darkred")
    for top in (size // 3, image.height - 1.6 * size):
        draw.text((size // 2, top), words(rng, 4).upper(), "white", font, stroke_width=size // 12, stroke_fill="black")
    return image


def screenshot(image: Image.Image | None, rng: random.Random, text: str | None = None) -> Image.Image:
    """A phone's view of a post, light or dark; without a picture, of a longer text."""
    paper, ink = rng.choice([("white", "black"), ("#15202b", "white")])
    page = Image.new("RGB", (720, rng.choice([900, 1280]) if image else 520), paper)
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(28)
    draw.rectangle((0, 0, 720, 70), "#1d9bf0")
    draw.text((20, 18), "9:41      Post", "white", font)
    draw.ellipse((20, 90, 100, 170), "orange")
    draw.text((120, 95), "Daily Example\n@dailyexample", ink, font)
    lines = textwrap.wrap(text, 46) if text else [words(rng, 7) for _ in range(2 if image else 5)]
    draw.text((20, 190), "\n".join(lines), ink, font)
    if image:
        photo = ImageOps.contain(image, (rng.choice([520, 680]), page.height - 400))
        page.paste(photo, ((720 - photo.width) // 2, 280))
    draw.text(
        (20, page.height - 100), "1,204 Reposts    311 Quotes    9,870 Likes\nReply    Share    Save", "grey", font
    )
    return page


def mirror(image: Image.Image, rng: random.Random) -> Image.Image:
    return ImageOps.mirror(image)


def rotate(image: Image.Image, rng: random.Random) -> Image.Image:
    return image.rotate(rng.choice([-1, 1]) * rng.uniform(3, 15), Image.Resampling.BICUBIC)


def stretch(image: Image.Image, rng: random.Random) -> Image.Image:
    return image.resize((int(image.width * rng.choice([0.7, 0.8, 1.25, 1.4])), image.height))


def blur_and_noise(image: Image.Image, rng: random.Random) -> Image.Image:
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(min(image.size) / 200)))
    noise = np.random.default_rng(rng.getrandbits(32)).normal(0, 12, pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


def sticker(image: Image.Image, rng: random.Random) -> Image.Image:
    image, radius = image.copy(), min(image.size) * 0.2
    centre = [rng.uniform(0.2, 0.8) * side for side in image.size]
    ImageDraw.Draw(image).circle(centre, radius, "gold", "black", 3)
    return image


def photographed_screen(image: Image.Image, rng: random.Random) -> Image.Image:
    corners = (
        np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * 1.1
        - 0.05
        + [[rng.uniform(-0.04, 0.04) for _ in "xy"] for _ in "abcd"]
    )
    quad = (corners * image.size).ravel().tolist()
    return image.transform(image.size, Image.Transform.QUAD, quad, Image.Resampling.BILINEAR, fillcolor="#222")


def several(image: Image.Image, rng: random.Random) -> Image.Image:
    for edit in (crop, recolour, caption, rng.choice([border, resize, screenshot])):
        image = edit(image, rng)
    return image


def headline_card(rng: random.Random) -> Image.Image:
    card = Image.new("RGB", (640, 400), "#10204a")
    draw = ImageDraw.Draw(card)
    draw.rectangle((0, 30, 640, 130), "red")
    draw.text((30, 45), "BREAKING NEWS", "white", ImageFont.load_default(64))
    draw.text((30, 170), "\n".join(words(rng, 5) for _ in range(3)), "white", ImageFont.load_default(34))
    draw.text((30, 350), "The Daily Example  |  news you can trust", "gold", ImageFont.load_default(24))
    return card


# Thresholds were set with the first kinds only.
TUNED_EDITS: list[Edit] = [crop, border, resize, recompress, recolour, caption, screenshot, mirror, several]
HELD_OUT_EDITS: list[Edit] = [rotate, stretch, blur_and_noise, sticker, photographed_screen]


def repost(image: Image.Image, edit: Edit, rng: random.Random) -> Image.Image:
    """The edit, and the recompression of an upload."""
    return recompress(edit(image, rng), rng, 50, 85)
