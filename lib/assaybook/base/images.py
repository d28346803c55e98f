"""The one image reader: a file as 8-bit pixels, upright, and on white where it is transparent."""

from collections.abc import Iterable, Iterator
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
    from PIL import Image, ImageOps

    with _opened(path) as image:
        if (deep := _deep_pixels(image, path)) is not None:
            return np.clip(deep * (256 / (white + 1) if white > 1 else 255 / white), 0, 255).astype(np.uint8)
        upright = ImageOps.exif_transpose(image)
        if upright.has_transparency_data:
            upright = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
        return np.asarray(upright.convert("RGB"))


def check_range(paths: Iterable[Path], white: float | None) -> None:
    """Refuse images of over 8 bits that pass `white` or, if that is not given, leave it in doubt.

    A 12-bit camera's files have 16 bits, and only their owner knows whether they are dark.
    """
    brightest: dict[Path, float] = {}
    for path in paths:
        with _opened(path) as image:
            if (deep := _deep_pixels(image, path)) is None:
                continue
            brightest[path] = top = float(deep.max())
            has_no_range = image.mode in ("F", "I") and image.format != "PPM"
        if not (deep.min() >= 0 and top <= (white or WHITE)) or (has_no_range and not white):
            raise InputError(
                f"{path} holds {deep.min():g} to {top:g}; set white to the pixel value that is white, with 0 as black"
            )
    if brightest and not white and (top := max(brightest.values())) <= WHITE // 2:
        raise InputError(
            f"the 16-bit images, such as {next(iter(brightest))}, hold only 0 to {top:g} of {WHITE}; set white to "
            f"the pixel value that is white, such as {2 ** int(top).bit_length() - 1} or {WHITE}"
        )


def has_more_frames(path: Path) -> bool:
    """Whether the file is an animation or a stack, of which `read_image` takes the first picture."""
    with _opened(path) as image:
        return bool(getattr(image, "is_animated", False))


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
