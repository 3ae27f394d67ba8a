"""Make forgeries, plain copies and collages of real photos."""

import random
import textwrap
from collections.abc import Callable, Sequence

from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from ..reposts import recompress

PATCH_SHARE = 0.04
Pair = tuple[Image.Image, Image.Image]  # The original, and its forgery.
Forge = Callable[[Image.Image, Image.Image, str, random.Random], Pair]  # From a photo, another photo and a sentence.


def plain_copy(image: Image.Image, rng: random.Random) -> Image.Image:
    scale = rng.uniform(0.5, 1.2)
    method = rng.choice([Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR])
    return recompress(image.resize((round(image.width * scale), round(image.height * scale)), method), rng, 50, 90)


def toned_copy(image: Image.Image, rng: random.Random) -> Image.Image:
    for enhancer in (ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness):
        image = enhancer(image).enhance(rng.uniform(0.8, 1.2))
    return plain_copy(image, rng)


def pasted_patch(photo: Image.Image, other: Image.Image, sentence: str, rng: random.Random) -> Pair:
    return photo, _with_patch(photo, other.resize(photo.size), rng, is_blended=False)


def blended_patch(photo: Image.Image, other: Image.Image, sentence: str, rng: random.Random) -> Pair:
    return photo, _with_patch(photo, other.resize(photo.size), rng, is_blended=True)


def cloned_patch(photo: Image.Image, other: Image.Image, sentence: str, rng: random.Random) -> Pair:
    """From elsewhere in the same photo. A piece of sky on the sky may change nothing that can be seen."""
    return photo, _with_patch(photo, photo, rng, is_blended=False)


def word_in_a_banner(photo: Image.Image, other: Image.Image, sentence: str, rng: random.Random) -> Pair:
    return with_banner(photo, sentence), with_banner(photo, _reworded(sentence, rng))


def word_in_a_screenshot(photo: Image.Image, other: Image.Image, sentence: str, rng: random.Random) -> Pair:
    return _screenshot(photo, sentence), _screenshot(photo, _reworded(sentence, rng))


def digit_in_a_screenshot(photo: Image.Image, other: Image.Image, sentence: str, rng: random.Random) -> Pair:
    before, after = rng.sample("35689", 2)
    return _screenshot(photo, f"At 1{before}:00, {sentence}"), _screenshot(photo, f"At 1{after}:00, {sentence}")


FORGERIES: list[Forge] = [
    pasted_patch,
    blended_patch,
    cloned_patch,
    word_in_a_banner,
    word_in_a_screenshot,
    digit_in_a_screenshot,
]


def with_banner(photo: Image.Image, sentence: str) -> Image.Image:
    image = ImageOps.contain(photo, (720, 720))
    size = image.width // 28
    text = textwrap.fill(sentence, 48)
    top = image.height - size * (1.3 * len(text.splitlines()) + 1)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, top, image.width, image.height), "white")
    draw.text((size, top + size / 2), text, "navy", ImageFont.load_default(size))
    return image


def with_caption(photo: Image.Image, sentence: str) -> Image.Image:
    """Outlined letters straight on the photo, as in a meme."""
    image = ImageOps.contain(photo, (720, 720))
    size = image.width // 22
    style = {"font": ImageFont.load_default(size), "stroke_width": 2, "stroke_fill": "black"}
    ImageDraw.Draw(image).text((size, size), textwrap.fill(sentence, 38), "white", **style)  # type: ignore[arg-type]
    return image


def collage(photo: Image.Image, others: Sequence[Image.Image], rng: random.Random) -> Image.Image:
    """Two to six panels of one size, with or without gutters."""
    columns, rows = rng.choice([(2, 1), (1, 2), (2, 2), (3, 1), (3, 2)])
    width, height = ImageOps.contain(photo, (480, 480)).size
    gutter = rng.choice([0, 0, 4, 12])
    panels = [photo, *rng.sample(others, columns * rows - 1)]
    rng.shuffle(panels)
    page = Image.new("RGB", (columns * (width + gutter) - gutter, rows * (height + gutter) - gutter), "white")
    for place, panel in enumerate(panels):
        row, column = divmod(place, columns)
        page.paste(ImageOps.fit(panel, (width, height)), (column * (width + gutter), row * (height + gutter)))
    return recompress(page, rng, 60, 90)


def _with_patch(photo: Image.Image, source: Image.Image, rng: random.Random, is_blended: bool) -> Image.Image:
    width, height = (round(side * PATCH_SHARE**0.5) for side in photo.size)
    (left, top), place = ((rng.randrange(photo.width - width), rng.randrange(photo.height - height)) for _ in range(2))
    mask = Image.new("L", (width, height), 255)
    if is_blended:
        margin = min(width, height) // 10
        mask = ImageOps.expand(ImageOps.crop(mask, margin), margin).filter(ImageFilter.GaussianBlur(margin / 2))
    forged = photo.copy()
    forged.paste(source.crop((left, top, left + width, top + height)), place, mask)
    return forged


def _screenshot(photo: Image.Image, sentence: str) -> Image.Image:
    """A phone's whole screen, in whose thumbnail a letter is a few pixels."""
    page = Image.new("RGB", (1080, 2200), "white")
    ImageDraw.Draw(page).text((50, 260), textwrap.fill(sentence, 50), "black", ImageFont.load_default(40))
    page.paste(ImageOps.fit(photo, (980, 900)), (50, 640))
    return page


def _reworded(sentence: str, rng: random.Random) -> str:
    words = sentence.split()
    place = rng.randrange(len(words))
    words[place] = rng.choice([word for word in ("not", "all", "killed", "never", "ten") if word != words[place]])
    return " ".join(words)
