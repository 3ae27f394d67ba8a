"""From a picture as people have it to upright RGB pixels."""

import base64
import hashlib
import io
import math
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from .post_error import PostError
from .values import is_blank, is_inline, is_url

MAX_PIXELS = 80_000_000
# Larger pictures are decoded one at a time, and shrunk to a quarter of this.
LARGE_PIXELS = 16_000_000
MAX_FILE_BYTES = 64 * 2**20
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
DECODING_THREADS = min(8, CORES)
# Pillow knows many more, and hands some of them (EPS) to other programs.
FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"]

_decoding_a_large_one = threading.Lock()

try:  # A checkpoint scores without this library, HEIC files aside.
    from pillow_heif import register_heif_opener

    register_heif_opener()
    FORMATS.append("HEIF")
except ImportError:
    pass


@dataclass(frozen=True, slots=True)
class Picture:
    """A picture known by its content, not yet decoded."""

    digest: str
    source: Path | bytes | Image.Image = field(compare=False, repr=False)

    @classmethod
    def of(cls, value: object) -> "Picture | None":
        """Take a path, bytes, base64, a PIL image or a `datasets` image cell. An empty cell is no picture."""
        if isinstance(value, Mapping) and value.keys() & {"bytes", "path"}:
            value = value.get("bytes") or value.get("path")
        if is_blank(value):
            return None
        if isinstance(value, str) and is_inline(value):
            with _decoding("the image's base64"):
                value = base64.urlsafe_b64decode(value.rpartition(",")[2] + "==")
        if isinstance(value, bytes | bytearray):
            _check_size(len(value), "the image")
            return cls(hashlib.sha256(value).hexdigest(), bytes(value))
        if isinstance(value, str | os.PathLike):
            if is_url(value):
                raise PostError(f"image {value} is a URL, which is not fetched; pass a file or its bytes")
            return cls(hashlib.sha256(_read_file(Path(value))).hexdigest(), Path(value))
        if isinstance(value, Image.Image):
            return cls(_digest_pixels(value), value)
        if isinstance(value, Picture):
            return value
        if isinstance(value, PostError):  # A reader's stand-in for a picture that it could not get.
            raise value
        raise PostError(f"an image is one path, bytes or PIL image, not a {type(value).__name__}")

    def read(self) -> bytes:
        """The bytes of the picture's file."""
        if isinstance(self.source, Image.Image):
            raise TypeError("a PIL image has no file")
        return _read_file(self.source) if isinstance(self.source, Path) else self.source

    def decode(self, at_least: int | None = None) -> Image.Image:
        """The first frame, upright and RGB. With `at_least`, it may be shrunk towards that many pixels a side."""
        name = f"image {self.source}" if isinstance(self.source, Path) else "the image"
        with _decoding(name):
            if isinstance(self.source, Image.Image):
                return _to_rgb(ImageOps.exif_transpose(self.source))
            image: Image.Image = Image.open(io.BytesIO(self.read()), formats=FORMATS)
            _check_pixels(image, name)
            if at_least:
                image.draft("RGB", (at_least, at_least))
            if at_least and image.width * image.height > LARGE_PIXELS:
                with _decoding_a_large_one:
                    image = _shrunk(image)
            ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb(image)


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except PostError:
        raise
    except UnidentifiedImageError:
        raise PostError(f"{name} is not a picture in a known format ({', '.join(FORMATS)})") from None
    except Image.DecompressionBombError:
        raise PostError(f"{name} is over the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        raise PostError(f"{name} is damaged: {error}") from error


def _read_file(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise PostError(f"image {path} was not found")
        _check_size(path.stat().st_size, f"image {path}")
        return path.read_bytes()
    except OSError as error:
        raise PostError(f"image {path} cannot be read: {error.strerror}") from error


def _check_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        raise PostError(f"{name} is over the limit of {MAX_FILE_BYTES // 2**20} MB")


def _check_pixels(image: Image.Image, name: str) -> None:
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise PostError(f"{name} is {image.width}x{image.height}; the limit is 1 to {MAX_PIXELS:,} pixels")


def _digest_pixels(image: Image.Image) -> str:
    _check_pixels(image, "the image")
    with _decoding("the image"):
        digest = hashlib.sha256(image.tobytes())
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        looks = (image.mode, image.size, image.getpalette(None), image.info.get("transparency"), orientation)
    digest.update(repr(looks).encode())
    return digest.hexdigest()


def _shrunk(image: Image.Image) -> Image.Image:
    """A smaller RGB copy, made strip by strip, since converting the whole would take several times its memory."""
    image.load()
    factor = math.ceil(2 * math.sqrt(image.width * image.height / LARGE_PIXELS))
    small = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    strip_height = factor * math.ceil(small.height / 32)
    for top in range(0, image.height, strip_height):
        strip = image.crop((0, top, image.width, min(top + strip_height, image.height)))
        small.paste(_to_rgb(strip).reduce(factor), (0, top // factor))
    small.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
    image.close()
    return small


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey to white.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:  # What lies under a transparent pixel is invisible to a reader.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image.load()
    return image if image.mode == "RGB" else image.convert("RGB")
