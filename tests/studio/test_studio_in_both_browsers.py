"""An evening's work, with real clicks and keys, in Chromium and in Firefox."""

import zipfile

import cv2
import numpy as np
import pytest
from studio_client import BLACK_AND_WHITE, eventually, run_command, save_bracket

from tonewright import read, tonemap, write
from tonewright.jobs.edits import SavedEdits
from tonewright.tone.look import Look

pytestmark = pytest.mark.slow
EXPOSURE = "[aria-label='Exposure value']"


@pytest.fixture
def shoot(tmp_path, room):
    (tmp_path / "shoot").mkdir()
    for index, name in enumerate("abcd"):
        write(tmp_path / "shoot" / f"{name}.exr", room[::2, index::2][:, :176])
    return tmp_path / "shoot"


def cell(name):
    return f"#filmstrip [aria-label='{name}']"


def saved(shoot, *names):
    sidecar = SavedEdits().sidecar_of([shoot / name for name in names])
    return {} if sidecar is None else sidecar.edit


def wait_for_exposures(shoot, expected):
    def exposures():
        return [saved(shoot, f"{name}.exr").get("exposure", 0) for name in "abcd"]

    eventually(lambda: exposures() == expected, exposures)


def export(tab, **menus):
    tab.press("e")
    for name, label in menus.items():
        tab.choose(f"#{name}", label)
    tab.click("#export-form .primary")


def test_edits_outlast_the_tab_and_the_studio_and_two_tabs_agree(open_tab, start, shoot):
    studio = start(shoot)
    first = open_tab(studio)
    first.enter(EXPOSURE, "1,5")
    first.press("ArrowRight")
    first.wait_for_text("#name", "b.exr")
    second = open_tab(studio)
    second.wait_for_value(EXPOSURE, "1.50")
    second.enter("[aria-label='Shadows value']", ".25")
    first.press("p")
    first.wait_for_value("#shadows", "0.25")
    first.close()
    second.close()

    (shoot / "a.exr").rename(shoot / "0.exr")
    tab = open_tab(start(shoot))
    expected = tonemap(read(shoot / "0.exr"), exposure=1.5, shadows=0.25)
    assert np.array_equal(tab.pixels(), expected)
    (shoot / "0.exr").unlink()
    tab.wait_for_text("#messages", "No longer in the folder: 0.exr")


def test_apply_copies_the_picture_on_the_stage_as_one_step(open_tab, start, shoot):
    SavedEdits().save([shoot / "b.exr"], {"exposure": -1, "straighten": 2})
    tab = open_tab(start(shoot))
    tab.enter(EXPOSURE, "0.5")
    tab.click(cell("c.exr"), holding="Shift")
    tab.click("#apply-to-all", count=2)
    wait_for_exposures(shoot, [0.5, 0.5, 0.5, 0])
    assert saved(shoot, "b.exr")["straighten"] == 2
    tab.press("Control+z")
    wait_for_exposures(shoot, [0.5, -1, 0, 0])
    tab.reload()
    tab.click("#redo:enabled")
    wait_for_exposures(shoot, [0.5, 0.5, 0.5, 0])
    tab.click(cell("d.exr"))
    tab.click("#undo", count=2)
    wait_for_exposures(shoot, [0, -1, 0, 0])
    tab.wait_for_text("#name", "a.exr")
    tab.wait_for("#undo:disabled")


def test_clicks_and_keys_do_what_they_seem_to(open_tab, start, shoot):
    tab = open_tab(start(shoot))
    tab.enter(EXPOSURE, "1")
    tab.click("#exposure", (0.1, 0.5), count=2)
    tab.wait_for_value(EXPOSURE, "0.00")
    tab.click("#undo")
    tab.wait_for_value(EXPOSURE, "1.00")
    tab.enter(EXPOSURE, "2x")
    tab.wait_for_text("#messages", "“2x” is not a number")

    for control, name in (("#contrast", "b.exr"), ("[name=preset][value=night]", "c.exr")):
        tab.click(control)
        tab.press("ArrowRight")
        tab.wait_for_text("#name", name)
    eventually(lambda: saved(shoot, "b.exr") == {"preset": "night"})
    assert saved(shoot, "a.exr")["exposure"] == 1

    tab.press("Shift+ArrowLeft", "Shift+ArrowLeft", "f")
    assert (tab.text("#apply-to-all"), tab.is_shown("aside")) == ("Apply to 3", False)
    tab.press("Escape")
    assert (tab.text("#apply-to-all"), tab.is_shown("aside")) == ("Apply to all", True)


def test_cancelled_work_keeps_its_edit_and_never_leaves_a_blank_stage(open_tab, start, shoot, held):
    tab = open_tab(start(shoot))
    tab.enter(EXPOSURE, "1")
    before = tab.pixels()
    tab.choose("#operator", "Diffusion")
    tab.wait_for_text("#messages", "Painting")
    tab.press("n")
    tab.pixels()
    tab.press("p")
    tab.wait_for_text("#messages", "Painting")
    tab.click(".activity button")
    tab.wait_for("#postponed")
    assert np.array_equal(tab.pixels(), before)
    assert saved(shoot, "a.exr") == {"operator": "diffusion", "exposure": 1}
    tab.click("#undo")
    tab.wait_for_text("#operator :checked", "Natural")
    assert (tab.is_shown("#postponed"), held.finished) == (False, 0)


def test_the_frame_and_the_grey_spot_are_exported_as_seen(open_tab, start, shoot, room, cli):
    amber = room[::2, ::2].copy()
    amber[70:110, 110:170] = np.median(amber) * np.float32([1.3, 1, 0.6])
    write(shoot / "a.exr", amber)
    tab = open_tab(start(shoot))
    tab.enter("[aria-label='Straighten value']", "-3")
    tab.enter("[aria-label='Perspective value']", "0,1")
    whole = tab.pixels()
    tab.press("x")
    tab.drag("[aria-label='Top left of the crop']", "#crop-area", (0.5, 0.5))
    tab.press("Enter")
    assert np.allclose(tab.pixels().shape[:2], np.divide(whole.shape[:2], 2), atol=1)
    tab.click("#grey")
    tab.click("#after .whole")
    tab.wait_for_text("#white_balance :checked", "Custom")
    shown = tab.pixels()
    assert np.ptp(shown[len(shown) // 2, shown.shape[1] // 2]) <= 3

    export(tab, format="PNG")
    tab.wait_for_text("#messages", "Saved a_toned.png")
    assert np.array_equal(cv2.imread(str(shoot / "a_toned.png"), cv2.IMREAD_COLOR_RGB), shown)
    assert cli("map", shoot / "a.exr", "-o", shoot.parent / "batch.png").returncode == 0
    assert (shoot.parent / "batch.png").read_bytes() == (shoot / "a_toned.png").read_bytes()


def test_replace_names_its_file_and_saves_what_is_on_screen(open_tab, start, shoot, cli):
    assert cli("map", shoot / "b.exr", "-o", shoot / "a_toned.png").returncode == 0
    (shoot / "mine.look").write_bytes(BLACK_AND_WHITE)
    tab = open_tab(start(shoot))
    tab.wait_for("#after .whole")
    tab.choose("#model", "mine.look")
    tab.press("e")
    tab.choose("#format", "PNG")
    tab.click("[name=overwrite]")
    tab.click("#export-form .primary")
    tab.wait_for_text("#messages", "a_toned.png: made from another source, b.exr")
    tab.enter(EXPOSURE, "1")
    assert np.ptp(tab.pixels(), axis=2).max() <= 1
    (shoot / "mine.look").write_bytes(Look(saturation=2).to_bytes())
    eventually(lambda: np.ptp(tab.pixels(), axis=2).max() > 20)
    shown = tab.pixels()
    tab.click(".notice.fault button")
    tab.wait_for_text("#messages", "Saved a_toned.png")
    assert np.array_equal(cv2.imread(str(shoot / "a_toned.png"), cv2.IMREAD_COLOR_RGB), shown)

    tab.choose_file(shoot / "mine.look")
    tab.wait_for_text("#model", "mine.look (2)")
    tab.press("e")
    tab.wait_for_text("#command", "--model")
    assert not tab.is_shown("[name=overwrite]:checked")
    (shoot / "a_toned.png").unlink()
    run_command(cli, tab.text("#command"), shoot.parent)
    assert np.array_equal(cv2.imread(str(shoot / "a_toned.png"), cv2.IMREAD_COLOR_RGB), shown)


def test_a_download_outlasts_a_second_export_and_a_reload(open_tab, start, shoot, held):
    SavedEdits().save([shoot / "d.exr"], {"operator": "unet"})
    tab = open_tab(start(shoot))
    tab.pixels()
    export(tab, scope="All 4 pictures", destination="As a download")
    tab.wait_for_text("#messages", "Exporting 4 of 4")
    export(tab, destination="Beside the original")
    tab.wait_for_text("#messages", "1 more export waiting")
    tab.reload()
    tab.wait_for_text("#messages", "Exporting 4 of 4")
    held.released.set()
    tab.wait_for_text("#messages", "Downloaded 4 pictures")
    (archive,) = eventually(tab.downloads)
    assert zipfile.ZipFile(archive).namelist() == [f"{name}_toned.jpg" for name in "abcd"]
    eventually((shoot / "a_toned.jpg").exists)


def test_a_bracket_in_a_subfolder_is_found_undone_and_kept(open_tab, start, tmp_path, room):
    (tmp_path / "card").mkdir()
    frames = save_bracket(tmp_path / "card/day 1", room[::2, ::2])
    tab = open_tab(start(tmp_path / "card"))
    tab.click("#subfolders button")
    tab.click("#merge")
    tab.wait_for_text("#facts", "merged from 3 frames")
    assert SavedEdits().brackets(frames[0].parent) == [frames]
    tab.choose("#folders", "card")
    tab.wait_for_text("#no-images", "card holds no images")
    tab.press("Control+z")
    tab.wait_for(cell("shot2.jpg"))
    assert SavedEdits().sidecar_of(frames) is None
