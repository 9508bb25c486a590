import os
import struct

import numpy as np
import pytest
from PIL import Image, ImageDraw, features

from fewfit.common.messages import Notice
from fewfit.embedding import ImageFolder, inside, list_folder, open_image


def test_images_are_found_in_any_case_and_depth_but_not_when_hidden(tmp_path):
    for name in ["b.PNG", "a/z.jpeg", "a/._z.jpeg", ".git/c.png", "notes.txt", "d.png/e.webp"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_folder(tmp_path) == (["a/z.jpeg", "b.PNG", "d.png/e.webp"], ["notes.txt"], {})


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


def test_no_file_is_left_out_in_silence(tmp_path):
    readable = ["a.jfif", "b.JPE", "c.jp2", "d.pgm", "e.tga"]
    for name in readable:
        Image.new("L", (8, 8)).save(tmp_path / name)
    for name in "f.heif", "g.svg", "IMG_0001":
        (tmp_path / name).write_text(name)
    with pytest.warns(Notice, match="Left out 2 files.*'IMG_0001', 'g.svg'"):
        images = ImageFolder(tmp_path)
    with pytest.warns(UserWarning, match="Skipped f.heif: .*save it as JPEG"):
        images.check()
    assert list(images.keys) == readable


def test_a_linked_folder_is_read_once_or_named(tmp_path):
    folder = tmp_path / "photos"
    for name in "photos/.raw", "photos/z/dogs", "elsewhere":
        (tmp_path / name).mkdir(parents=True)
        Image.new("L", (4, 4)).save(tmp_path / name / "1.png")
    links = {"cats": ".raw", "latest": "z/dogs", "z/up": "..", "owls": "../elsewhere"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    images = ImageFolder(folder)
    with pytest.warns(UserWarning, match="Skipped owls/: it links to a place outside"):
        images.check()
    assert list(images.keys) == ["cats/1.png", "z/dogs/1.png"]


def test_a_folder_of_nothing_but_links_to_others_says_why_it_is_empty(tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/all").symlink_to(tmp_path)
    with pytest.warns(UserWarning, match="Skipped all/"), pytest.raises(ValueError, match="no im"):
        ImageFolder(tmp_path / "photos")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["avif", "jpeg", "png", "tiff", "gif", "webp"])
def test_damage_is_never_another_error_than_an_os_error(tmp_path, kind):
    if kind == "avif" and "avif" not in features.get_supported():
        pytest.skip("this Pillow reads no AVIF")
    random, path, refused = np.random.default_rng(0), tmp_path / "image", 0
    Image.fromarray(random.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(path, kind)
    whole = np.fromfile(path, np.uint8)
    for start in range(0, len(whole), len(whole) // 20):
        damaged = whole.copy()
        damaged[start : start + 30] = 0
        damaged.tofile(path)
        try:
            assert open_image(path, 64).mode == "RGB"
        except OSError:
            refused += 1
    assert refused


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp"])
@pytest.mark.parametrize(
    "entry",
    [
        (0x011A, 2, 3, b"72"),
        (0x0131, 11, 1, b"1234"),
        (0x8769, 2, 3, b"no"),
        (0x0128, 7, 9, b"\xff"),
    ],
    ids=["text for a ratio", "number for a text", "text for a pointer", "pointer to nowhere"],
)
def test_a_wrongly_typed_tag_costs_neither_the_photo_nor_its_turn(tmp_path, entry, kind):
    entries = [struct.pack("<HHI4s", *each) for each in [(0x0112, 3, 1, b"\6"), entry]]
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + b"".join(entries) + bytes(4)
    Image.new("RGB", (40, 20)).save(tmp_path / f"photo.{kind}", exif=exif)
    images = ImageFolder(tmp_path)
    assert images.decode(*images.keys.values()).size == (20, 40)


@pytest.mark.parametrize(("mode", "kind"), [("RGBA", "png"), ("LA", "png"), ("RGBA", "gif")])
@pytest.mark.parametrize(
    ("fill", "outline", "background"),
    [("white", None, 0), ("#eee", None, 0), ("black", None, 255), ("white", "black", 255)],
)
def test_a_drawing_stands_out_from_its_background(tmp_path, mode, kind, fill, outline, background):
    image = Image.new(mode, (40, 40))
    ImageDraw.Draw(image).ellipse((5, 5, 35, 35), fill, outline, 2)
    image.save(path := tmp_path / f"icon.{kind}")
    assert open_image(path, 64).getpixel((0, 0)) == (background,) * 3
