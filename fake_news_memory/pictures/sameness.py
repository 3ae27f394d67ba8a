"""Whether two pictures differ by nothing but resizing and recompression."""

import cv2
import numpy as np
from PIL import Image

MAX_STRETCH = 0.02
# A copy that is much smaller than the original could hide a changed word.
MIN_SCALE = 0.5
BLUR = 1.2
PATCH = 5
MAX_DIFFERENCE = 24  # Of 255, in any patch and colour.


def is_same_picture(new: Image.Image, known: Image.Image) -> bool:
    stretch = (new.width / new.height) / (known.width / known.height)
    if abs(stretch - 1) > MAX_STRETCH or new.width < MIN_SCALE * known.width:
        return False
    return largest_difference(new, known) <= MAX_DIFFERENCE


def largest_difference(new: Image.Image, known: Image.Image) -> float:
    """In any small patch, once both have one size and have lost the noise of compression."""
    size = min(new.size, known.size)
    resized = (np.asarray(image.resize(size, Image.Resampling.LANCZOS), np.float32) for image in (new, known))
    first, second = (cv2.GaussianBlur(pixels, (0, 0), BLUR) for pixels in resized)
    return float(cv2.blur(np.abs(first - second), (PATCH, PATCH)).max())
