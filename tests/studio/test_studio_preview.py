from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import OpenImageIO as oiio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from studio_client import BLACK_AND_WHITE, CURVE, eventually, request, view_of

from tonewright import read, tonemap, write
from tonewright.image.development import Geometry
from tonewright.image.lens import RawShot
from tonewright.image.reframe import placement
from tonewright.image.scene import Scene
from tonewright.studio import draft, stages
from tonewright.studio.stages import Cache, shrink
from tonewright.tone.denoise import noise_of

CONTROLS = {
    "exposure": 0.4,
    "contrast": 1.2,
    "detail": 1.6,
    "saturation": 0.8,
    "highlights": -0.5,
    "shadows": 0.3,
    "warmth": 0.2,
}
PREPARED = {"crop": "0.1,0.1,0.9,1", "straighten": 4, "perspective": 0.3, "metering": "scene"}
PREPARED |= {"white_balance": "4500", "tint": 0.2, "denoise": 1}
SLOW = {"operator": "unet"}


def difference(pixels, picture):
    """From the picture shrunk to the same size."""
    shrunk = cv2.resize(picture, pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
    return np.abs(pixels[..., : picture.shape[2]].astype(int) - shrunk)


def test_the_preview_and_its_crops_are_the_librarys_own_pixels(start, folder):
    (folder / "mono").write_bytes(BLACK_AND_WHITE)
    studio = start(folder)
    key, scene = studio.listed()["room.exr"], read(folder / "room.exr")
    for look, view in ((None, None), ("mono", None), (None, "aces")):
        edit = {**CONTROLS, "model": studio.listed("models").get(look), "view": view}
        picture = tonemap(scene, model=look and folder / look, view=view, **CONTROLS)
        assert np.array_equal(studio.frame(key, edit)[0][..., :3], picture)
        crop, facts = studio.frame(key, edit, corner=(301, 17), width=100, height=50)
        assert facts["box"] == [301, 17, 59, 50]
        assert np.array_equal(crop[..., :3], picture[17:67, 301:])


@pytest.mark.parametrize("border", [0, 90])
def test_a_fitted_view_is_exact_and_its_draft_is_close(start, tmp_path, room, border):
    write(tmp_path / "scene.exr", np.pad(room, [(border, 0), (2 * border, 0), (0, 0)]))
    studio = start(tmp_path / "scene.exr")
    edit = CONTROLS
    key, scene = studio.listed()["scene.exr"], read(tmp_path / "scene.exr")
    picture = tonemap(scene, size=180, **CONTROLS)
    assert np.array_equal(studio.frame(key, edit, width=180)[0][..., :3], picture)
    quick, facts = studio.frame(key, edit, width=180, draft=True)
    assert facts["draft"]
    assert difference(quick, picture).mean() < 1.5


def test_drafts_are_smaller_and_show_the_same(start, folder, monkeypatch):
    for module in (draft, stages):
        monkeypatch.setattr(module, "DRAFT_PIXELS", 10_000)
    studio = start(folder)
    key = studio.listed()["room.exr"]
    for view in ({}, {"corner": (40, 20), "width": 240, "height": 200}):
        sharp, finished = studio.frame(key, **view)
        quick, facts = studio.frame(key, draft=True, **view)
        assert (facts["draft"], finished["draft"], facts["box"]) == (True, False, finished["box"])
        assert quick.size <= sharp.size / 4
        assert np.median(difference(quick, sharp)) <= 1


@pytest.mark.parametrize("edit", [{}, {"view": "aces"}, {"operator": "unet", "full_size": True}])
def test_the_draft_of_a_part_keeps_the_whole_pictures_regions_and_bars(start, tmp_path, room, edit):
    write(tmp_path / "bars.exr", np.pad(room, [(40, 40), (0, 0), (0, 0)], constant_values=1e-5))
    studio = start(tmp_path / "bars.exr")
    key, view = studio.listed()["bars.exr"], {"corner": (200, 10), "width": 120, "height": 140}
    edit = edit | {"shadows": 1, "highlights": -1}
    sharp, _ = studio.frame(key, edit, **view)
    # So slight a tint shows nothing, but makes the next frame a draft.
    quick, facts = studio.frame(key, edit | {"tint": 0.001}, draft=True, **view)
    assert facts["borrowed"]
    assert difference(quick, sharp)[..., :3].mean() < 1
    assert difference(quick, sharp)[:30].max() <= 1


def test_a_slow_view_gets_a_smaller_draft(start, folder, monkeypatch):
    monkeypatch.setattr(draft, "DRAFT_PIXELS", 30_000)
    studio = start(folder)
    key = studio.listed()["room.exr"]
    fast, slow = (
        studio.frame(key, {"view": each}, draft=True)[0] for each in ("pbr-neutral", "aces")
    )
    assert slow.size < fast.size / 4


def test_a_developed_and_reframed_preview_is_the_librarys_own_picture(start, folder):
    studio = start(folder)
    pixels, _ = studio.frame(studio.listed()["room.exr"], PREPARED | CONTROLS)
    assert np.array_equal(
        pixels[..., :3], tonemap(read(folder / "room.exr"), **PREPARED, **CONTROLS)
    )


@pytest.mark.parametrize("view", [{"width": 150}, {"corner": (40, 20), "width": 150, "height": 90}])
@pytest.mark.parametrize(
    "change", [{"straighten": 1}, {"perspective": -0.2}, {"crop": None}, {"white_balance": "7000"}]
)
def test_a_new_frame_or_balance_is_drafted_without_the_operator(start, folder, held, view, change):
    held.released.set()
    studio = start(folder)
    key, before = studio.listed()["room.exr"], SLOW | PREPARED
    earlier, _ = studio.frame(key, before, **view)
    runs = held.finished
    quick, facts = studio.frame(key, before | change, draft=True, **view)
    assert (facts["borrowed"], held.finished) == (True, runs)
    sharp, finished = studio.frame(key, before | change, **view)
    assert (facts["size"], facts["box"]) == (finished["size"], finished["box"])
    assert difference(quick, sharp).mean() < 0.6 * difference(earlier, sharp).mean()


def test_dragging_the_denoise_slider_measures_the_noise_once(start, folder, monkeypatch):
    measured = []
    monkeypatch.setattr(draft, "noise_of", lambda levels: measured.append(1) or noise_of(levels))
    studio = start(folder)
    key, view = studio.listed()["room.exr"], {"corner": [20, 20], "width": 120, "height": 90}
    studio.frame(key, **view)
    measured.clear()
    for amount in (0.5, 1, 1.5):
        assert studio.frame(key, CURVE | {"denoise": amount}, draft=True, **view)[1]["borrowed"]
    assert len(measured) == 1


def test_a_draft_that_leaves_a_tight_crop_does_not_guess_from_it(start, folder):
    studio = start(folder)
    key = studio.listed()["room.exr"]
    studio.frame(key, {"crop": "0.4,0.2,0.6,0.4"})
    quick, facts = studio.frame(key, {}, draft=True)
    assert facts["borrowed"]
    assert difference(quick, studio.frame(key, {})[0]).mean() < 1.5


def test_alpha_is_shown_as_the_format_will_hold_it(start, tmp_path, room):
    alpha = np.broadcast_to(np.linspace(-0.5, 1.5, 360, dtype="f").clip(0, 1), (240, 360))
    write(tmp_path / "cut.exr", np.dstack([room * alpha[..., None], alpha]))
    studio = start(tmp_path / "cut.exr")
    key, picture = studio.listed()["cut.exr"], tonemap(read(tmp_path / "cut.exr"), "curve")
    assert np.array_equal(studio.frame(key, output={"format": "png"})[0], picture)
    small, _ = studio.frame(key, output={"format": "png"}, width=120, draft=True)
    assert difference(small, picture)[:, 32:].mean() < 1.5
    over_black, _ = studio.frame(key, output={"format": "jpg"})
    assert (over_black[:, :80] == (0, 0, 0, 255)).all()


def test_the_gamut_and_the_background_are_shown_as_exported(start, tmp_path, room):
    alpha = np.broadcast_to(np.linspace(0, 1, 360, dtype="f"), (240, 360))
    write(tmp_path / "cut.exr", np.dstack([room * alpha[..., None], alpha]))
    studio = start(tmp_path / "cut.exr")
    key, output = studio.listed()["cut.exr"], {"format": "png", "gamut": "p3", "background": "teal"}
    studio.export(request([key], output=output))
    export = cv2.imread(str(tmp_path / "cut_toned.png"), cv2.IMREAD_COLOR_RGB)
    crop, _ = studio.frame(key, output=output, corner=(33, 17))
    assert np.array_equal(crop[..., :3], export[17:, 33:])
    assert (
        difference(studio.frame(key, output=output, width=120, draft=True)[0], export).mean() < 1.5
    )


def test_a_gain_map_photographs_draft_shows_its_ordinary_picture(start, tmp_path, room):
    write(
        tmp_path / "phone.jpg", tonemap(room, "curve", exposure=-1), source=Scene(room), gain_map=2
    )
    studio = start(tmp_path / "phone.jpg")
    key, edit = studio.listed()["phone.jpg"], {"operator": "natural"}
    ordinary = cv2.imread(str(tmp_path / "phone.jpg"), cv2.IMREAD_COLOR_RGB)
    assert difference(studio.frame(key, edit)[0], ordinary).mean() < 1
    assert difference(studio.frame(key, edit, width=180, draft=True)[0], ordinary).mean() < 1.5


def test_the_plain_exposure_puts_the_median_at_mid_grey_and_clips(start, tmp_path):
    light = np.repeat(np.float32([500, 1000, 1000, 1000, 90000]), 20)
    write(tmp_path / "steps.exr", np.tile(light, (64, 1)))
    studio = start(tmp_path / "steps.exr")
    pixels, _ = studio.frame(studio.listed()["steps.exr"], CONTROLS, plain=True)
    assert pixels[32, [10, 50, 90], 1].tolist() == [85, 118, 255]


def test_a_slider_neither_reads_nor_runs_the_operator_again(start, folder, held, monkeypatch, room):
    reads = []
    monkeypatch.setattr(stages, "read", lambda *a, **k: reads.append(a) or read(*a, **k))
    held.released.set()
    studio = start(folder)
    key = studio.listed()["room.exr"]
    for name, value in CONTROLS.items():
        first, _ = studio.frame(key, SLOW | {name: value})
    assert (len(reads), held.finished) == (1, 1)
    write(folder / "room.exr", room[:100])
    assert (len(first), len(studio.frame(key, SLOW)[0])) == (240, 100)


def test_a_sharpened_crop_is_the_librarys_own_pixels(start, folder):
    studio, edit = start(folder), CURVE | {"sharpen": 2}
    key, picture = studio.listed()["room.exr"], tonemap(read(folder / "room.exr"), **edit)
    assert not np.array_equal(studio.frame(key)[0][..., :3], picture)
    for left, top in ((0, 0), (51, 33), (203, 117)):
        crop, _ = studio.frame(key, edit, corner=(left, top), width=200, height=150)
        assert np.array_equal(crop[..., :3], picture[top : top + 150, left : left + 200])


@pytest.mark.parametrize("view", [{"width": 150}, {"corner": (0, 0), "width": 150, "height": 90}])
def test_a_raw_file_is_shown_and_drafted_through_its_lens(start, folder, room, monkeypatch, view):
    shot = RawShot("Canon", "Canon EOS 30D", "EF-S18-55mm f/3.5-5.6 IS", 18, 0, 4)
    scene = Scene(room, metadata={"raw": shot})
    monkeypatch.setattr(stages, "read", lambda *_, **__: scene)
    studio, edit = start(folder), CURVE | {"denoise": 1}
    key = studio.listed()["room.exr"]
    assert np.array_equal(studio.frame(key, edit)[0][..., :3], tonemap(scene, **edit))
    edit |= {"straighten": 0.1, "sharpen": 0}
    quick, facts = studio.frame(key, edit, draft=True, **view)
    sharp, uncorrected = (studio.frame(key, edit | {"lens": on}, **view)[0] for on in (True, False))
    assert facts["draft"]
    assert difference(quick, sharp).mean() < 0.5 * difference(uncorrected, sharp).mean()


def test_set_upright_gives_the_numbers_of_perspective_auto(start, tmp_path):
    stripes = np.tile(np.repeat(np.float32([1, 4] * 10), 30), (400, 1))
    turn = cv2.getRotationMatrix2D((300, 200), 4, 1.2)
    write(tmp_path / "wall.exr", cv2.warpAffine(cv2.blur(stripes, (3, 3)), turn, (600, 400)))
    studio = start(tmp_path / "wall.exr")
    key, automatic = studio.listed()["wall.exr"], CURVE | {"perspective": "auto"}
    found = studio.call("POST", "upright", {"picture": key, "settings": {"straighten": -9}})
    assert found["straighten"] == pytest.approx(4, abs=0.3)
    for edit in (CURVE | found, automatic):
        pixels, _ = studio.frame(key, edit)
        assert np.array_equal(pixels[..., :3], tonemap(read(tmp_path / "wall.exr"), **automatic))


def test_a_preset_is_not_shown_from_the_cache_of_another(start, folder):
    studio = start(folder)
    key, scene = studio.listed()["room.exr"], read(folder / "room.exr")
    for preset in (None, "night", "interior"):
        pixels, _ = studio.frame(key, {"preset": preset, "metering": "file"}, draft=True)
        assert np.array_equal(pixels[..., :3], tonemap(scene, preset=preset, metering="file"))


@pytest.mark.parametrize("line", [[(0.1, 0.5), (0.9, 0.6)], [(0.3, 0.9), (0.25, 0.1)]])
@pytest.mark.parametrize("frame", [{}, {"straighten": 3, "perspective": 0.4, "crop": "0,0,0.7,1"}])
def test_a_drawn_line_comes_out_level_or_upright(start, folder, line, frame):
    studio = start(folder)
    edit = {"picture": studio.listed()["room.exr"], "settings": frame}
    turned = frame | studio.call("POST", "level", {"edit": edit, "line": line})
    before, after = (placement((240, 360), Geometry(**each)) for each in (frame, turned))
    moved = np.linalg.inv(after.to_source) @ before.to_source
    ends = cv2.perspectiveTransform(np.multiply([line], before.shape[::-1]), moved)[0]
    assert np.ptp(ends, axis=0).min() < 0.1


def test_layers_are_listed_and_chosen(start, tmp_path, room):
    image = oiio.ImageBuf(np.dstack([room, room[::-1]]))
    names = [f"{layer}.{channel}" for layer in ("Combined", "Gloss") for channel in "RGB"]
    image.specmod().channelnames, image.specmod().alpha_channel = names, -1
    image.write(str(tmp_path / "passes.exr"))
    studio = start(tmp_path / "passes.exr")
    key = studio.listed()["passes.exr"]
    assert studio.call("GET", f"pictures/{key}/layers") == [["Combined"] * 2, ["Gloss"] * 2]
    pixels, _ = studio.frame(key, CURVE | {"layer": "Gloss"})
    assert np.array_equal(pixels[..., :3], tonemap(room[::-1], "curve"))


def test_a_newer_request_drops_the_one_before_and_an_older_one_is_not_run(start, folder, held):
    studio = start(folder)
    key = studio.listed()["room.exr"]

    def ask(number, edit):
        return studio.send(
            "POST", f"/api/frame?channel=a&number={number}", view_of(key, edit)
        ).status

    with ThreadPoolExecutor() as pool:
        slow = pool.submit(ask, 5, SLOW)
        eventually(lambda: (studio.call("GET", "channels/a") or {}).get("stage") == "Painting")
        assert ask(4, CURVE) == 204
        studio.frame(key)
        assert held.running, "another channel must not disturb it"
        assert (ask(6, CURVE), slow.result(), held.finished) == (200, 204, 0)


def test_work_stops_when_the_page_goes_away(start, folder, held):
    studio = start(folder)
    connection = studio.connect()
    body = str(view_of(studio.listed()["room.exr"], SLOW)).replace("'", '"')
    connection.request(
        "POST", f"/api/frame?token={studio.token}", body, {"Content-Type": "application/json"}
    )
    eventually(lambda: held.running)
    connection.close()
    eventually(lambda: not held.running)
    assert held.finished == 0


@pytest.mark.parametrize(
    ("edit", "view", "message"),
    [
        ({"exposure": 9}, {}, "exposure must be from -5 to 5, not 9"),
        ({"operator": "magic"}, {}, "unknown operator 'magic'; choose from natural"),
        ({"layer": "sky"}, {}, "room.exr: there is no layer 'sky'"),
        ({"model": "/etc/hostname"}, {}, "that file is no longer open"),
        ({"sparkle": 1}, {}, "unknown setting 'sparkle'"),
        ({}, {"output": {"exposure": 1}}, "unknown output option 'exposure'"),
        ({}, {"width": 16000, "height": 16000}, "the view is too large"),
        ({}, {"width": 0}, "width: "),
    ],
)
def test_a_bad_request_gets_one_plain_line(start, folder, edit, view, message):
    studio = start(folder)
    asked = view_of(studio.listed()["room.exr"], CURVE | edit, **view)
    assert studio.refusal("POST", "frame", asked).startswith(message)


def test_the_cache_keeps_to_its_budget_and_drops_what_was_used_longest_ago():
    cache, made = Cache(2_500_000), []

    def use(key, size=1_000_000, **options):
        cache.get(key, lambda: made.append(key) or np.zeros(size, np.uint8), **options)

    for key in "abacab":
        use(key)
    assert made == list("abcb")
    use("thumbnail", keep=False)
    use("a")
    for _ in range(2):
        use("huge", 9_000_000)
    use("a")
    assert made[4:] == ["thumbnail", "huge", "a"]


@given(
    arrays("f", (9, 14, 3), elements=st.floats(width=32, allow_nan=False, allow_infinity=False)),
    st.integers(1, 14),
    st.integers(1, 9),
)
def test_a_proxy_stays_finite_and_within_the_scenes_range(rgb, width, height):
    small = shrink(Scene(rgb), width, height).rgb
    assert small.shape == (height, width, 3)
    slack = 0.01 * float(np.abs(rgb).max()) + 1e-30
    assert float(rgb.min()) - slack <= float(small.min())
    assert float(small.max()) <= float(rgb.max()) + slack
