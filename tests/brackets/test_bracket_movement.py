from functools import partial

import cv2
import numpy as np
import pytest
from bracket_camera import errors, frame, scene, shoot, turned
from PIL import Image

import tonewright
from tonewright.brackets.alignment import STILL, find_warps
from tonewright.brackets.stack import merge_frames
from tonewright.errors import InputError

TRUTH = scene()
EXPOSURES = [1 / 4, 1, 4]


def frames_of(moments, exposures=EXPOSURES, response="contrasty"):
    return [frame(shoot(m, e, response), e) for m, e in zip(moments, exposures, strict=True)]


def corner_miss(warp, truth, height, width):
    corners = np.float32([[[0, 0], [width, 0], [0, height], [width, height]]])
    found, wanted = (cv2.perspectiveTransform(corners, each) for each in (warp, truth))
    return np.linalg.norm(found - wanted, axis=2).max()


def with_patch(background, left, light, top=100):
    moment = background.copy()
    moment[top : top + 40, left : left + 24] = light
    return moment


@pytest.mark.parametrize("move", [(0, 0.5, 0), (0.5, 3, -2), (3, 14, -9), (10, 20, 15)])
def test_shift_and_rotation_are_found(move):
    (first, there), (last, back) = turned(TRUTH, *move), turned(TRUTH, *np.negative(move))
    warps = find_warps(frames_of([first, TRUTH, last]), 1, 1.0)
    assert corner_miss(warps[0], there, 240, 320) < 0.4
    assert corner_miss(warps[2], back, 240, 320) < 0.4


def test_perspective_is_found():
    tilt = np.array([[1, 0, 4], [0, 1, -3], [6e-5, -4e-5, 1]])
    tilted = cv2.warpPerspective(TRUTH, tilt, (320, 240), borderMode=cv2.BORDER_REFLECT)
    warps = find_warps(frames_of([tilted, TRUTH, TRUTH]), 1, 1.0)
    assert corner_miss(warps[0], tilt, 240, 320) < 0.4


def test_frames_larger_than_the_preview_are_aligned_at_full_size():
    truth = scene(height=260, width=1601)
    frames = frames_of([turned(truth, 0.6, 5, -3)[0], truth, turned(truth, -0.4, -7, 2)[0]])
    aligned, unaligned = (
        np.quantile(errors(merge_frames(frames, align=align, deghost=False)[0], truth), 0.9)
        for align in (True, False)
    )
    assert aligned < 0.05 < 0.2 < unaligned


def test_a_tripod_is_not_dragged_by_a_large_subject():
    subject = scene(5, stops=0)[:150, :130]
    moments = [TRUTH.copy() for _ in EXPOSURES]
    for index, moment in enumerate(moments):
        moment[50:200, 80 + 9 * index : 210 + 9 * index] = subject
    assert np.allclose(find_warps(frames_of(moments), 1, 1.0), STILL)


def test_a_featureless_scene_stays_put():
    ramp = np.tile(np.geomspace(0.003, 8, 256)[:, None], (64, 1, 3))
    assert np.allclose(find_warps(frames_of([ramp] * 3), 1, 1.0), STILL)


@pytest.mark.parametrize("light", [0.005, (0.2, 0.02, 0.02), 0.5])
def test_a_moving_subject_appears_once_as_in_the_middle_frame(light):
    moments = [with_patch(TRUTH, left, light) for left in (70, 100, 130)]
    frames = frames_of(moments)
    clean, haunted = (
        np.mean(errors(merge_frames(frames, deghost=on)[0], moments[1])[100:140, 70:154] > 0.25)
        for on in (True, False)
    )
    assert clean < 0.02
    assert haunted > 0.2


def crossing(background, light, lefts=(70, 110, 150)):
    backdrop = TRUTH.copy()
    backdrop[80:160, 40:200] = background
    return [with_patch(backdrop, left, light) for left in lefts]


def wrong_share(frames, moment, **options):
    return np.mean(errors(merge_frames(frames, **options)[0], moment)[80:160, 40:200] > 0.25)


def test_a_thing_that_the_middle_frame_burnt_out_comes_whole_from_a_shorter_one():
    moments = crossing(0.1, 2.5)
    assert wrong_share(frames_of(moments), moments[0]) < 0.01


def test_a_burnt_out_thing_whose_places_overlap_appears_once():
    moments = crossing(0.1, 2.5, lefts=(100, 110, 120))
    assert wrong_share(frames_of(moments), moments[1]) < 0.01


def test_a_thing_that_the_middle_frame_left_black_comes_whole_from_a_longer_one():
    moments = crossing(0.1, 0.001)
    radiance = merge_frames(frames_of(moments))[0][100:140, :, 1]
    dark = np.flatnonzero(radiance[:, 40:200].mean(axis=0) < 0.1 * radiance[0, 50]) + 40
    assert (dark.min(), dark.max(), len(dark)) == (150, 173, 24)


def test_a_clipped_background_that_the_shorter_frame_hides_is_filled_in():
    moments = crossing(2.0, 0.2)
    assert wrong_share(frames_of(moments), moments[1]) < 0.01


def test_a_reference_too_dark_to_show_the_background_gets_no_ghost_there():
    background = TRUTH.copy()
    background[90:150, 30:110] = 0.012
    moments = [background, with_patch(background, 50, (0.014, 0.003, 0.003)), background]
    frames = frames_of(moments)
    patch = merge_frames(frames, reference=frames[0]).radiance[105:135, 54:70].mean(axis=(0, 1))
    assert patch.max() / patch.min() < 1.2


@pytest.mark.parametrize("chosen", range(3))
def test_a_chosen_reference_gives_the_moment(chosen):
    moments = crossing(0.1, 0.02)
    frames = frames_of(moments)
    assert wrong_share(frames, moments[chosen], reference=frames[chosen]) < 0.01


@pytest.mark.parametrize(("change", "enough", "too_little"), [(1.18, 1, 0.25), (1.06, 3, 1)])
def test_strength_sets_how_faint_a_change_is_movement(change, enough, too_little):
    still, _, _ = crossing(0.1, 0.1)
    frames = frames_of([still, still, with_patch(still, 110, 0.1 * change)])

    def ghost(strength):
        radiance = merge_frames(frames, deghost=strength)[0]
        return radiance[105:135, 115:129].mean() / radiance[105:135, 60:90].mean() - 1

    assert abs(ghost(enough)) < 0.01 < ghost(too_little)


@pytest.mark.parametrize("fault", ["none", "fog", "flare"])
def test_deghosting_leaves_a_still_bracket_alone(fault):
    exposures = [1 / 64, 1 / 16, 1 / 4, 1, 4]
    glow = 0.02 * np.exp(-(((np.arange(320) - 100) / 60) ** 2))[:, None] * (fault == "flare")
    fog = np.array([13, 22, 19]) * (fault == "fog")
    shots = [shoot(TRUTH + glow * (e == 1), e, "contrasty") for e in exposures]
    frames = [frame((fog + codes * (1 - fog / 255)).round().astype(np.uint8)) for codes in shots]
    on, off = (merge_frames(frames, align=False, deghost=each)[0] for each in (True, False))
    assert np.mean(np.abs(on / off - 1) > 0.03) < 0.002
    if fault == "fog":
        assert np.median(errors(on, TRUTH)[:, :100]) < 0.05


def test_a_blurred_passer_by_in_a_large_frame_vanishes():
    wall, cover = scene(height=200, width=1500), np.zeros((200, 1500), np.float32)
    wall[:, 600:900], cover[40:160, 700:800] = 0.1, 0.6
    visited = wall * (1 - cv2.GaussianBlur(cover, (0, 0), 14)[..., None])
    frames = frames_of([wall, wall, visited], response="srgb")
    assert errors(merge_frames(frames, align=False)[0], wall)[60:140, 720:780].max() < 0.1


def under_drifting_cloud(seed):
    """Three moments of a dark sky, over still buildings with sharp edges."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(120, 440)), (0, 0), 22)
    cloud = 0.02 * np.exp(0.25 * noise[..., None] / noise.std() * (1.2, 1, 0.7))
    moments = [TRUTH.copy() for _ in EXPOSURES]
    for index, moment in enumerate(moments):
        moment[:120] = cloud[:, 60 * index : 60 * index + 320]
        moment[70:120, 40:70], moment[70:120, 200:210] = 0.15, 0.004
    return moments


def grain(radiance):
    logs = np.log(radiance[..., 1])
    return np.std(logs - cv2.GaussianBlur(logs, (0, 0), 2))


@pytest.mark.parametrize("seed", range(3))
def test_drifting_cloud_blends_and_gains_no_grain(seed):
    frames = frames_of(under_drifting_cloud(seed))
    on, off = (merge_frames(frames, align=False, deghost=each)[0] for each in (1, 0))
    assert grain(on[:60]) < 1.15 * grain(off[:60])


@pytest.mark.parametrize("seed", range(3))
def test_a_bird_before_drifting_cloud_leaves_no_ghost(seed):
    clear = under_drifting_cloud(seed)
    visited = [moment.copy() for moment in clear]
    for left in (20, 120, 270):
        visited[2][30:34, left : left + 6] = 0.002
    found, wanted = (merge_frames(frames_of(each), align=False)[0] for each in (visited, clear))
    assert cv2.blur(found / wanted, (3, 3))[:60].min() > 0.45


def test_ripples_that_the_reference_clipped_get_no_specks_from_a_nearly_black_frame():
    random = np.random.default_rng(0)
    exposures, moments = [1 / 512, 1 / 16, 1, 8, 16], []
    for exposure in exposures:
        moments.append(TRUTH.copy())
        glints = random.random((8, 16, 1)).repeat(5, axis=0).repeat(5, axis=1) > 0.7
        moments[-1][100:140, 100:180] = 1.2 if exposure >= 1 else np.where(glints, 4, 0.05)
    frames = frames_of(moments, exposures, "srgb")
    water = merge_frames(frames, align=False, reference=frames[2])[0][102:138, 102:178]
    assert water.min() > 0.8


@pytest.mark.parametrize("visited", [0, 2])
@pytest.mark.parametrize("light", [0.003, 3.0])
def test_a_passer_by_in_one_outer_frame_vanishes(visited, light):
    moments = [with_patch(TRUTH, 140, light) if i == visited else TRUTH for i in range(3)]
    radiance = merge_frames(frames_of(moments))[0]
    assert errors(radiance, TRUTH)[90:150, 130:174].max() < 0.15


def test_a_thing_just_under_a_longer_frames_white_leaves_no_mark_on_a_brighter_background():
    still, _, _ = crossing(0.8, 0.8)
    frames = frames_of([still, still, with_patch(still, 110, 0.2)], response="srgb")
    assert errors(merge_frames(frames)[0], still)[90:150, 100:144].max() < 0.05


@pytest.mark.parametrize("visited", [0, 2])
def test_a_large_thing_of_few_tones_does_not_bend_the_response(visited):
    moments = [TRUTH.copy() for _ in EXPOSURES]
    shading = np.linspace(0.8, 1.2, 200)[:, None, None]
    moments[visited][20:220, 40:200] = shading * (0.3, 0.2, 0.15) / EXPOSURES[visited]
    levels = np.linspace(0.1, 0.9, 9)
    found, wanted = (
        merge_frames(frames_of(each), align=False).calibration.light_at(levels)
        for each in (moments, [TRUTH] * 3)
    )
    np.testing.assert_allclose(found, wanted, rtol=0.03)


def before_a_sunlit_wall():
    """The scene with a wall that the middle frame clips, and a copy to put things in."""
    wall = TRUTH.copy()
    wall[80:200, 40:200] = 2.4, 2.0, 1.4
    return wall, wall.copy()


def test_a_sunlit_limb_before_a_clipped_wall_keeps_its_light():
    wall, moment = before_a_sunlit_wall()
    moment[100:130, 100:124], moment[130:170, 110:113] = 0.1, (1.2, 0.55, 0.45)
    frames = frames_of([wall, moment, wall], response="srgb")
    assert errors(merge_frames(frames)[0], moment)[135:168, 110:113, 1:].max() < 0.15


def test_a_pale_thing_before_a_clipped_wall_does_not_take_its_colour():
    wall, moment = before_a_sunlit_wall()
    moment[100:140, 100:124], moment[100:110, 108:116] = 0.1, (1.0, 0.79, 0.79)
    frames = frames_of([wall, moment, wall], response="srgb")
    assert errors(merge_frames(frames)[0], moment)[100:103, 109:115, 1].max() < 0.15


def test_a_thing_in_the_shortest_frame_does_not_cost_the_next_one_its_highlight():
    wall, passing = before_a_sunlit_wall()
    wall[110:130, 130:133] = 3.0, 1.5, 1.5
    passing[90:150, 120:170] = 0.1
    moment = with_patch(wall, 100, 0.1)
    frames = frames_of([passing, wall, moment, wall], [1 / 16, 1 / 4, 1, 4], "srgb")
    radiance = merge_frames(frames, reference=frames[2])[0]
    assert errors(radiance, moment)[112:128, 130:133].max() < 0.1


@pytest.mark.parametrize(("background", "light", "best"), [(0.6, 0.01, 1), (0.05, 1.0, 0)])
@pytest.mark.parametrize("gain", [0.25, 4])
def test_of_two_frames_the_one_that_exposes_a_moving_thing_gives_it(gain, background, light, best):
    """The `gain` decides which frame shows the rest of the scene better."""
    backdrop = TRUTH.clip(0.02, 0.5) * gain
    backdrop[80:160, 40:200] = background
    moments = [with_patch(backdrop, left, light) for left in (70, 130)]
    frames = frames_of(moments, [1 / 4, 2])
    assert merge_frames(frames, align=False).reference is frames[best]


def test_frames_of_different_views_are_refused():
    with pytest.raises(InputError, match="do not show the same view"):
        merge_frames(frames_of([TRUTH, TRUTH, scene(1)[:, ::-1]]))


def landscape(seed, texture):
    """A clear sky over textured ground."""
    view = np.linspace(0.9, 0.5, 240, dtype=np.float32)[:, None, None] * np.ones((320, 3))
    view[110:] = 0.05 * texture(seed)[110:] / texture(seed).mean()
    return view


def test_two_landscapes_with_one_horizon_are_refused():
    first, second = (landscape(seed, partial(scene, stops=0)) for seed in (1, 2))
    with pytest.raises(InputError, match="do not show the same view"):
        merge_frames(frames_of([first, first, second]))


def test_a_sea_whose_waves_all_changed_is_one_view():
    def waves(seed):
        noise = np.random.default_rng(seed).random((240, 320))
        return np.exp(4 * cv2.GaussianBlur(noise, (0, 0), 1.5))[..., None]

    moments = [landscape(seed, waves) for seed in range(3)]
    assert np.median(errors(merge_frames(frames_of(moments))[0], moments[1])) < 0.05


def test_a_highlight_past_the_shorter_frames_edge_is_not_streaked():
    truth = TRUTH.copy()
    truth[60:180, :60] = 2
    truth[60:180:8, 12:60] = 3.5
    shifted = turned(truth, 0, -12, 0)[0]
    strip = merge_frames(frames_of([shifted, truth, truth]))[0][80:160, 2:8, 1]
    assert np.abs(np.diff(strip, axis=0)).max() < 0.1 * strip.mean()


def ghost_share(picture, middle):
    """Of the middle frame's detailed windows, those that the picture does not resemble."""
    scale = 480 / max(middle.shape)
    greys = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).astype(float) for each in (middle, picture))
    one, other = (cv2.resize(each, None, None, scale, scale, cv2.INTER_AREA) for each in greys)
    mean = partial(cv2.blur, ksize=(15, 15))
    variances = [(mean(each * each) - mean(each) ** 2).clip(1e-9) for each in (one, other)]
    correlation = (mean(one * other) - mean(one) * mean(other)) / np.sqrt(np.prod(variances, 0))
    return np.mean(correlation[(mean(one) > 12) & (mean(one) < 225) & (variances[0] > 9)] < 0.6)


@pytest.mark.parametrize(("name", "middle"), [("waving", "01.jpg"), ("sculpture", "02.jpg")])
def test_real_people_are_as_in_the_middle_frame(data, name, middle):
    folder = data / "formats/brackets" / name
    picture = tonewright.tonemap(tonewright.merge(folder.iterdir()))
    assert ghost_share(picture, np.asarray(Image.open(folder / middle))) < 0.02


def test_a_real_night_sky_gains_no_grain_and_its_fountain_no_specks(data):
    frames = list((data / "formats/brackets/night_arch").iterdir())
    on, off = (tonewright.merge(frames, deghost=each).rgb for each in (True, False))
    for sky in (np.s_[150:215, 110:320], np.s_[240:370, 235:270], np.s_[220:360, 525:550]):
        assert grain(on[sky]) < 1.15 * grain(off[sky])
    glint = np.s_[540:547, 532:556, 1]
    assert on[glint].min() > 0.5 * off[glint].min()
