import struct
import zlib

import numpy as np
import pytest
from helpers import encoded, picture
from PIL import ExifTags, Image

from modeling_shared.posts import pictures
from modeling_shared.posts.pictures import Picture
from modeling_shared.posts.post_error import PostError

ORIGINAL = picture(1)
GREY = ORIGINAL.convert("L")


def rotated_by_exif():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return encoded(ORIGINAL.rotate(90, expand=True), "JPEG", exif=exif, quality=95)


SAVED = {
    "jpeg": (lambda: encoded(ORIGINAL, "JPEG", quality=95), ORIGINAL),
    "webp": (lambda: encoded(ORIGINAL, "WEBP", lossless=True), ORIGINAL),
    "heic": (lambda: encoded(ORIGINAL, "HEIF", quality=95), ORIGINAL),
    "animated gif": (lambda: encoded(ORIGINAL, "GIF", save_all=True, append_images=[picture(2, True)]), ORIGINAL),
    "palette": (lambda: encoded(ORIGINAL.quantize()), ORIGINAL),
    "rgba": (lambda: encoded(ORIGINAL.convert("RGBA")), ORIGINAL),
    "transparent": (lambda: encoded(Image.new("RGBA", (4, 4))), Image.new("RGB", (4, 4), "white")),
    "cmyk": (lambda: encoded(ORIGINAL.convert("CMYK"), "JPEG", quality=95), ORIGINAL),
    "grey": (lambda: encoded(GREY), GREY),
    "16-bit": (lambda: encoded(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257)), GREY),
    "exif": (rotated_by_exif, ORIGINAL),
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_picture_decodes_to_what_a_reader_sees_whatever_its_extension(kind, tmp_path):
    save, expected = SAVED[kind]
    (tmp_path / "a.jpg").write_bytes(save())
    with Image.open(tmp_path / "a.jpg") as opened:
        for source in (tmp_path / "a.jpg", opened):
            decoded = Picture.of(source).decode()
            assert (decoded.mode, decoded.size) == ("RGB", expected.size)
            assert np.abs(np.asarray(decoded, int) - np.asarray(expected.convert("RGB"), int)).mean() < 7


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (3, 1), (300, 3)])
def test_a_tiny_or_thin_picture_keeps_its_colour(detect, size):
    thin, square = (detect({"image": Image.new("RGB", s, (200, 30, 90))})["fake_probability"] for s in (size, (40, 40)))
    assert thin == pytest.approx(square, abs=1e-5)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9000, 10_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    png = bytearray(encoded(ORIGINAL))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(PostError, match="80,000,000 pixels"):
        Picture.of(png).decode()


def test_a_large_file_a_folder_and_a_video_are_refused(tmp_path, monkeypatch):
    with pytest.raises(PostError, match="not a picture in a known format"):
        Picture.of(b"\0\0\0\x18ftypmp42" + bytes(64)).decode()
    with pytest.raises(PostError, match="was not found"):
        Picture.of(tmp_path)
    monkeypatch.setattr(pictures, "MAX_FILE_BYTES", 10)
    with pytest.raises(PostError, match="over the limit"):
        Picture.of(bytes(11))


def test_pictures_that_differ_only_in_palette_are_different_pictures():
    red, blue = (Image.new("P", (2, 2)) for _ in range(2))
    red.putpalette([255, 0, 0])
    blue.putpalette([0, 0, 255])
    assert Picture.of(red) != Picture.of(blue)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_a_very_large_picture_is_shrunk_as_it_is_decoded_and_looks_the_same(monkeypatch, mode):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    large = Picture.of(encoded(picture(1, size=(400, 300)).convert(mode), exif=exif))
    expected = large.decode().reduce(4)
    monkeypatch.setattr(pictures, "LARGE_PIXELS", 30_000)
    assert np.array_equal(large.decode(at_least=50), expected) and expected.size == (75, 100)
