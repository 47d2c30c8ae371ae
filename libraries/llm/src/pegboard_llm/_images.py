"""Shrinking an image to what a server takes. Imported only when there is one."""

import base64
import io
from contextlib import suppress

import PIL.Image
import PIL.ImageFile
import PIL.ImageOps

from pegboard import Image

# The tightest limits among vendors: Anthropic's side in a request with many images, and Groq's
# size. Models scale an image down to about this anyway.
MAX_SIDE = 2000
MAX_BASE64 = 4_000_000
MAX_PIXELS = 80_000_000
KEPT_FORMATS = ("PNG", "JPEG")
FORMATS = (*KEPT_FORMATS, "GIF", "WEBP")


def fitted(image: Image) -> Image | None:
    """A PNG or JPEG within the limits, or None if it cannot be read."""
    try:
        picture, is_intact = _opened(base64.b64decode(image.base64))
        with picture:
            if picture.width * picture.height > MAX_PIXELS:
                return None
            picture.load()
            fits = max(picture.size) <= MAX_SIDE and len(image.base64) <= MAX_BASE64
            if is_intact and fits and picture.format in KEPT_FORMATS:
                return Image(f"image/{picture.format.lower()}", image.base64)
            return _shrunk(picture)
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        return None


def _opened(data: bytes) -> tuple[PIL.Image.Image, bool]:
    """Also says whether its metadata is intact. Viewers show a PNG whose metadata is not."""
    with suppress(PIL.UnidentifiedImageError):
        return PIL.Image.open(io.BytesIO(data), formats=FORMATS), True
    # Pillow's only switch for that. It is off again before any pixel is read.
    before, PIL.ImageFile.LOAD_TRUNCATED_IMAGES = PIL.ImageFile.LOAD_TRUNCATED_IMAGES, True
    try:
        return PIL.Image.open(io.BytesIO(data), formats=FORMATS), False
    finally:
        PIL.ImageFile.LOAD_TRUNCATED_IMAGES = before


def _shrunk(original: PIL.Image.Image) -> Image:
    upright = PIL.ImageOps.exif_transpose(original).convert("RGBA")
    upright.thumbnail((MAX_SIDE, MAX_SIDE))
    picture = PIL.Image.new("RGB", upright.size, "white")
    picture.paste(upright, mask=upright)
    # PNG keeps the text of a screenshot sharp, if it fits.
    image = _saved(picture, "jpeg" if original.format == "JPEG" else "png")
    while len(image.base64) > MAX_BASE64:
        image = _saved(picture, "jpeg")
        picture = picture.reduce(2)
    return image


def _saved(picture: PIL.Image.Image, format: str) -> Image:
    picture.save(file := io.BytesIO(), format, quality=85)
    return Image(f"image/{format}", base64.b64encode(file.getvalue()).decode())
