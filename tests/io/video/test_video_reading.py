import os

import av
import numpy as np
import pytest
from clip_files import signal_of, smooth_light, with_box, write_clip

import tonewright
from tonewright import FileError
from tonewright.io.video.reader import planes_of

LIGHT = smooth_light()


def first_scene(path, **options):
    return next(iter(tonewright.read_video(path, **options)))


def error_of(scene, light=LIGHT):
    return np.abs(np.asarray(scene) / light - 1).mean()


def replaced(path, old, new, count=-1):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, count))
    return path


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(
    ("name", "codec", "curve"),
    [
        ("a.mp4", "libx265", "pq"),
        ("a.MOV", "libx265", "hlg"),
        ("a.mkv", "libx264", "hlg"),
        ("a.webm", "libsvtav1", "pq"),
    ],
)
def test_hdr_clips_give_their_light_with_203_nits_as_white(
    tmp_path, name, codec, curve, full_range
):
    scene = first_scene(
        write_clip(tmp_path / name, [LIGHT], curve, codec=codec, full_range=full_range)
    )
    assert error_of(scene) < 0.015
    assert (scene.exposure.kind, scene.exposure.white) == ("display", 1)


@pytest.mark.parametrize(("curve", "tagged"), [("sdr", True), ("sd", True), ("sd", False)])
def test_an_sdr_clip_is_a_finished_picture(tmp_path, curve, tagged):
    scene = first_scene(write_clip(tmp_path / "a.mp4", [LIGHT / 5], curve, tagged=tagged))
    assert np.abs(signal_of(np.asarray(scene), curve) - signal_of(LIGHT / 5, curve)).mean() < 0.002
    assert scene.exposure.kind == "finished"


def test_tags_in_the_stream_serve_when_the_container_has_none(tmp_path):
    path = write_clip(tmp_path / "a.mp4", [LIGHT], codec="libx265", full_range=True)
    assert error_of(first_scene(replaced(path, b"colr", b"free"))) < 0.015


def test_tags_in_the_container_serve_when_the_stream_has_none(tmp_path):
    silent = {"x265-params": "lossless=1:log-level=none:colorprim=2:transfer=2:colormatrix=2"}
    path = write_clip(tmp_path / "a.mp4", [LIGHT], codec="libx265", options=silent)
    with av.open(path) as file:
        assert next(file.decode()).color_trc == 2
    assert error_of(first_scene(path)) < 0.015


def test_a_named_colour_space_overrules_the_tags(tmp_path):
    path = write_clip(tmp_path / "a.mkv", [LIGHT], "hlg", tagged=False)
    assert error_of(first_scene(path, colorspace="hlg")) < 0.015
    assert first_scene(path, colorspace="s-log3").exposure is None


def as_dolby_vision(path, profile, base_layer):
    """The record takes the place of the container's colour tags."""
    record = bytes([1, 0, profile << 1, 0b1101, base_layer << 4]).ljust(7, b"\0")
    content = path.read_bytes()
    start = content.index(b"colr")
    assert content[start - 1] == 19
    path.write_bytes(content[:start] + b"dvvC" + record.ljust(11, b"\0") + content[start + 15 :])
    return path


def test_dolby_vision_8_is_read_through_its_base_layer(tmp_path):
    muxing = {"movflags": "write_colr"}
    path = write_clip(tmp_path / "a.mp4", [LIGHT], "hlg", tagged=False, muxing=muxing)
    assert error_of(first_scene(as_dolby_vision(path, 8, 4))) < 0.015


def test_a_dolby_vision_5_record_is_believed_only_of_a_stream_without_tags(tmp_path):
    muxing = {"movflags": "write_colr"}
    path = write_clip(tmp_path / "a.mp4", [LIGHT], tagged=False, muxing=muxing)
    with pytest.raises(FileError, match="Dolby Vision profile 5"):
        tonewright.read_video(as_dolby_vision(path, 5, 0))
    stale = as_dolby_vision(write_clip(tmp_path / "b.mp4", [LIGHT], codec="libx265"), 5, 0)
    assert error_of(first_scene(stale)) < 0.015


def test_dolby_vision_5_is_known_by_its_stream(data):
    with pytest.raises(FileError, match="Dolby Vision profile 5"):
        tonewright.read_video(data / "faults/dv5_no_record.mkv")
    assert first_scene(data / "faults/sdr_stale_dv5.mkv").exposure.kind == "finished"


@pytest.mark.parametrize(("across", "down"), [(0, 0), (3, -1)])
def test_only_the_clean_aperture_shows(tmp_path, across, down):
    path = write_clip(tmp_path / "a.mov", [LIGHT], turn=(90,))
    aperture = np.array([80, 1, 48, 1, across, 1, down, 1], ">i4").tobytes()
    shown = np.rot90(LIGHT[8 + down :, 8 + across :][:48, :80])
    assert error_of(first_scene(with_box(path, b"clap", aperture)), shown) < 0.015


def test_apple_log_is_known_by_its_box(tmp_path):
    def tagged(curve):
        return with_box(write_clip(tmp_path / "a.mov", [LIGHT]), b"logs", curve)

    named = first_scene(write_clip(tmp_path / "plain.mov", [LIGHT]), colorspace="apple-log")
    assert np.array_equal(first_scene(tagged(b"com.apple.rec2020.apple-log")).rgb, named.rgb)
    wider = first_scene(tagged(b"com.apple.apple-wide-gamut.apple-log"))
    assert np.ptp(wider.rgb, axis=2).mean() > 1.05 * np.ptp(named.rgb, axis=2).mean()
    with pytest.raises(FileError, match="--colorspace"):
        first_scene(tagged(b"com.example.log"))


def write_codes(path, planes, pixel_format, transfer, *, full_range=False, siting="left"):
    """One frame of exactly these code values, in BT.2020."""
    frame = av.VideoFrame(*planes[0].shape[::-1], pixel_format)
    for target, plane in zip(planes_of(frame), planes, strict=True):
        target[:] = plane
    with av.open(path, "w") as file:
        video = file.add_stream("ffv1", 25, {"chroma_sample_location": siting})
        context = video.codec_context
        context.width, context.height, context.pix_fmt = frame.width, frame.height, pixel_format
        context.color_primaries, context.color_trc, context.colorspace = 9, transfer, 9
        context.color_range = 1 + full_range
        file.mux([*video.encode(frame), *video.encode(None)])
    return path


@pytest.mark.parametrize("pixel_format", ["yuv444p10le", "gray10le"])
@pytest.mark.parametrize(
    ("transfer", "full_range", "colorspace", "lights"),
    [
        (18, False, None, {721: 1, 940: 1000 / 203, 1019: 1811 / 203}),
        (16, False, None, {64: 0, 573: 1, 940: 10000 / 203, 1019: 10000 / 203}),
        (16, True, None, {0: 0, 594: 1}),
        (2, False, "S-Log3", {95: 0, 420: 0.18, 598: 0.9, 1000: 31.4}),
        (2, False, "v-log", {128: 0, 433: 0.18}),
        (2, False, "logc", {407: 0.18}),
    ],
)
def test_code_values_give_the_light_that_their_standards_state(
    tmp_path, pixel_format, transfer, full_range, colorspace, lights
):
    luma = np.tile(np.repeat(list(lights), 8), (8, 1))
    planes = [luma] if "gray" in pixel_format else [luma, 512, 512]
    path = write_codes(tmp_path / "a.mkv", planes, pixel_format, transfer, full_range=full_range)
    found = first_scene(path, colorspace=colorspace).rgb[0, ::8, 1]
    assert found == pytest.approx(list(lights.values()), rel=0.01, abs=0.001)


@pytest.mark.parametrize(
    ("siting", "x", "y"), [("left", 0, 0.5), ("center", 0.5, 0.5), ("topleft", 0, 0)]
)
def test_chroma_lies_where_it_is_tagged(tmp_path, siting, x, y):
    def light(pixel_format, rows, columns):
        chroma = np.broadcast_arrays(350 + 12 * columns, 350 + 12 * rows[:, None])
        planes = [np.full((32, 32), 500), *chroma]
        path = write_codes(tmp_path / "a.mkv", planes, pixel_format, 8, siting=siting)
        return first_scene(path).rgb[4:-4, 4:-4]

    every = np.arange(32)
    subsampled = light("yuv420p10le", every[::2] + y, every[::2] + x)
    assert np.abs(subsampled - light("yuv444p10le", every, every)).max() < 0.002


def test_packed_yuv_is_read_as_planar_is(tmp_path):
    planar = av.VideoFrame.from_ndarray(np.full((720, 64, 3), (200, 40, 90), np.uint8))
    scenes = []
    for codec, pixel_format in ("rawvideo", "uyvy422"), ("v210", "yuv422p10le"):
        with av.open(tmp_path / "a.mov", "w") as file:
            video = file.add_stream(codec, 25, width=64, height=720, pix_fmt=pixel_format)
            file.mux([*video.encode(planar.reformat(format=pixel_format)), *video.encode(None)])
        scenes.append(first_scene(tmp_path / "a.mov").rgb)
    assert np.abs(scenes[0] - scenes[1]).max() < 0.005


@pytest.mark.parametrize(("name", "cut"), [("a.ts", 0), ("a.m2ts", 0), ("a.ts", 1000)])
def test_a_transport_stream_is_read_from_its_first_whole_frame(tmp_path, name, cut):
    lights, times = [smooth_light(seed) for seed in range(6)], range(9000, 9240, 40)
    path = write_clip(tmp_path / name, lights, times=times, options={"g": "3"})
    path.write_bytes(path.read_bytes()[cut:])
    clip, kept = tonewright.read_video(path), lights[3:] if cut else lights
    assert [frame.time * clip.timing.tick * 25 for frame in clip.frames()] == [*range(len(kept))]
    assert max(map(error_of, clip, kept)) < 0.015


def test_a_broadcast_whose_clock_jumps_is_refused(tmp_path):
    path = write_clip(tmp_path / "a.ts", [LIGHT] * 6, times=[0, 40, 80, 120, 60_000, 60_040])
    with pytest.raises(FileError, match="timestamps that jump"):
        list(tonewright.read_video(path))


@pytest.mark.parametrize("blank", [slice(0.5, 1), slice(0.4, 0.8)])
@pytest.mark.parametrize(
    ("name", "codec", "muxing"),
    [
        ("a.mkv", "libx264", None),
        ("a.mkv", "libx264", {"live": "1"}),
        ("a.webm", "libsvtav1", None),
        ("a.mp4", "libx264", {"movflags": "frag_every_frame+empty_moov"}),
        ("a.mp4", "libsvtav1", {"movflags": "faststart"}),
        ("a.ts", "libx264", None),
        ("a.m2ts", "libx264", None),
    ],
)
def test_a_clip_that_is_partly_zeros_is_refused(tmp_path, name, codec, muxing, blank):
    lights = [smooth_light(seed) for seed in range(12)]
    path = write_clip(tmp_path / name, lights, codec=codec, muxing=muxing)
    data = np.fromfile(path, np.uint8)
    data[int(blank.start * len(data)) : int(blank.stop * len(data))] = 0
    data.tofile(path)
    with pytest.raises(FileError, match="damaged"):
        list(tonewright.read_video(path))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_frames_come_upright(tmp_path, quarters, mirrored):
    path = write_clip(tmp_path / "a.mov", [LIGHT], turn=(90 * quarters, mirrored))
    shown = np.rot90(LIGHT, quarters)
    assert error_of(first_scene(path), shown[:, ::-1] if mirrored else shown) < 0.015


@pytest.mark.parametrize(
    ("codec", "pixel_format"), [("ffv1", "bgra"), ("ffv1", "gbrp10le"), ("ffv1", "yuva444p10le")]
)
def test_rgb_and_alpha_are_read(tmp_path, codec, pixel_format):
    pixels = np.full((16, 32, 4), (200, 100, 50, 128), np.uint8)
    with av.open(tmp_path / "a.mkv", "w") as file:
        video = file.add_stream(codec, 25, width=32, height=16, pix_fmt=pixel_format)
        file.mux([*video.encode(av.VideoFrame.from_ndarray(pixels, "rgba")), *video.encode(None)])
    scene = first_scene(tmp_path / "a.mkv")
    alpha = 1 if scene.alpha is None else scene.alpha[0, 0]
    assert alpha == pytest.approx(0.5 if "a" in pixel_format else 1, abs=0.01)
    assert 255 * signal_of(scene.rgb[8, 8] / alpha, "sdr") == pytest.approx([200, 100, 50], abs=2)


def test_wide_pixels_become_square(tmp_path):
    scene = first_scene(write_clip(tmp_path / "a.mp4", [LIGHT], aspect=2, turn=(90,)))
    assert error_of(scene, np.rot90(smooth_light(shape=(64, 192)))) < 0.03


def test_interlaced_frames_are_not_combed(tmp_path):
    lights = [np.full_like(LIGHT, 0.1) for _ in range(4)]
    for number, light in enumerate(lights):
        light[::2, 16 * number :][:, :8] = light[1::2, 16 * number + 8 :][:, :8] = 0.8
    options = {"qp": "10", "x264-params": "tff=1"}
    path = write_clip(tmp_path / "a.mp4", lights, "sdr", options=options)
    frames = list(tonewright.read_video(path).frames())
    assert [frame.time for frame in frames] == [0, 640, 1280, 1920]
    assert np.abs(np.diff(frames[1].scene().rgb, axis=0)).mean() < 0.01


@pytest.mark.parametrize("kept", [0.02, 0.5, 0.97])
@pytest.mark.parametrize(
    ("name", "muxing"),
    [
        ("a.mp4", None),
        ("a.mov", {"movflags": "faststart"}),
        ("a.mp4", {"movflags": "frag_every_frame+empty_moov+skip_trailer"}),
        ("a.mkv", None),
    ],
)
def test_a_truncated_clip_is_refused(tmp_path, name, muxing, kept):
    path = write_clip(tmp_path / name, [smooth_light(seed) for seed in range(5)], muxing=muxing)
    assert len(list(tonewright.read_video(path))) == 5
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(FileError, match="truncated"):
        list(tonewright.read_video(path))


def test_a_recording_of_unknown_length_and_one_with_a_trailer_are_whole(tmp_path):
    live = write_clip(tmp_path / "a.mkv", [LIGHT] * 3, muxing={"live": "1"})
    phone = write_clip(tmp_path / "a.mp4", [LIGHT] * 3)
    phone.write_bytes(phone.read_bytes() + b"\0\1\0\0SEFH of a phone's maker")
    assert [len(list(tonewright.read_video(path))) for path in (live, phone)] == [3, 3]


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (b"ffconcat version 1.0\nfile b.mp4\n", "not an MP4")]
)
def test_what_is_no_video_is_named(tmp_path, content, cause):
    write_clip(tmp_path / "b.mp4", [LIGHT])
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(FileError, match=cause):
        tonewright.read_video(tmp_path / "a.mp4")
