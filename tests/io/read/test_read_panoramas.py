import numpy as np
import pytest
from input_files import sphere

from tonewright.image.panorama import looks_like_panorama

SPHERE = sphere()


@pytest.mark.parametrize("diameter", [0.95, 1, 1.03])
@pytest.mark.parametrize("surround", [0, 0.01])
def test_two_fisheye_circles_are_no_panorama(diameter, surround):
    side = len(SPHERE)
    radius = np.hypot(*(np.indices((side, side)) + 0.5) / (side / 2) - 1)
    inside = np.tile(radius < diameter, 2)[..., None]
    assert not looks_like_panorama(np.where(inside, SPHERE, surround * np.median(SPHERE)))


def test_a_panorama_with_a_black_sky_and_floor_is_still_one():
    band, quarter = SPHERE.copy(), len(SPHERE) // 4
    band[:quarter] = band[-quarter:] = 0
    assert looks_like_panorama(band)
