import numpy as np
from PIL import Image

COPYRIGHT, GPS = 0x8298, 0x8825


def test_fuse_writes_a_copyright_and_leaves_out_the_position(cli, tmp_path):
    tags = Image.Exif()
    tags[GPS] = {1: "S", 2: (33, 30, 0)}
    grain = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(grain).save(tmp_path / "rgb.jpg", exif=tags)
    Image.fromarray(grain[..., 0]).save(tmp_path / "nir.png")

    def tags_after(*options):
        command = ["fuse", "rgb.jpg", "nir.png", "--steps=1", "-o", "a.jpg", "--overwrite"]
        assert cli(*command, *options, cwd=tmp_path).returncode == 0
        with Image.open(tmp_path / "a.jpg") as image:
            return image.getexif().get(COPYRIGHT), GPS in image.getexif()

    assert tags_after() == (None, True)
    assert tags_after("--copyright=Ann", "--strip-location") == ("Ann", False)
