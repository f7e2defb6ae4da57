import os
import shutil
import sys

import av
import cv2
import numpy as np
import pytest
from clip_files import decoded, pictures_in, signal_of, smooth_light, with_box, write_clip

import tonewright
from tonewright.io.video.container import side_data
from tonewright.io.video.tags import read_additions
from tonewright.progress import listening
from tonewright.tone.look import Look

LIGHT = smooth_light()
PLACE = "+10.5000+020.5000/"


@pytest.fixture
def run(cli, tmp_path):
    def run(*arguments, status=0):
        result = cli("map", *arguments, cwd=tmp_path)
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def clip(tmp_path):
    return write_clip(tmp_path / "clip.mov", [LIGHT] * 3)


def still(path, **options):
    return 255 * tonewright.tonemap(
        next(iter(tonewright.read_video(path))), dtype=np.float32, **options
    )


def packets(path, kind):
    with av.open(path) as file:
        return [bytes(packet) for packet in file.demux(**{kind: 0}) if packet.size]


def beep_after_first_frame(path):
    with av.open(path) as file:
        for frame in file.decode(audio=0):
            samples = frame.to_ndarray()[0]
            if (
                loud := np.flatnonzero(np.abs(samples) > (0.25 if samples.itemsize == 4 else 8e3))
            ).size:
                return frame.time + loud[0] / frame.sample_rate - decoded(path)[0].time


def test_every_frame_of_a_still_clip_is_the_still_picture(run, clip, tmp_path):
    assert run("clip.mov").stdout == "clip_toned.mp4\n"
    errors = np.abs(pictures_in(tmp_path / "clip_toned.mp4") - still(clip)).mean(axis=(1, 2, 3))
    assert len(errors) == 3
    assert errors.max() < 2.5


@pytest.mark.parametrize(
    "options",
    [
        {"exposure": -1, "saturation": 0.5, "shadows": 0.5},
        {"crop": "0.25,0,1,0.75", "size": 36},
        {"operator": "curve"},
        {"view": "aces", "exposure": 1},
        {"model": "faded.look"},
    ],
)
def test_controls_and_looks_apply(run, clip, tmp_path, monkeypatch, options):
    (tmp_path / "faded.look").write_bytes(Look((0.2, 0.4, 0.9), saturation=0.4).to_bytes())
    run("clip.mov", "-o", "a.mkv", "--quality=100", *(f"--{k}={v}" for k, v in options.items()))
    monkeypatch.chdir(tmp_path)
    assert np.abs(pictures_in(tmp_path / "a.mkv")[0] - still(clip, **options)).mean() < 2.5


@pytest.mark.parametrize("quarters", [1, 2])
def test_a_turned_clip_is_written_upright(run, tmp_path, quarters):
    path = write_clip(tmp_path / "a.mov", [LIGHT], turn=(90 * quarters,))
    run("a.mov", "-o", "b.mp4", "--quality=100")
    assert decoded(tmp_path / "b.mp4")[0].rotation == 0
    assert np.abs(pictures_in(tmp_path / "b.mp4")[0] - still(path)).mean() < 2.5


def test_an_sdr_clip_keeps_its_look(run, tmp_path):
    write_clip(tmp_path / "a.mp4", [LIGHT / 4.5] * 2, "sdr")
    run("a.mp4", "-o", "b.mp4", "--quality=100")
    change = pictures_in(tmp_path / "b.mp4") - 255 * signal_of(LIGHT / 4.5, "sdr")
    assert np.abs(change).mean() < 2
    assert np.abs(change.mean(axis=(0, 1, 2))).max() < 0.7


def test_hdr_side_data_is_left_behind(run, tmp_path):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)"
    options = {"x265-params": f"log-level=none:master-display={display}:max-cll=1000,400"}
    path = write_clip(tmp_path / "a.mp4", [LIGHT], codec="libx265", options=options)
    run("a.mp4", "-o", "b.mp4", "--codec", "H265")
    before, after = (
        {kind.name for kind in decoded(each)[0].side_data} - {"SEI_UNREGISTERED"}
        for each in (path, tmp_path / "b.mp4")
    )
    assert before == {"MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"}
    assert after == set()


@pytest.mark.parametrize("output", ["b.mp4", "b.mkv"])
@pytest.mark.parametrize("start", [0, 500])
def test_a_variable_rate_keeps_every_timestamp(run, tmp_path, output, start):
    times = [start + each for each in (0, 17, 33, 100, 101, 150, 900, 933)]
    write_clip(tmp_path / "a.mov", [LIGHT] * 8, times=times)
    run("a.mov", "-o", output)
    assert [1000 * frame.time for frame in decoded(tmp_path / output)] == pytest.approx(times)


@pytest.mark.parametrize(
    ("source", "sound", "output", "copied"),
    [
        ("a.mov", "aac", "b.mp4", True),
        ("a.mp4", "aac", "b.mkv", True),
        ("a.mkv", "libopus", "b.mp4", True),
        ("a.mov", "pcm_s16le", "b.mp4", False),
        ("a.mp4", "aac", "b.webm", False),
    ],
)
def test_sound_is_copied_where_it_can_be_and_stays_in_sync(
    run, tmp_path, source, sound, output, copied
):
    path = write_clip(tmp_path / source, [LIGHT] * 10, sound=sound)
    run(source, "-o", output)
    assert (packets(tmp_path / output, "audio") == packets(path, "audio")) == copied
    assert beep_after_first_frame(tmp_path / output) == pytest.approx(0.2, abs=0.003)
    assert decoded(tmp_path / output)[0].time == decoded(path)[0].time


@pytest.mark.parametrize(
    ("source", "subtitles", "output"),
    [
        ("a.mkv", "srt", "b.mp4"),
        ("a.mkv", "ass", "b.mkv"),
        ("a.mp4", "mov_text", "b.mov"),
        ("a.mp4", "mov_text", "b.mkv"),
        ("a.mkv", "ass", "b.webm"),
    ],
)
def test_subtitles_and_chapters_carry_over(run, tmp_path, source, subtitles, output):
    write_clip(tmp_path / source, [LIGHT] * 10, subtitles=subtitles, chapters=["One", "Två"])
    run(source, "-o", output)
    with av.open(tmp_path / output) as file:
        chapters = [
            (c["metadata"]["title"], float(c["start"] * c["time_base"])) for c in file.chapters()
        ]
        assert chapters == [("One", 0), ("Två", 0.2)]
        (track,) = file.streams.subtitles
        assert track.language == "fin"
        lines = [
            (
                line.dialogue.decode(),
                float(each.pts * each.time_base),
                float(each.duration * each.time_base),
            )
            for each in file.demux(track)
            for line in each.decode()
            if line.dialogue
        ]
    assert lines == [("Hyvää päivää", 0.1, 0.15)]


@pytest.mark.parametrize("output", ["b.mp4", "b.mkv"])
def test_date_and_position_carry_over_unless_stripped(run, tmp_path, output):
    tags = {"creation_time": "2023-05-09T11:48:30.000000Z", "location": PLACE}
    write_clip(tmp_path / "holiday.mov", [LIGHT], tags=tags)

    def found():
        with av.open(tmp_path / output) as file:
            return {name.lower(): text for name, text in file.metadata.items()}

    run("holiday.mov", "-o", output)
    assert tags.items() <= found().items()
    run("holiday.mov", "-o", output, "--strip-metadata", "--overwrite")
    assert not tags.keys() & found().keys()
    assert not any(
        word in (tmp_path / output).read_bytes() for word in (b"+10.5", b"holiday", b"loci")
    )


@pytest.mark.parametrize("output", ["b.mp4", "b.webm"])
@pytest.mark.parametrize(
    ("layout", "speaker"), [("3.0", "FC"), ("quad", "BR"), ("2.1", "LFE"), ("5.1(side)", "BR")]
)
def test_sound_that_is_encoded_anew_keeps_its_speakers(run, tmp_path, layout, speaker, output):
    write_clip(tmp_path / "a.mov", [LIGHT] * 2, sound="pcm_s16le", layout=layout)
    run("a.mov", "-o", output)
    with av.open(tmp_path / output) as file:
        frames = list(file.decode(audio=0))
    to_planes = av.AudioResampler("fltp")
    waves = np.hstack([each.to_ndarray() for frame in frames for each in to_planes.resample(frame)])
    assert frames[0].layout.channels[waves.std(axis=1).argmax()].name == speaker


@pytest.mark.parametrize("output", ["b.mp4", "b.mkv", "b.webm"])
def test_a_broadcast_starts_at_zero_with_its_sound_in_sync(run, tmp_path, output):
    times = range(9000, 9400, 40)
    write_clip(tmp_path / "a.ts", [LIGHT] * 10, times=times, sound="aac", sound_start=8850)
    run("a.ts", "-o", output)
    assert decoded(tmp_path / output)[0].time == 0
    assert beep_after_first_frame(tmp_path / output) == pytest.approx(0.05, abs=0.003)


@pytest.mark.parametrize("output", ["b.mp4", "b.mkv"])
@pytest.mark.parametrize(
    "caption",
    [
        "[iso: 100] [latitude: 48.850000] [longitude: 2.350000]",
        "F/2.8, GPS (2.35, 48.85, 19), D 5.2m",
        "$GPRMC,123519,A,4807.0380,N,01131.0000,E",
        "N 48°51'00 E 2°21'00",
    ],
)
def test_a_drones_position_is_stripped_from_captions_too(run, tmp_path, output, caption):
    tags = {"title": "Holiday", "location": PLACE}
    write_clip(
        tmp_path / "a.mp4", [LIGHT] * 10, subtitles="mov_text", caption=caption, tags=tags,
        chapters=["At home", caption],
    )  # fmt: skip

    def found(*options):
        said = run("a.mp4", "-o", output, "--overwrite", *options).stderr
        assert ("left out subtitle track" in said) == bool(options)
        content = (tmp_path / output).read_bytes()
        return [text.encode() in content for text in (caption, PLACE, "At home", "Holiday")]

    assert found() == [True] * 4
    assert found("--strip-location") == [False, False, True, True]
    assert found("--strip-metadata") == [False] * 4


def test_stripping_the_location_keeps_dialogue_and_the_date(run, tmp_path):
    tags = {"creation_time": "2023-05-09T11:48:30.000000Z"}
    write_clip(tmp_path / "a.mkv", [LIGHT] * 10, subtitles="srt", tags=tags)
    run("a.mkv", "--strip-location", "--copyright", "Me")
    assert "Hyvää".encode() in (tmp_path / "a_toned.mp4").read_bytes()
    tags |= {"copyright": "Me", "software": f"Tonewright {tonewright.__version__}"}
    assert tags.items() <= tags_in(tmp_path / "a_toned.mp4").items()


@pytest.mark.parametrize("output", ["b.mov", "b.mp4", "b.mkv"])
def test_timecode_carries_over(run, tmp_path, output):
    write_clip(tmp_path / "a.mov", [LIGHT] * 3, timecode="10:20:30:12")
    run("a.mov", "-o", output)
    with av.open(tmp_path / output) as file:
        assert "10:20:30:12" in file.streams.video[0].metadata.values()
    assert "already done" in run("a.mov", "-o", output).stderr


def box(kind, *content):
    return (8 + sum(map(len, content))).to_bytes(4) + kind + b"".join(content)


def with_moved_index(path, change):
    """Change what the index holds. It moves to the end, so that the frames keep their offsets."""
    data = bytearray(path.read_bytes())
    start = data.index(b"moov")
    index = data[start + 4 : start - 4 + int.from_bytes(data[start - 4 : start])]
    data[start : start + 4] = b"free"
    path.write_bytes(data + box(b"moov", change(index)))


def as_sphere(path):
    projection = box(b"proj", box(b"prhd", bytes(16)), box(b"equi", bytes(20)))
    with_box(path, b"sv3d", box(b"svhd", bytes(5)) + projection)


def as_sphere_of_version_1(path):
    facts = {"Spherical": "true", "Stitched": "true", "StitchingSoftware": "none"}
    facts |= {"ProjectionType": "equirectangular", "StereoMode": "top-bottom"}
    xml = "".join(f"<GSpherical:{name}>{text}</GSpherical:{name}>" for name, text in facts.items())
    sphere = box(b"uuid", bytes.fromhex("ffcc8263f8554a938814587a02521fdd"), xml.encode())

    def in_first_track(index):
        start = index.index(b"trak") - 4
        end = start + int.from_bytes(index[start : start + 4])
        return index[:start] + box(b"trak", index[start + 8 : end], sphere) + index[end:]

    with_moved_index(path, in_first_track)


@pytest.mark.parametrize("output", ["b.mp4", "b.mov"])
@pytest.mark.parametrize(
    ("tag", "layouts"), [(as_sphere, ["360°"]), (as_sphere_of_version_1, ["360°", "3D"])]
)
def test_360_degree_and_3d_tags_carry_over(run, tmp_path, tag, layouts, output):
    tag(write_clip(tmp_path / "a.mp4", [LIGHT] * 2, sound="aac"))
    assert "left out" not in run("a.mp4", "-o", output).stderr
    with av.open(tmp_path / output) as file:
        assert side_data(file, file.streams.video[0]).layouts == layouts
    assert len(list(tonewright.read_video(tmp_path / output))) == 2
    assert packets(tmp_path / output, "audio") == packets(tmp_path / "a.mp4", "audio")
    assert "already done" in run("a.mp4", "-o", output).stderr


@pytest.mark.parametrize("option", ["--format=mkv", "--crop=0,0,0.5,1", "--strip-metadata"])
def test_360_degree_tags_that_are_left_out_are_named(run, tmp_path, option):
    as_sphere(write_clip(tmp_path / "a.mp4", [LIGHT]))
    assert "left out its 360° tags" in run("a.mp4", option).stderr


def test_a_tag_stored_twice_or_not_in_utf8_carries_over_once(run, tmp_path):
    tags = {"creation_time": "2023-05-09T11:48:30.000000Z", "title": "a;cafX"}
    path = write_clip(
        tmp_path / "a.mp4", [LIGHT], tags=tags, muxing={"movflags": "use_metadata_tags"}
    )
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    run("a.mp4")
    assert (tags | {"title": "a;caf\ufffd"}).items() <= tags_in(tmp_path / "a_toned.mp4").items()


def test_an_iphones_clip_comes_upright_with_its_sound_and_no_data_tracks(run, tmp_path, data):
    source = data / "formats/video/dolbyVision-hdr.MOV"
    run(source, "-o", "a.mp4", "--size", "320")
    with av.open(tmp_path / "a.mp4") as file:
        assert [stream.type for stream in file.streams] == ["video", "audio"]
        assert file.metadata["location"].startswith("+10.5")
    assert packets(tmp_path / "a.mp4", "audio") == packets(source, "audio")
    frames = decoded(tmp_path / "a.mp4")
    assert [frame.time for frame in frames] == [frame.time for frame in decoded(source)]
    assert (frames[0].width, frames[0].height, frames[0].rotation) == (180, 320, 0)


def test_a_folders_clips_are_counted_unless_asked_for(run, clip, tmp_path):
    assert "only videos; add --videos" in run(".", status=1).stderr
    tonewright.write(tmp_path / "still.exr", LIGHT)
    counted = run(".", "--operator", "curve")
    assert counted.stderr.endswith(
        "1 written, 0 skipped, 0 failed, 1 video left out (add --videos)\n"
    )
    assert not (tmp_path / "clip_toned.mp4").exists()
    assert run(".", "--operator", "curve", "--videos").stderr.endswith(
        "1 written, 1 skipped, 0 failed\n"
    )
    assert run(".", "--operator", "curve", "--videos").stderr.endswith(
        "0 written, 2 skipped, 0 failed\n"
    )


def test_a_second_run_over_every_file_leaves_its_own_videos_out(run, clip, tmp_path):
    for _ in range(2):
        run(*sorted(path.name for path in tmp_path.iterdir()), "--strip-metadata")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clip.mov", "clip_toned.mp4"]


def test_no_ones_video_is_replaced_unasked(run, clip, tmp_path):
    assert "is an input" in run("clip.mov", "-o", "clip.mov", "--overwrite", status=1).stderr
    target = shutil.copy(clip, tmp_path / "clip_toned.mp4")
    assert "did not write it" in run("clip.mov", "--overwrite", status=1).stderr
    assert target.read_bytes() == clip.read_bytes()
    run("clip.mov", "-o", target, "--overwrite")
    assert "already done" in run("clip.mov").stderr
    assert "add --overwrite" in run("clip.mov", "--codec", "hevc", status=1).stderr

    with av.open(target) as file:
        tags = file.metadata
    write_clip(target, [LIGHT], tags=tags, muxing={"movflags": "use_metadata_tags"})
    assert "has been edited" in run("clip.mov", "--overwrite", status=1).stderr


def retag(path, **changes):
    """Copy the frames into a file with other tags. None removes one."""
    copy = path.with_stem("copy")
    options = {"movflags": "use_metadata_tags"} if path.suffix == ".mp4" else {}
    with av.open(path) as old, av.open(copy, "w", container_options=options) as new:
        tags = {name.lower(): text for name, text in old.metadata.items()} | changes
        new.metadata.update({name: text for name, text in tags.items() if text is not None})
        track = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux(video=0):
            if packet.size:
                packet.stream = track
                new.mux(packet)
    copy.replace(path)


def tags_in(path):
    with av.open(path) as file:
        return {name.lower(): text for name, text in file.metadata.items()}


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_what_was_done_to_a_videos_tags_passes_to_its_replacement(run, tmp_path, suffix):
    old = {"title": "old", "artist": "old", "comment": "old", "location": PLACE}
    write_clip(tmp_path / "clip.mkv", [LIGHT], tags=old | {"creation_time": "2020-05-06T07:08:09Z"})
    target, again = tmp_path / f"clip_toned.{suffix}", ("clip.mkv", f"--format={suffix}")
    run(*again)
    assert not read_additions(target)
    retag(target, keywords="cat", title="mine", comment=None)
    assert "already done" in run(*again).stderr
    assert "would lose" in run(*again, "--overwrite", "--strip-metadata", status=1).stderr
    for exposure in (1, 2):
        run(*again, "--overwrite", f"--exposure={exposure}")
        tags = tags_in(target)
        assert (tags["keywords"], tags["title"]) == ("cat", "mine")
        assert "comment" not in tags
    write_clip(tmp_path / "clip.mkv", [LIGHT], tags={"title": "new"})
    assert "is kept as" in run(*again, "--overwrite").stderr
    assert not tags_in(target).keys() & {"keywords", "artist", "location", "creation_time"}


def test_a_videos_xmp_passes_to_its_replacement_and_a_turned_one_stays(run, clip, tmp_path):
    run("clip.mov")
    target, xmp = tmp_path / "clip_toned.mp4", b"<x:xmpmeta>four stars</x:xmpmeta>"
    box = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + xmp
    box = (4 + len(box)).to_bytes(4) + box
    target.write_bytes(tagged := target.read_bytes() + box)
    run("clip.mov", "--overwrite", "--exposure=1")
    data = bytearray(target.read_bytes())
    assert data != tagged and data.endswith(box)
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    target.write_bytes(data)
    assert "has been edited" in run("clip.mov", "--overwrite", status=1).stderr


def test_quicktime_keys_added_to_a_video_pass_to_its_replacement(run, clip, tmp_path):
    run("clip.mov")
    target, name, one = tmp_path / "clip_toned.mp4", "com.apple.quicktime.keywords", (1).to_bytes(4)
    keys = box(b"keys", bytes(4), one, box(b"mdta", name.encode()))
    items = box(b"ilst", box(one, box(b"data", one, bytes(4), b"cat")))
    meta = box(b"meta", box(b"hdlr", bytes(8), b"mdta", bytes(13)), keys, items)
    with_moved_index(target, lambda index: index + meta)
    run("clip.mov", "--overwrite", "--exposure=1")
    assert tags_in(target)[name] == "cat"


def test_a_live_recording_is_read_unless_it_was_cut_short(run, tmp_path):
    path = write_clip(tmp_path / "live.mkv", [LIGHT, LIGHT / 2, LIGHT / 3], muxing={"live": "1"})
    assert len(list(tonewright.read_video(path))) == 3
    os.truncate(path, path.stat().st_size - 20)
    assert "live.mkv: truncated" in run("live.mkv", status=1).stderr


def test_a_background_lies_behind_a_webms_alpha(run, tmp_path):
    pixels = np.zeros((64, 64, 4), np.uint8)
    pixels[:, 32:, 3] = 255
    with av.open(tmp_path / "clip.webm", "w") as file:
        video = file.add_stream("libvpx-vp9", 25, width=64, height=64, pix_fmt="yuva420p")
        file.mux([*video.encode(av.VideoFrame.from_ndarray(pixels, "rgba")), *video.encode(None)])
    run("clip.webm", "--background", "white")
    (picture,) = pictures_in(tmp_path / "clip_toned.mp4")
    assert picture[:, :24].min() > 250 and picture[:, 40:].max() < 5


def test_a_truncated_clip_gets_one_line_and_no_file(run, clip, tmp_path):
    os.truncate(clip, clip.stat().st_size // 2)
    (line,) = run("clip.mov", status=1).stderr.splitlines()
    assert "clip.mov: truncated" in line
    assert list(tmp_path.iterdir()) == [clip]


def test_progress_is_reported_and_an_interrupted_video_leaves_nothing(run, tmp_path):
    clip, heard = write_clip(tmp_path / "a.mov", [LIGHT] * 30), []

    def listen(*progress):
        heard.append(progress)
        if progress == ("Rendering", 25, 30):
            raise KeyboardInterrupt

    with listening(listen):
        run("a.mov", "--operator", "curve", status=130)
    assert ("Metering", 30, 30) in heard
    assert list(tmp_path.iterdir()) == [clip]


@pytest.mark.parametrize("inputs", ["shot", "shot/a.####.exr", "shot/a.%04d.exr"])
def test_frames_become_a_video_in_order(run, tmp_path, inputs):
    (tmp_path / "shot").mkdir()
    for number in (9, 10, 11):
        tonewright.write(tmp_path / f"shot/a.{number:04}.exr", LIGHT / 2**number)
    run(inputs, "--fps", "24000/1001", "-o", "a.mp4", "--operator", "curve", "--quality=100")
    run("shot", "--sequence", "-o", "stills", "--format", "png", "--operator", "curve")
    stills = [cv2.imread(path)[..., ::-1] for path in sorted(tmp_path.glob("stills/*"))]
    assert np.abs(pictures_in(tmp_path / "a.mp4") - stills).mean(axis=(1, 2, 3)).max() < 2.5
    assert decoded(tmp_path / "a.mp4")[2].time == pytest.approx(2.002 / 24)


def test_a_background_lies_behind_the_frames(run, tmp_path):
    rgba = np.dstack([LIGHT, np.ones_like(LIGHT[..., 0])])
    rgba[:, 48:] = 0
    tonewright.write(tmp_path / "a1.exr", rgba)
    run("a#.exr", "--fps=24", "--operator=curve", "--background=#336699", "--quality=100")
    behind = pictures_in(tmp_path / "a_toned.mp4")[0, :, 56:]
    assert behind.mean(axis=(0, 1)) == pytest.approx([0x33, 0x66, 0x99], abs=1)


def test_a_clips_own_frames_become_a_video_again_and_a_gap_is_named(run, tmp_path):
    write_clip(tmp_path / "a.mov", [LIGHT] * 4)
    run("a.mov", "-o", "frames/a.#.png")
    (tmp_path / "frames/a.3.png").unlink()
    assert "missing after a.2.png" in run("frames", "--fps=25", "--quality=100").stderr
    pictures = pictures_in(tmp_path / "frames_toned.mp4")
    assert len(pictures) == 3
    assert np.abs(pictures[0] - cv2.imread(tmp_path / "frames/a.1.png")[..., ::-1]).mean() < 2.5


def test_without_pyav_a_clip_gets_the_install_line(run, clip, monkeypatch):
    for name in list(sys.modules):
        if name.endswith(("video.convert", "video.reader")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "av", None)
    assert "[video]" in run("clip.mov", status=1).stderr


def test_a_frame_of_another_size_is_named(run, tmp_path):
    for number, light in enumerate([LIGHT, LIGHT[:32]]):
        tonewright.write(tmp_path / f"a{number}.exr", light)
    assert "a1.exr: is not 96x64" in run("a#.exr", "--fps=24", "--operator=curve", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "second"),
    [
        (["-o", "out/a.###.png"], "out/a.002.png"),
        (["-o", "out/%05d.png"], "out/00002.png"),
        (["-o", "out", "--format", "png"], "out/clip.0002.png"),
        (["--format", "png"], "clip_toned/clip_toned.0002.png"),
    ],
)
def test_a_clip_becomes_frames_and_resumes(run, clip, tmp_path, arguments, second):
    run("clip.mov", *arguments)
    frame = tmp_path / second
    assert len(list(frame.parent.iterdir())) == 3
    assert np.abs(cv2.imread(frame)[..., ::-1] - still(clip)).mean() < 1
    before = frame.read_bytes()
    frame.unlink()
    run("clip.mov", *arguments)
    assert frame.read_bytes() == before
    assert "already done" in run("clip.mov", *arguments).stderr


def test_a_pattern_replaces_only_untouched_frames_and_clears_the_old_tail(run, tmp_path):
    write_clip(tmp_path / "long.mov", [LIGHT] * 6)
    write_clip(tmp_path / "short.mov", [LIGHT / 4] * 3)
    run("long.mov", "-o", "fr/c.#.png")
    for number in (2, 6):
        cv2.imwrite(tmp_path / f"fr/c.{number}.png", np.zeros((8, 8), np.uint8))
    before = {path.name: path.read_bytes() for path in tmp_path.glob("fr/*")}
    said = run("short.mov", "-o", "fr/c.#.png", "--overwrite", status=1).stderr
    kept = {path.name: path.read_bytes() == before[path.name] for path in tmp_path.glob("fr/*")}
    assert kept == {"c.1.png": False, "c.2.png": True, "c.3.png": False, "c.6.png": True}
    assert all(words in said for words in ("removed 2 old", "c.6.png: lies beyond", "c.2.png: "))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["clip.mov", "-o", "a.jpg"], "a.####.jpg"),
        (["clip.mov", "--fps", "24"], "its own timestamps"),
        (["clip.mov", "-o", "a.webm", "--codec", "h264"], "cannot hold h264"),
        (["clip.mov", "--gain-map"], "for pictures"),
        (["clip.mov", "--depth", "16"], "for pictures"),
        (["clip.mov", "--gamut", "p3"], "for pictures"),
        (["a.exr", "-o", "a.mp4"], "--fps"),
        (["a.exr", "--fps", "0"], "fps must be"),
        (["a.exr", "--codec", "hevc"], "for videos"),
    ],
)
def test_options_that_do_not_fit_get_one_line(run, clip, arguments, cause):
    (line,) = run(*arguments, status=2).stderr.splitlines()
    assert cause in line


@pytest.mark.slow
def test_an_encoder_prints_nothing(cli_process, clip):
    result = cli_process("map", clip, "--format", "webm")
    assert (result.returncode, result.stderr) == (0, "")
