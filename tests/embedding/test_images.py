import os

import numpy as np
import pytest
from PIL import Image

from fewfit.embedding import ImageFolder
from fewfit.embedding.images import inside, list_images, open_image


def test_images_are_found_in_any_case_and_depth_but_not_when_hidden(tmp_path):
    for name in ["b.PNG", "a/z.jpeg", "a/._z.jpeg", ".git/c.png", "notes.txt", "d.png/e.webp"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_images(tmp_path) == ["a/z.jpeg", "b.PNG", "d.png/e.webp"]


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no images"):
        ImageFolder(tmp_path)


def test_a_link_may_not_leave_the_folder(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    (folder / "out.png").symlink_to(tmp_path / "private.png")
    (folder / "in.png").symlink_to(folder / "real.png")
    assert inside(folder, "in.png") == folder / "real.png"
    with pytest.raises(OSError, match="outside the folder"):
        inside(folder, "out.png")


def test_odd_entries_cost_only_themselves(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "good.png")
    (tmp_path / "loop.png").symlink_to(tmp_path / "loop.png")
    (tmp_path / "gone.png").symlink_to(tmp_path / "nothing")
    (tmp_path / os.fsdecode(b"caf\xe9.png")).write_bytes((tmp_path / "good.png").read_bytes())
    os.mkfifo(tmp_path / "pipe.png")
    images = ImageFolder(tmp_path)
    with pytest.warns(UserWarning, match="Skipped") as skips:
        images.check()
    assert (list(images.keys), len(skips)) == (["good.png"], 3)


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "photo.jpg", exif=exif)
    assert open_image(tmp_path / "photo.jpg", 64).size == (20, 40)


def test_transparency_is_white(tmp_path):
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    assert open_image(tmp_path / "clear.png", 64).getpixel((0, 0)) == (255, 255, 255)


def test_sixteen_bit_greys_keep_their_contrast(tmp_path):
    Image.fromarray(np.array([[1000, 2000, 3000]], np.uint16)).save(tmp_path / "scan.png")
    assert np.asarray(open_image(tmp_path / "scan.png", 64))[0, :, 0].tolist() == [0, 127, 255]


@pytest.mark.parametrize("kept", [0, 10, 200])
def test_a_file_cut_short_is_an_os_error(tmp_path, kept):
    path = tmp_path / "cut.png"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)).save(
        path
    )
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(OSError, match=r"known format|runcated"):
        open_image(path, 64)
