"""The one image reader: a file as 8-bit pixels, upright, and on white where it is transparent."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.base.errors import InputError

IMAGES = frozenset(
    [
        *(".apng", ".avif", ".bmp", ".dib", ".gif", ".ico", ".j2k", ".jfif", ".jp2", ".jpe"),
        *(".jpeg", ".jpg", ".pbm", ".pcx", ".pgm", ".png", ".pnm", ".ppm", ".qoi", ".tga"),
        *(".tif", ".tiff", ".webp"),
    ]
)
WHITE = 2**16 - 1


def read_image(path: Path, white: float = WHITE) -> np.ndarray:
    """Grey (height, width) or RGB (height, width, 3) bytes. `white` is white in an image of over 8 bits."""
    with _opened(path) as image:
        return _as_bytes(image, _deep_pixels(image, path), white)


def read_images(paths: Sequence[Path], white: float | None) -> Iterator[tuple[np.ndarray, bool]]:
    """Each file as `read_image` gives it, and whether that is only the first picture of an animation or a stack.

    Images of over 8 bits are refused if they pass `white` or, where that is not given, leave it in doubt.
    """
    is_white_known = white is not None
    for path in paths:
        with _opened(path) as image:
            if (deep := _deep_pixels(image, path)) is not None:
                brightest = _brightest(image, deep, path, white)
                if not is_white_known and brightest <= WHITE // 2:
                    _require_a_bright_one(paths, path)
                is_white_known = True
            pixels = _as_bytes(image, deep, white or WHITE)
            has_more_frames = bool(getattr(image, "is_animated", False))
        yield pixels, has_more_frames


def _as_bytes(image: Any, deep: np.ndarray | None, white: float) -> np.ndarray:
    from PIL import Image, ImageOps

    if deep is not None:
        return np.clip(deep * (256 / (white + 1) if white > 1 else 255 / white), 0, 255).astype(np.uint8)
    upright = ImageOps.exif_transpose(image)
    if upright.has_transparency_data:
        upright = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
    return np.asarray(upright.convert("RGB"))


def _brightest(image: Any, deep: np.ndarray, path: Path, white: float | None) -> float:
    """The largest value of an image of over 8 bits, which must lie between black and a known white."""
    top = float(deep.max())
    has_no_range = image.mode in ("F", "I") and image.format != "PPM"
    if not (deep.min() >= 0 and top <= (white or WHITE)) or (has_no_range and not white):
        raise InputError(
            f"{path} holds {deep.min():g} to {top:g}; set white to the pixel value that is white, with 0 as black"
        )
    return top


def _require_a_bright_one(paths: Iterable[Path], dark: Path) -> None:
    """Look ahead for a 16-bit image that shows that `dark` is merely dark.

    A 12-bit camera's files have 16 bits, and only their owner knows whether they are dark.
    """
    top = 0.0
    for path in paths:
        with _opened(path) as image:
            if (deep := _deep_pixels(image, path)) is not None:
                top = max(top, _brightest(image, deep, path, None))
        if top > WHITE // 2:
            return
    raise InputError(
        f"the 16-bit images, such as {dark}, hold only 0 to {top:g} of {WHITE}; set white to "
        f"the pixel value that is white, such as {2 ** int(top).bit_length() - 1} or {WHITE}"
    )


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from PIL import Image

    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from None


def _deep_pixels(image: Any, path: Path) -> np.ndarray | None:
    """The values of an image with over 8 bits a channel, and None for any other."""
    from PIL import ImageOps

    if image.mode[0] in "FI":
        return np.asarray(ImageOps.exif_transpose(image))
    if image.format not in ("PNG", "TIFF") or ";16" not in str(image.tile[0].args):
        return None
    import av  # Pillow would keep only the upper 8 bits of each colour

    with av.open(str(path.absolute()), options={"pattern_type": "none"}) as container:
        return next(container.decode(video=0)).to_ndarray(format="rgb48le")
