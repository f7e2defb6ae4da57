import os
import stat
from contextlib import contextmanager
from datetime import datetime

import pytest
from writing_samples import ALL_SUFFIXES, EDITOR_XMP, camera_exif, image_for, picture, scene

from tonewright import FileError, write
from tonewright.io.atomic import atomic_path
from tonewright.io.write import jpeg
from tonewright.io.write.icc import srgb_profile

resource = pytest.importorskip("resource")


@contextmanager
def room_for(length):
    """Writes past this length fail, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (length, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("suffix", "gain_map"), [*((suffix, None) for suffix in ALL_SUFFIXES), (".jpg", 2)]
)
@pytest.mark.parametrize("shape", [(4, 4), (129, 160)])
def test_a_full_disk_keeps_the_old_file(tmp_path, capfd, suffix, gain_map, shape):
    path = tmp_path / f"a{suffix}"
    options = {"source": scene(*shape), "gain_map": gain_map}
    write(path, image_for(suffix, *shape), **options)
    needed = path.stat().st_size
    path.write_bytes(b"old")
    for room in (0, needed // 2, needed - 1):
        with pytest.raises(FileError) as failure, room_for(room):
            write(path, image_for(suffix, *shape), **options)
        assert str(failure.value) == f"{path}: cannot write: File too large"
        assert list(tmp_path.iterdir()) == [path]
        assert path.read_bytes() == b"old"
    assert capfd.readouterr().err == ""


def test_an_interrupt_leaves_nothing(tmp_path, monkeypatch):
    def interrupted(pixels, quality, put):
        put(bytes(10_000_000))
        assert [each.stat().st_size > 0 for each in tmp_path.iterdir()] == [True]
        raise KeyboardInterrupt

    monkeypatch.setattr(jpeg, "compress", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "a.jpg", picture())
    assert not list(tmp_path.iterdir())


def test_a_failure_that_shows_only_on_sync_is_reported(tmp_path, monkeypatch):
    def over_quota(descriptor):
        raise OSError(122, "Disk quota exceeded")

    monkeypatch.setattr(os, "fsync", over_quota)
    with pytest.raises(FileError, match="quota"), atomic_path(tmp_path / "a") as partial:
        partial.write_text("new")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["missing/a.png", "folder.png", "file/a.png", "n" * 300 + ".png"])
def test_a_place_that_cannot_be_written_is_named(tmp_path, name):
    (tmp_path / "folder.png").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(FileError, match=f"{name}: cannot write"):
        write(tmp_path / name, picture())
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["file", "folder.png"]


def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "a.jpg").touch(0o600)
    write(path, picture())
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("suffix", ALL_SUFFIXES)
def test_bytes_hold_no_path_and_no_clock(tmp_path, suffix):
    source = scene(panorama=True, exif=camera_exif(), xmp=EDITOR_XMP)
    write(first := tmp_path / f"first{suffix}", image_for(suffix), source=source)
    write(second := tmp_path / f"second{suffix}", image_for(suffix), source=source)
    assert first.read_bytes() == second.read_bytes()
    write(first, image_for(suffix))
    for today in ("%Y:%m:%d", "%Y-%m-%d"):
        assert datetime.now().strftime(today).encode() not in first.read_bytes()


@pytest.mark.parametrize("grey", [False, True])
def test_the_profile_holds_no_clock(grey):
    assert int.from_bytes(srgb_profile(grey=grey)[24:26]) == 2000
