import os
import threading

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from studio_client import BLACK_AND_WHITE, eventually, run_in_shell, save_bracket

from tonewright import TonewrightError, read, tonemap, write
from tonewright.errors import FileError
from tonewright.jobs import sidecar_folder
from tonewright.jobs.edits import SavedEdits
from tonewright.jobs.settings import Settings
from tonewright.studio import stages

expect.set_options(timeout=60_000)
MARKUP = "<img src=x onerror=alert(1)> & 'é\".exr"


def settle(tab):
    tab.locator("#after:not(.waiting)[aria-busy=false]").wait_for()
    tab.locator("#before[aria-busy=false]").wait_for(state="attached")


def on_screen(tab, selector="#after .whole"):
    """What the viewer sees of an element once all is rendered, as RGB."""
    settle(tab)
    screen = cv2.imdecode(np.frombuffer(tab.screenshot(), np.uint8), cv2.IMREAD_COLOR_RGB)
    box, density = tab.locator(selector).bounding_box(), tab.evaluate("devicePixelRatio")
    x, y, width, height = (round(box[name] * density) for name in ("x", "y", "width", "height"))
    return screen[y : y + height, x : x + width]


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def names(tab):
    return tab.locator("#filmstrip p")


def drop(tab, *paths):
    """As from a file manager."""
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    browser = tab.context.new_cdp_session(tab)
    for stage in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": stage, "x": 300, "y": 300, "data": data})


def type_in(tab, title, text):
    tab.get_by_label(f"{title} value").fill(text)
    tab.keyboard.press("Enter")


def saved(picture):
    return SavedEdits().settings_for([picture], Settings()).changed()


def wait_for_edit(picture, edit):
    eventually(lambda: saved(picture) == edit, lambda: saved(picture))


@pytest.fixture
def readable(monkeypatch):
    """While it is cleared, the studio's reading of a picture waits."""
    gate = threading.Event()
    gate.set()
    monkeypatch.setattr(stages, "read", lambda *a, **k: gate.wait(60) and read(*a, **k))
    yield gate
    gate.set()


def copied_command(tab):
    tab.keyboard.press("t")
    expect(tab.locator("#messages")).to_contain_text("Command copied")
    return tab.evaluate("navigator.clipboard.readText()")


def test_adjust_export_and_copy_the_command(visit, folder):
    (folder / "mono").write_bytes(BLACK_AND_WHITE)
    tab, scene = visit(folder), read(folder / "room.exr")
    tab.get_by_role("option", name="room.exr").click()
    assert np.array_equal(on_screen(tab), tonemap(scene))
    neutral = on_screen(tab, "#histogram")

    controls = {"exposure": -0.6, "contrast": 1.2, "highlights": -0.5, "shadows": 0.3}
    controls |= {"detail": 1.5, "saturation": 0.7, "warmth": 0.4}
    for name, value in controls.items():
        tab.get_by_role("slider", name=name).fill(str(value))
    assert np.array_equal(on_screen(tab), tonemap(scene, **controls))
    assert not np.array_equal(on_screen(tab, "#histogram"), neutral)
    tab.get_by_label("Operator").select_option(label="Curve")
    tab.get_by_label("Look", exact=True).select_option(label="mono")
    shown = on_screen(tab)
    assert np.array_equal(shown, tonemap(scene, "curve", model=folder / "mono", **controls))

    button(tab, "Export…").click()
    tab.get_by_label("Format").select_option(label="PNG")
    expect(tab.locator("#command")).to_contain_text("--format png")
    button(tab, "Export").click()
    expect(tab.locator("#messages")).to_contain_text("Saved room_toned.png")
    export = (folder / "room_toned.png").rename(folder.parent / "export.png")
    assert np.array_equal(cv2.imread(str(export), cv2.IMREAD_COLOR_RGB), shown)
    run_in_shell(copied_command(tab), folder.parent)
    assert (folder / "room_toned.png").read_bytes() == export.read_bytes()

    tab.reload()
    assert np.array_equal(on_screen(tab), shown)


def test_the_keyboard_alone_browses_adjusts_and_exports_all(visit, folder):
    tab = visit(folder)
    press, exposure = tab.keyboard.press, tab.get_by_role("slider", name="Exposure")
    settle(tab)
    press("ArrowRight")
    expect(tab.locator("#name")).to_have_text("room.exr")
    for _ in range(20):
        if tab.evaluate("document.activeElement.id") != "exposure":
            press("Tab")
    for key, value in (("ArrowRight", "0.05"), ("ArrowRight", "0.1"), ("Control+z", "0.05")):
        press(key)
        expect(exposure).to_have_value(value)
    for key, value in (("p", "0"), ("n", "0.05"), ("a", "0.05"), ("p", "0.05")):
        press(key)
        expect(exposure).to_have_value(value)

    def export_all():
        press("e")
        tab.get_by_label("Pictures", exact=True).last.press("End")
        button(tab, "Export").press("Enter")

    export_all()
    expect(tab.locator("#messages")).to_contain_text("Saved 2 pictures")
    first = (folder / "mirror_toned.jpg").read_bytes()
    press("r")
    export_all()
    expect(tab.locator("#messages")).to_contain_text("Already up to date: room_toned.jpg")
    assert (folder / "mirror_toned.jpg").read_bytes() == first
    button(tab, "Replace").press("Enter")
    expect(tab.locator("#messages")).to_contain_text("Saved mirror_toned.jpg")
    assert (folder / "mirror_toned.jpg").read_bytes() != first


def test_the_wipe_and_the_clipping_marks(visit, folder):
    tab, scene = visit(folder / "room.exr"), read(folder / "room.exr")
    ours = on_screen(tab)
    button(tab, "Compare").click()
    # These rows miss the labels and the handle.
    rows = slice(160, None)
    plain = on_screen(tab)
    assert np.array_equal(plain[rows, 185:], ours[rows, 185:])
    assert not np.array_equal(plain[rows, :175], ours[rows, :175])

    tab.get_by_label("Compare with").select_option(label="Curve")
    tab.get_by_role("slider", name="Wipe").drag_to(
        tab.locator("#after .whole"), target_position={"x": 300, "y": 100}, force=True
    )
    wiped = on_screen(tab)
    assert np.array_equal(wiped[rows, :295], tonemap(scene, "curve")[rows, :295])
    assert np.array_equal(wiped[rows, 305:], ours[rows, 305:])

    tab.get_by_label("Compare with").select_option(label="ACES")
    assert np.array_equal(on_screen(tab)[rows, :295], tonemap(scene, view="aces")[rows, :295])
    expect(tab.locator("#before-label")).to_have_text("ACES")

    tab.keyboard.press("c")
    tab.get_by_role("slider", name="Contrast").fill("3")
    tab.keyboard.press("j")
    picture, marked = tonemap(scene, contrast=3), on_screen(tab)
    for end, clipped, mark in (
        ("white", picture.max(axis=2) == 255, (255, 60, 50)),
        ("black", picture.max(axis=2) == 0, (60, 120, 255)),
    ):
        assert clipped.any()
        assert np.array_equal((marked == mark).all(axis=2), clipped)
        expect(tab.locator(f"#clipped-{end}")).to_have_text(f"{100 * clipped.mean():.1f}% {end}")


@pytest.mark.parametrize("density", [1, 2])
def test_at_100_percent_each_screen_pixel_is_one_of_the_export(visit, tmp_path, room, density):
    grain = np.random.default_rng(0).uniform(0.9, 1.1, (960, 1440, 1)).astype("f")
    write(tmp_path / "large.exr", cv2.resize(room, (1440, 960)) * grain)
    picture = tonemap(read(tmp_path / "large.exr"))
    tab = visit(tmp_path / "large.exr", 800, 500, density)
    settle(tab)
    stage = tab.locator("#stage")
    fitted = tab.locator("#after .whole")
    assert fitted.bounding_box()["width"] < stage.bounding_box()["width"]
    size = int(fitted.get_attribute("width"))
    assert size == fitted.bounding_box()["width"] * density
    # An emulated dense screen, unlike a real one, moves boxes to whole CSS pixels.
    if density == 1:
        assert np.array_equal(on_screen(tab), tonemap(read(tmp_path / "large.exr"), size=size))
    button(tab, "100%").click()
    for far, corner in ((9000, 0), (-9000, -1)):
        stage.hover()
        tab.mouse.down()
        tab.mouse.move(far, far)
        tab.mouse.up()
        seen = on_screen(tab, "#stage")
        height, width = seen.shape[:2]
        assert np.array_equal(
            seen, picture[-height:, -width:] if corner else picture[:height, :width]
        )


def test_a_fast_drag_skips_to_its_last_value(visit, folder):
    tab, asked = visit(folder / "room.exr"), []
    settle(tab)
    tab.on("request", lambda request: "api/frame" in request.url and asked.append(request))
    tab.get_by_role("slider", name="Exposure").evaluate(
        """(slider) => {
            for (let step = 1; step <= 50; step++) {
                slider.value = step / 50;
                slider.dispatchEvent(new Event("input"));
            }
        }"""
    )
    assert np.array_equal(on_screen(tab), tonemap(read(folder / "room.exr"), exposure=1))
    assert len(asked) == 2


def test_a_slow_operator_shows_progress_and_can_be_cancelled(visit, folder, held):
    tab = visit(folder / "room.exr")
    before = on_screen(tab)
    tab.get_by_label("Operator").select_option(label="U-Net")
    expect(tab.locator("#messages")).to_contain_text("Painting")
    expect(tab.get_by_role("progressbar")).to_have_js_property("value", 0.25)
    button(tab, "Cancel").click()
    expect(tab.get_by_role("alert")).to_have_text("Cancelled.")
    eventually(lambda: not held.running)
    assert held.finished == 0
    button(tab, "Undo").click()
    assert np.array_equal(on_screen(tab), before)

    button(tab, "Redo").click()
    expect(tab.locator("#messages")).to_contain_text("Painting")
    tab.get_by_role("slider", name="Shadows").fill("0.5")
    held.released.set()
    assert np.array_equal(on_screen(tab), tonemap(read(folder / "room.exr"), "curve", shadows=0.5))
    expect(tab.get_by_role("progressbar")).to_have_count(0)


def test_an_operator_that_fails_says_why_and_undo_goes_back(visit, folder, monkeypatch):
    tab = visit(folder / "room.exr")
    settle(tab)

    def missing(*args, **options):
        raise TonewrightError("this needs torch")

    monkeypatch.setattr(stages, "load_operator", missing)
    tab.get_by_label("Operator").select_option(label="Diffusion")
    expect(tab.get_by_role("alert")).to_contain_text("this needs torch")
    button(tab, "Undo").click()
    expect(tab.get_by_role("alert")).to_have_count(0)


def test_a_dropped_bracket_is_merged_and_downloaded(visit, tmp_path, room):
    tab, frames = visit(), save_bracket(tmp_path / "card", room)
    expect(tab.get_by_text("Drop HDR images or a bracket here")).to_be_visible()
    drop(tab, *reversed(frames))
    expect(tab.locator("#facts")).to_contain_text("merged from 3 frames")
    (tmp_path / "card" / "mono").write_bytes(BLACK_AND_WHITE)
    drop(tab, tmp_path / "card" / "mono")
    expect(tab.locator("#model :checked")).to_have_text("mono")
    assert np.ptp(on_screen(tab), axis=2).max() <= 1
    tab.keyboard.press("e")
    with tab.expect_download() as started:
        button(tab, "Export").click()
    run_in_shell(copied_command(tab), tmp_path / "card")
    by_command = tmp_path / "card" / started.value.suggested_filename
    assert started.value.path().read_bytes() == by_command.read_bytes()


def test_a_dropped_folder_opens_its_images(visit, folder):
    (folder / "room.xmp").write_text("a sidecar")
    tab = visit()
    expect(button(tab, "Try the sample")).to_be_visible()
    drop(tab, folder)
    expect(names(tab)).to_have_text(["mirror.hdr", "room.exr"])
    expect(tab.get_by_role("alert")).to_have_count(0)
    button(tab, "Close picture").click()
    expect(tab.locator("#name")).to_have_text("room.exr")
    assert (folder / "mirror.hdr").exists()


def test_frames_without_exif_are_merged_when_asked(visit, tmp_path, room):
    tab, frames = visit(), save_bracket(tmp_path / "card", room, exif=False)
    with tab.expect_file_chooser() as choosing:
        button(tab, "Open files…").click()
    choosing.value.set_files(frames)
    button(tab, "Merge as one bracket").click()
    expect(names(tab)).to_have_text(["shot0_merged"])
    button(tab, "Split bracket").click()
    tab.get_by_role("option", name="shot2.jpg").click(modifiers=["Control"])
    button(tab, "Merge 2 frames").click()
    expect(names(tab)).to_have_text(["shot0_merged", "shot1.jpg"])
    expect(tab.locator("#facts")).to_have_text("360 \u00d7 240 · merged from 2 frames")


def test_every_declared_setting_has_a_control(visit, folder):
    (folder / "show.ocio").write_text(
        "ocio_profile_version: 2\nroles: {default: linear, scene_linear: linear}\n"
        "colorspaces:\n  - !<ColorSpace> {name: linear}\n"
    )
    tab = visit(folder / "room.exr", models=[folder / "show.ocio"])
    settle(tab)
    for name in Settings().flat():
        assert tab.locator(f"#{name}, [name={name}]").count(), name
    tab.locator("summary").click()
    tab.get_by_label("OCIO config").select_option(label="show.ocio")
    tab.get_by_label("Metering").select_option(label="File")
    assert np.array_equal(on_screen(tab), tonemap(read(folder / "room.exr"), metering="file"))
    assert f"--colorspace scene_linear --ocio {folder}/show.ocio" in copied_command(tab)


def test_names_stay_text_and_errors_are_plain(visit, folder, tmp_path):
    (folder / MARKUP).write_bytes(b"")
    tab = visit(folder, upload_limit=1_000_000)
    expect(names(tab)).to_have_text([MARKUP, "mirror.hdr", "room.exr"])
    expect(tab.get_by_role("alert")).to_have_text(f"{MARKUP}: the file is empty")
    expect(tab.locator("#filmstrip canvas").last).to_have_attribute("width", "204")
    tab.keyboard.press("n")
    settle(tab)
    expect(tab.get_by_role("alert")).to_have_count(0)

    (tmp_path / "<b>large.exr").write_bytes(bytes(1_000_001))
    tab.locator("#files").set_input_files(tmp_path / "<b>large.exr")
    expect(tab.get_by_role("alert")).to_contain_text(
        "<b>large.exr: a dropped file is limited to 1 MB"
    )
    assert tab.locator("b, img[onerror]").count() == 0


def test_the_sample_opens_and_the_picture_comes_first_in_any_window(visit):
    tab = visit()
    button(tab, "Try the sample").click()
    for width, height in ((1440, 900), (800, 500), (400, 800)):
        tab.set_viewport_size({"width": width, "height": height})
        settle(tab)
        stage, panel = (tab.locator(part).bounding_box() for part in ("#stage", "aside"))
        assert stage["width"] * stage["height"] > panel["width"] * panel["height"]
        expect(button(tab, "Export…")).to_be_in_viewport(ratio=1)
        expect(tab.locator("#after .whole")).to_be_in_viewport(ratio=1)
        assert tab.evaluate("document.documentElement.scrollWidth") == width
    surround = on_screen(tab, "#stage")[5, 5]
    assert surround.min() == surround.max() < 40


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_a_view_that_does_not_come_leaves_the_edit_alone(visit, folder, readable, ending):
    tab, room = visit(folder), folder / "room.exr"
    for key in "np":
        settle(tab)
        tab.keyboard.press(key)
    tab.get_by_label("White balance").select_option(label="Automatic")
    settle(tab)
    button(tab, "Apply to all").click()
    wait_for_edit(room, {"white_balance": "auto"})
    readable.clear()
    room.write_bytes(room.read_bytes()[:-999])
    tab.keyboard.press("n")
    if ending == "cancelled":
        expect(button(tab, "Cancel")).to_be_visible()
        tab.keyboard.press("Escape")
    else:
        readable.set()
    expect(button(tab, "Try again")).to_be_visible()
    type_in(tab, "Exposure", "1")
    wait_for_edit(room, {"white_balance": "auto", "exposure": 1})


def test_a_temperature_is_read_as_typed_and_gets_its_own_pictures_tint(visit, folder, readable):
    write(folder / "mirror.hdr", read(folder / "mirror.hdr").rgb * np.float32([1, 1.4, 1]))
    for name in ("mirror.hdr", "room.exr"):
        SavedEdits().save([folder / name], {"white_balance": "auto"})
    tab = visit(folder)
    settle(tab)
    readable.clear()
    tab.keyboard.press("n")
    type_in(tab, "Temperature", "5,500")
    wait_for_edit(folder / "room.exr", {"white_balance": "5500"})
    readable.set()
    while_loading = eventually(lambda: saved(folder / "room.exr").get("tint"))
    tab.keyboard.press("Control+z")
    wait_for_edit(folder / "room.exr", {"white_balance": "auto"})
    for text, kelvin in (("5600K", "5600"), ("5.700 k", "5700"), ("58", "5700"), ("5,9", "5700")):
        settle(tab)
        type_in(tab, "Temperature", text)
        wait_for_edit(folder / "room.exr", {"white_balance": kelvin, "tint": while_loading})
    expect(tab.locator("#messages")).to_contain_text("Temperature must be from 1800 to 25000")


def test_an_edit_that_is_not_saved_is_marked_until_it_is(visit, folder, monkeypatch):
    def full_disk(path, *_):
        raise FileError(path, "cannot write: No space left on device")

    tab = visit(folder / "room.exr")
    settle(tab)
    with monkeypatch.context() as patch:
        patch.setattr(sidecar_folder, "write_sidecar", full_disk)
        type_in(tab, "Exposure", "1")
        expect(tab.locator("#unsaved")).to_be_visible()
    expect(tab.locator("#unsaved")).to_be_hidden()
    assert saved(folder / "room.exr") == {"exposure": 1}

    tab.evaluate("() => { window.works = fetch; fetch = () => Promise.reject(); }")
    type_in(tab, "Exposure", "2")
    expect(tab.locator("#filmstrip .unsaved")).to_be_visible()
    tab.evaluate("() => { fetch = works; }")
    expect(tab.locator("#unsaved")).to_be_hidden()
    assert saved(folder / "room.exr") == {"exposure": 2}


def test_an_edit_in_doubt_is_asked_about(visit, folder):
    SavedEdits().save([folder / "room.exr"], {"exposure": 1})
    os.utime((folder / "mirror.hdr").replace(folder / "room.exr"), (0, 0))
    button(visit(folder), "Use that edit").click()
    wait_for_edit(folder / "room.exr", {"exposure": 1})


def test_seven_waiting_exports_leave_the_page_working(visit, folder, held):
    SavedEdits().save([folder / "mirror.hdr"], {"operator": "unet"})
    tab = visit(folder)
    for _ in range(8):
        button(tab, "Export…").click()
        button(tab, "Export").click()
    waiting = tab.locator(".activity", has_text="7 more exports waiting")
    # Until the last export has left the dialog, that would take the key.
    waiting.wait_for()
    tab.keyboard.press("n")
    settle(tab)
    waiting.get_by_role("button").click()
    expect(tab.locator("#messages")).to_contain_text("Export cancelled")
    held.released.set()
    expect(tab.locator("#messages")).to_contain_text("Saved mirror_toned.jpg")


def test_cancel_forgets_what_the_export_dialog_was_given(visit, folder):
    tab = visit(folder / "room.exr")
    before = on_screen(tab)
    for colour, answer in (("ffffff", "opaque colour"), ("white", "--background white")):
        button(tab, "Export…").click()
        tab.get_by_label("Background").fill(colour)
        tab.keyboard.press("Enter")
        expect(tab.locator("#command")).to_contain_text(answer)
        button(tab, "Cancel").click()
        assert np.array_equal(on_screen(tab), before)
    assert "background" not in copied_command(tab)


def test_the_export_dialog_delivers_to_a_named_folder(visit, folder):
    tab = visit(folder)
    button(tab, "Export…").click()
    tab.locator("#scope").select_option("all")
    tab.get_by_label("Save", exact=True).select_option("folder")
    tab.get_by_label("Shape", exact=True).select_option("4:3")
    tab.get_by_label("Leave out the position").check()
    texts = {"Folder": "../client", "Name": "elm_{number:02}", "Size": "200x120"}
    for label, text in (texts | {"File size": "4kB", "Copyright": "Example Ltd"}).items():
        tab.locator("#export-form").get_by_label(label, exact=True).fill(text)
    expect(tab.locator("#command")).to_contain_text("--strip-location --copyright 'Example Ltd'")
    button(tab, "Export").click()
    expect(tab.locator("#messages")).to_contain_text("Saved 2 pictures")
    for name in ("elm_01.jpg", "elm_02.jpg"):
        file = folder.parent / "client" / name
        assert (cv2.imread(str(file)).shape, file.stat().st_size <= 4000) == ((120, 160, 3), True)
        assert b"Example Ltd" in file.read_bytes()


def test_the_crop_menu_follows_the_box_and_esc_abandons_a_crop(visit, folder):
    SavedEdits().save([folder / "mirror.hdr"], {"crop": "0,0,0.5,1"})
    tab = visit(folder)
    settle(tab)
    shape, box = tab.get_by_label("Shape of the crop"), tab.locator("#crop-box")
    tab.keyboard.press("x")
    shape.select_option("1:1")
    expect(box).to_have_attribute("data-size", "240 \u00d7 240")
    expect(shape).to_have_value("1:1")
    tab.keyboard.press("Escape")
    wait_for_edit(folder / "mirror.hdr", {"crop": "0,0,0.5,1"})
    expect(button(tab, "Undo")).to_be_disabled()
    tab.keyboard.press("x")
    expect(box).to_have_attribute("data-size", "180 \u00d7 240")
    expect(shape).to_have_value("")


def test_a_held_arrow_is_one_step_and_reset_follows_the_marks(visit, folder):
    SavedEdits().save([folder / "room.exr"], {"shadows": 0.5})
    tab = visit(folder)
    settle(tab)
    tab.get_by_role("slider", name="Exposure").focus()
    for _ in range(4):
        tab.keyboard.down("ArrowRight")
    tab.keyboard.up("ArrowRight")
    wait_for_edit(folder / "mirror.hdr", {"exposure": 0.2})
    button(tab, "Undo").click()
    expect(button(tab, "Undo")).to_be_disabled()
    button(tab, "Redo").click()
    tab.get_by_role("option", name="room.exr").click(modifiers=["Shift"])
    button(tab, "Reset 2").click()
    for name in ("mirror.hdr", "room.exr"):
        wait_for_edit(folder / name, {})


def test_browsing_keeps_the_zoom_and_draws_the_next_thumbnails(visit, tmp_path, room):
    for number in range(12):
        write(tmp_path / f"{number}.exr", room[number:])
    tab = visit(tmp_path)
    settle(tab)
    button(tab, "100%").click()
    for _ in range(7):
        tab.keyboard.press("n")
    settle(tab)
    expect(button(tab, "100%")).to_have_attribute("aria-pressed", "true")
    for name in ("8.exr", "9.exr"):
        thumbnail = tab.get_by_role("option", name=name).locator("canvas")
        expect(thumbnail).to_be_in_viewport(ratio=0.9)
        expect(thumbnail).not_to_have_attribute("width", "0", timeout=60_000)


def test_a_level_is_drawn_on_the_picture(visit, folder):
    tab = visit(folder / "room.exr")
    settle(tab)
    button(tab, "Draw a level").click()
    picture = tab.locator("#after .whole")
    ends = {"source_position": {"x": 50, "y": 100}, "target_position": {"x": 250, "y": 120}}
    picture.drag_to(picture, **ends, force=True)
    wait_for_edit(folder / "room.exr", {"straighten": -5.71})


def test_set_upright_turns_the_picture_or_says_why_not(visit, tmp_path):
    stripes = np.tile(np.repeat(np.float32([1, 4] * 10), 30), (400, 1))
    turn = cv2.getRotationMatrix2D((300, 200), 4, 1.2)
    write(tmp_path / "wall.exr", cv2.warpAffine(cv2.blur(stripes, (3, 3)), turn, (600, 400)))
    write(tmp_path / "fog.exr", np.ones((400, 600), "f"))
    tab = visit(tmp_path)
    tab.get_by_role("option", name="wall.exr").click(modifiers=["Shift"])
    button(tab, "Set upright").click()
    expect(tab.locator("#messages")).to_contain_text("too few lines to tell: fog.exr")
    assert eventually(lambda: saved(tmp_path / "wall.exr"))["straighten"] == pytest.approx(4, 0.1)
