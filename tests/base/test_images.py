import av
import numpy as np
import pytest
from PIL import Image

from assaybook.base.errors import InputError
from assaybook.base.files import files_in, left_out
from assaybook.base.images import IMAGES, read_image, read_images

GREY = np.arange(256, dtype=np.uint8).reshape(16, 16)


def test_every_common_format_is_read_and_the_rest_named(tmp_path):
    for suffix in ("png", "JPEG", "ppm", "pgm", "jfif", "avif"):
        for number in range(2):
            Image.fromarray(GREY).save(tmp_path / f"{number}.{suffix}")
    (tmp_path / "phone.heic").touch()
    files = files_in(tmp_path, IMAGES)
    assert len(files) == 12
    assert all(np.abs(read_image(file)[..., 0] - GREY.astype(int)).mean() < 3 for file in files)
    assert left_out(tmp_path, files) == [f"Left out of {tmp_path.name}: phone.heic."]


def save_deep(path, values):
    if path.stem == "grey":
        Image.fromarray(values).save(path)
        return
    codec = av.CodecContext.create("png", "w")
    codec.width, codec.height, codec.pix_fmt = 16, 16, "rgb48be"
    frame = av.VideoFrame.from_ndarray(np.dstack([values] * 3), "rgb48le").reformat(format="rgb48be")
    path.write_bytes(b"".join(map(bytes, [*codec.encode(frame), *codec.encode()])))


@pytest.mark.parametrize("name", ["grey.png", "grey.tif", "grey.pgm", "colour.png"])
def test_twelve_bits_in_sixteen_need_their_white(tmp_path, name):
    save_deep(path := tmp_path / name, GREY.astype(np.uint16) * 16 + 15)
    with pytest.raises(InputError, match="only 0 to 4095 of 65535; set white"):
        next(read_images([path], None))
    with pytest.raises(InputError, match="holds 15 to 4095; set white"):
        next(read_images([path], 1023))
    np.testing.assert_array_equal(np.atleast_3d(read_image(path, 4095))[..., 0], GREY)
    save_deep(full := tmp_path / "grey.tiff", GREY.astype(np.uint16) * 257)
    (dark, _), (bright, _) = read_images([path, full], None)  # beside a bright one, it is only dark
    np.testing.assert_array_equal(np.atleast_3d(dark)[..., 0], GREY // 16)
    np.testing.assert_array_equal(bright, GREY)
