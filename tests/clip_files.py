"""Write small clips by the standards' own formulas, and read videos back."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import cv2
import numpy as np
from av.subtitles.subtitle import SubtitleSet

HEIGHT, WIDTH = 64, 96
TO_REC2020 = np.array(
    [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
)
LOSSLESS = {
    "libx264": {"qp": "0", "preset": "ultrafast"},
    "libx265": {"preset": "ultrafast", "x265-params": "lossless=1:log-level=none"},
    "libsvtav1": {"preset": "12", "crf": "1"},
}
TAGS = {"pq": (9, 16, 9), "hlg": (9, 18, 9), "sdr": (1, 1, 1), "sd": (6, 6, 6)}
MILLISECOND = Fraction(1, 1000)
ASS_HEADER = (
    b"[Script Info]\nScriptType: v4.00+\n\n[Events]\nFormat: Layer, Start, End, Style, Text\n"
)


def smooth_light(seed=0, brightest=4.0, shape=(HEIGHT, WIDTH)):
    """Gentle colours over a wide range, which subsampled chroma hardly changes."""
    rng = np.random.default_rng(seed)
    level, tint = (
        cv2.resize(rng.uniform(size=size), shape[::-1], interpolation=cv2.INTER_CUBIC)
        for size in ((5, 7), (2, 3, 3))
    )
    return np.float32(brightest * 0.003 ** (1 - level.clip(0, 1))[..., None] * (0.5 + tint / 2))


def signal_of(light, curve):
    if curve == "pq":
        power = (light @ TO_REC2020.T * 203 / 10000) ** (2610 / 16384)
        return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    if curve == "hlg":
        shown = light @ TO_REC2020.T * 203 / 1000
        scene = shown * np.maximum(shown @ [0.2627, 0.678, 0.0593], 1e-9)[..., None] ** (-1 / 6)
        upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
        return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def frame_of(light, curve, full_range):
    red, blue = {"sdr": (0.2126, 0.0722), "sd": (0.299, 0.114)}.get(curve, (0.2627, 0.0593))
    rgb = signal_of(np.float64(light), curve)
    luma = rgb @ [red, 1 - red - blue, blue]
    chroma = [(rgb[..., 2] - luma) / (2 - 2 * blue), (rgb[..., 0] - luma) / (2 - 2 * red)]
    # Sited on the left column, between the two rows.
    chroma = [(each[::2, ::2] + each[1::2, ::2]) / 2 for each in chroma]
    codes = [1023 * luma if full_range else 64 + 876 * luma]
    codes += [512 + (1023 if full_range else 896) * each for each in chroma]
    frame = av.VideoFrame(*luma.shape[::-1], "yuv420p10le")
    for plane, values in zip(frame.planes, codes, strict=True):
        rows = np.frombuffer(plane, np.uint16).reshape(plane.height, -1)
        rows[:, : plane.width] = values.round().clip(0, 1023)
    return frame


def write_clip(
    path,
    lights,
    curve="pq",
    *,
    codec="libx264",
    options=None,
    full_range=False,
    tagged=True,
    times=None,
    turn=None,
    aspect=1,
    sound=None,
    layout="mono",
    sound_start=0,
    subtitles=None,
    caption="Hyvää päivää",
    timecode=None,
    chapters=(),
    tags=None,
    muxing=None,
):
    """`times` are in milliseconds. The sound's last channel beeps from 0.2 s on."""
    times = times or range(0, 40 * len(lights), 40)
    with av.open(str(path), "w", container_options=muxing) as file:
        video = file.add_stream(codec, 25, LOSSLESS[codec] | (options or {}), time_base=MILLISECOND)
        context = video.codec_context
        context.height, context.width = lights[0].shape[:2]
        context.pix_fmt, context.color_range = "yuv420p10le", 2 if full_range else 1
        context.sample_aspect_ratio = Fraction(aspect)
        if tagged:
            context.color_primaries, context.color_trc, context.colorspace = TAGS[curve]
        if timecode:
            video.metadata["timecode"] = timecode
        if turn:
            video.set_display_rotation(*turn)
        # Under root, SVT-AV1 gives the thread that opens it real-time priority for good.
        if codec == "libsvtav1":
            with ThreadPoolExecutor(1) as spare:
                spare.submit(video.codec_context.open).result()
        audio = sound and file.add_stream(sound, 48000, layout=layout)
        text = subtitles and file.add_stream(subtitles, time_base=MILLISECOND)
        for track in filter(None, (audio, text)):
            track.metadata["language"] = "fin"
        if text:
            text.codec_context.subtitle_header = ASS_HEADER
        file.metadata.update(tags or {})
        file.set_chapters([
            {"id": n, "start": 200 * n, "end": 200 * n + 200, "time_base": MILLISECOND,
             "metadata": {"title": title}}
            for n, title in enumerate(chapters)
        ])  # fmt: skip
        for light, time in zip([*lights, None], [*times, None], strict=True):
            frame = None if light is None else frame_of(light, curve, full_range)
            if frame:
                frame.pts, frame.time_base = time, MILLISECOND
            for packet in video.encode(frame):
                packet.duration = 40
                packet.dts = packet.pts if len(lights) <= 2 else packet.dts
                file.mux(packet)
        if audio:
            seconds = np.arange(19200) / 48000
            wave = np.float32(0.5 * np.sin(6000 * seconds) * (seconds >= 0.2))
            waves = np.zeros((av.AudioLayout(layout).nb_channels, len(wave)), np.float32)
            waves[-1] = wave
            samples = av.AudioFrame.from_ndarray(waves, "fltp", layout)
            samples.pts, samples.sample_rate, samples.time_base = (
                48 * sound_start,
                48000,
                Fraction(1, 48000),
            )
            file.mux([*audio.encode(samples), *audio.encode(None)])
        if text:
            line = SubtitleSet.create(f"0,0,Default,,0,0,0,,{caption}".encode(), 0, 150, 100)
            packet = text.codec_context.encode_subtitle(line)
            packet.stream, packet.time_base = text, MILLISECOND
            file.mux(packet)
    return path


def decoded(path):
    with av.open(str(path)) as file:
        return list(file.decode(video=0))


def pictures_in(path):
    """Limited-range BT.709 as levels from 0 to 255. FFmpeg's own conversion rounds down."""
    pictures = []
    for frame in decoded(path):
        codes = frame.to_ndarray(format="yuv444p16le", channel_last=True) / 256
        luma, blue, red = np.moveaxis((codes - [16, 128, 128]) / [219, 224, 224], 2, 0)
        green = luma - 0.18732 * blue - 0.46812 * red
        pictures.append(255 * np.dstack([luma + 1.5748 * red, green, luma + 1.8556 * blue]))
    return np.array(pictures)


def with_box(path, kind, content):
    """A box for the video's description takes the place of its colour tags."""
    data = bytearray(path.read_bytes())
    box, index = (8 + len(content)).to_bytes(4) + kind + content, data.rindex(b"moov")
    start = data.index(b"colr", index) - 4
    old = int.from_bytes(data[start : start + 4])
    data[start : start + old] = box
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(parent, index) - 4
        data[at : at + 4] = (int.from_bytes(data[at : at + 4]) + len(box) - old).to_bytes(4)
    path.write_bytes(data)
    return path
