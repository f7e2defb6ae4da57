"""Video beside FFmpeg's fixed curve: time, bytes, memory, and error against finished pictures.

    python benchmarks/video.py speed CLIP_OR_PANORAMA
    python benchmarks/video.py sequence PANORAMA
    python benchmarks/video.py memory PANORAMA
    python benchmarks/video.py error PAIRS_FOLDER

FFmpeg, with zscale and x265, makes the HDR clips and is the peer. A missed target is status 1.
"""

import itertools
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import typer
from speed_runs import Cost, process, race

from tonewright import read, read_video, write
from tonewright.arrays import Array
from tonewright.image.panorama import perspective_view
from tonewright.image.rgb import luminance
from tonewright.image.rows import whole
from tonewright.io.video.formats import CLIP_SUFFIXES, CODECS
from tonewright.jobs.settings import Settings
from tonewright.jobs.video.frames import FrameMapper, Series
from tonewright.metrics.guards import luma
from tonewright.operators.registry import load_operator

FFMPEG = ["ffmpeg", "-v", "error", "-y"]
TONEWRIGHT = [sys.executable, "-m", "tonewright", "map"]
HABLE = (
    "zscale=t=linear:npl=100,format=gbrpf32le,zscale=p=bt709,tonemap=hable:desat=0,"
    "zscale=t=bt709:m=bt709:r=tv"
)
X265 = ["-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "log-level=none:crf=16"]
JUDGED_EVERY = 17  # frames; a prime, so that every kind of coded frame is among them
TRANSFERS = {"PQ": "smpte2084", "HLG": "arib-std-b67"}
MOST_TIME, MOST_BYTES, MOST_MEGABYTES, MOST_GROWTH = 0.75, 1.15, 1500, 1.1
MOST_FOR_SEQUENCE = 1.3

app = typer.Typer(add_completion=False)


def peer(clip: Path, target: Path, *options: str, filters: str = HABLE) -> list[str | Path]:
    x264 = ["-c:v", "libx264", "-preset", "veryfast", "-vsync", "passthrough", *options]
    return [*FFMPEG, "-i", clip, "-vf", f"{filters},format=yuv420p", *x264, target]


def write_hdr_clip(path: Path, frames: Iterable[Array], size: tuple[int, int], curve: str) -> None:
    """10-bit HEVC from linear Rec. 709 in which 1 is 203 cd/m2, for a display of 1000."""
    convert = (
        f"zscale=tin=linear:pin=bt709:min=gbr:npl=1000:t={TRANSFERS[curve]}:p=bt2020:m=bt2020nc:"
        "r=tv,format=yuv420p10le"
    )
    command = [*FFMPEG, "-f", "rawvideo", "-pix_fmt", "gbrpf32le", "-s", "{}x{}".format(*size)]
    command += ["-r", "30", "-i", "-", "-vf", convert, *X265, str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        for frame in frames:
            planes = np.moveaxis(frame, 2, 0)[[1, 2, 0]] * np.float32(0.203)
            encoder.stdin.write(planes.clip(0, 10 if curve == "PQ" else 1).tobytes())
    if encoder.returncode:
        raise SystemExit("FFmpeg could not write the clip")


def pan(panorama: Path, size: tuple[int, int], count: int) -> Iterator[Array]:
    """Along the horizon, with fine texture in place of what enlarging lacks."""
    (width, height), light = size, np.asarray(read(panorama))
    horizon = light[len(light) // 4 : -len(light) // 4] * np.float32(0.18 / np.median(light))
    world = cv2.resize(horizon.clip(0, 20), (2 * width, height))
    texture = np.random.default_rng(0).standard_normal(world.shape[:2], np.float32)
    world *= np.exp(0.25 * cv2.GaussianBlur(texture, (0, 0), 1.2))[..., None]
    return (world[:, frame * width // 300 :][:, :width] for frame in range(count))


def pan_clip(folder: str, panorama: Path, height: int, frames: int) -> Path:
    """A second's pan, repeated: making the clip is slower than mapping it."""
    size, second, clip = (
        (height * 16 // 9, height),
        Path(folder, "s.mp4"),
        Path(folder, f"{frames}.mp4"),
    )
    if not second.exists():
        write_hdr_clip(second, pan(panorama, size, 30), size, "PQ")
    loop = ["-stream_loop", "-1", "-i", second, "-frames:v", str(frames), "-c", "copy", clip]
    subprocess.run([*FFMPEG, *loop], check=True)
    return clip


def phone_clip(folder: str, source: Path, frames: int) -> Path:
    """The clip as a phone records it: 10-bit HEVC whose short side is 1080, looped if need be."""
    clip, enlarge = (
        Path(folder, "phone.mp4"),
        "scale=1080:1080:force_original_aspect_ratio=increase",
    )
    command = [*FFMPEG, "-stream_loop", "-1", "-i", source, "-an", "-frames:v", str(frames)]
    command += ["-vf", enlarge, "-vsync", "passthrough", *X265, clip]
    subprocess.run(command, check=True)
    return clip


def judged_luma(video: Path, shape: tuple[int, int], filters: str = "null") -> Array:
    """In 8-bit levels, as 10 bits hold them: the frames that are judged, after these filters."""
    chain = f"select=not(mod(n\\,{JUDGED_EVERY})),{filters},format=yuv420p10le,extractplanes=y"
    command = [*FFMPEG, "-i", video, "-vf", chain, "-vsync", "passthrough", "-f", "rawvideo", "-"]
    codes = subprocess.run(command, capture_output=True, check=True).stdout
    return np.frombuffer(codes, np.uint16).reshape(-1, *shape) / np.float32(4)


def mapped_luma(clip: Path) -> Array:
    """The same of Tonewright's pictures, with every pixel mapped and no grain."""
    mapper = FrameMapper(load_operator(), Settings(), None)
    frames = itertools.islice(
        Series.of_clip(read_video(clip)).steadied(mapper), 0, None, JUDGED_EVERY
    )
    pictures = (whole(mapper.render(item, metering, np.float32)[0]) for item, metering in frames)
    return np.array([16 + 219 * luminance(picture) for picture in pictures])


def coding_loss(found: Array, wanted: Array) -> tuple[float, float]:
    """The RMS error of luma, and the share of the smooth areas that has turned into flat bands."""
    flat = smooth = 0
    for coded, exact in zip(found, wanted, strict=True):
        is_smooth = cv2.blur(np.abs(exact - cv2.GaussianBlur(exact, (0, 0), 3)), (31, 31)) < 0.3
        is_flat = cv2.morphologyEx(coded, cv2.MORPH_GRADIENT, np.ones((8, 8))) == 0
        flat, smooth = flat + (is_flat & is_smooth).sum(), smooth + is_smooth.sum()
    return np.sqrt(np.mean((found - wanted) ** 2)), flat / max(smooth, 1)


@app.command()
def speed(source: Path, frames: int = 120, rounds: int = 2) -> None:
    """Time, bytes and error of whole processes at 1080p: on a clip, or a pan across a panorama."""
    h264 = CODECS["h264"]
    alike = ["-crf", str(h264.rate_factors[1]), "-x264-params", h264.options["x264-params"]]
    with tempfile.TemporaryDirectory() as folder:
        if source.suffix.lower() in CLIP_SUFFIXES:
            clip = phone_clip(folder, source, frames)
        else:
            clip = pan_clip(folder, source, 1080, frames)
        # Each is judged against its own picture before coding.
        ours, video = mapped_luma(clip), Path(folder, "out.mp4")
        hable, unmapped = (judged_luma(clip, ours.shape[1:], each) for each in (HABLE, "null"))
        rows = {
            "Tonewright": ([*TONEWRIGHT, clip, "-o", video], ours),
            "FFmpeg, rate factor 18": (peer(clip, video, "-crf", "18"), hable),
            "FFmpeg, x264 set as Tonewright's": (peer(clip, video, *alike), hable),
            "FFmpeg, its default rate factor": (peer(clip, video), hable),
            "Floor: no mapping, x264 as Tonewright's": (
                peer(clip, video, *alike, filters="null"),
                unmapped,
            ),
        }
        files = {}

        def run(name: str) -> Cost:
            command, wanted = rows[name]
            cost = process(*command)
            if name not in files:
                found = judged_luma(video, wanted.shape[1:])
                files[name] = video.stat().st_size, *coding_loss(found, wanted)
            video.unlink()
            return cost

        costs = race([partial(run, name) for name in rows], rounds, warm=False)
    print("| Command | Seconds | CPU seconds | Peak MB | File MB | Error | Banded |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for (name, (size, loss, banded)), cost in zip(files.items(), costs, strict=True):
        print(
            f"| {name} | {cost.seconds:.1f} | {cost.cpu_seconds:.1f} | {cost.megabytes:.0f} "
            f"| {size / 1e6:.2f} | {loss:.2f} | {100 * banded:.0f} % |"
        )
    sizes = [size for size, *_ in files.values()]
    time, size = costs[0].seconds / costs[1].seconds, sizes[0] / sizes[1]
    print(f"\nOver FFmpeg at 18: {time:.2f} of its time, {size:.2f} of its bytes")
    raise typer.Exit(time > MOST_TIME or size > MOST_BYTES)


@app.command()
def sequence(panorama: Path, frames: int = 100, side: int = 64, rounds: int = 2) -> None:
    """What `--sequence` adds to mapping tiny frames, where the cost of each frame shows most."""
    light = np.asarray(read(panorama))
    with tempfile.TemporaryDirectory() as folder:
        shot, pictures = Path(folder, "shot"), Path(folder, "pictures")
        shot.mkdir()
        for frame in range(frames):
            write(shot / f"{frame}.exr", perspective_view(light, side, frame / 100, 0, 1.2))

        def run(*options: str) -> Cost:
            cost = process(*TONEWRIGHT, shot, "-o", pictures, *options)
            shutil.rmtree(pictures)
            return cost

        plain, steadied = race([run, partial(run, "--sequence")], rounds, warm=False)
    print("| Mapping | Seconds | CPU seconds |\n|---|--:|--:|")
    for name, cost in (("Frame by frame", plain), ("`--sequence`", steadied)):
        print(f"| {name} | {cost.seconds:.1f} | {cost.cpu_seconds:.1f} |")
    ratios = steadied.seconds / plain.seconds, steadied.cpu_seconds / plain.cpu_seconds
    print("| Ratio | {:.2f} | {:.2f} |".format(*ratios))
    raise typer.Exit(max(ratios) > MOST_FOR_SEQUENCE)


@app.command()
def memory(panorama: Path, frames: int = 60, height: int = 2160, codec: str = "h264") -> None:
    """The peak for a clip, and for one three times as long."""
    print("| Frames | Peak MB |\n|--:|--:|")
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (frames, 3 * frames):
            clip, target = pan_clip(folder, panorama, height, count), Path(folder, "ours.mkv")
            peaks.append(process(*TONEWRIGHT, clip, "--codec", codec, output=target).megabytes)
            print(f"| {count} | {peaks[-1]:.0f} |")
    raise typer.Exit(max(peaks) > MOST_MEGABYTES or peaks[1] > MOST_GROWTH * peaks[0])


def shown_luma(video: Path, size: tuple[int, int]) -> Array:
    command = [*FFMPEG, "-i", video, "-frames:v", "1", "-pix_fmt", "yuv420p", "-f", "rawvideo", "-"]
    codes = np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, np.uint8)
    planes = np.split(np.float32(codes), np.array([4, 5]) * len(codes) // 6)
    grey = (planes[0].reshape(size[::-1]) - 16) / 219
    blue, red = (
        (cv2.resize(each.reshape(size[1] // 2, -1), size) - 128) / 224 for each in planes[1:]
    )
    rgb = [grey + 1.5748 * red, grey - 0.18732 * blue - 0.46812 * red, grey + 1.8556 * blue]
    return luma(255 * np.dstack(rgb).clip(0, 1))


@app.command()
def error(pairs: Path, width: int = 640) -> None:
    """Each NAME.exr as a clip, against NAME.jpg: the mean absolute difference of luma."""
    print("| Clips | Tonewright | FFmpeg, hable | Tonewright is closer |\n|---|--:|--:|--:|")
    is_closer = True
    for curve in TRANSFERS:
        with tempfile.TemporaryDirectory() as folder:
            finished = {}
            for path in sorted(pairs.glob("*.exr")):
                light, picture = (
                    np.asarray(read(path)),
                    cv2.imread(path.with_suffix(".jpg"))[..., ::-1],
                )
                size = width, 2 * round(width * len(light) / light.shape[1] / 2)
                shrink = partial(cv2.resize, dsize=size, interpolation=cv2.INTER_AREA)
                clip = Path(folder, f"{path.stem}.mkv")
                write_hdr_clip(clip, [shrink(light)] * 3, size, curve)
                finished[clip] = luma(np.float32(shrink(picture)))
            process(*TONEWRIGHT, *finished)
            errors = []
            for clip, wanted in finished.items():
                videos = clip.with_name(f"{clip.stem}_toned.mp4"), clip.with_suffix(".mp4")
                process(*peer(clip, videos[1]))
                errors.append(
                    [np.abs(shown_luma(v, wanted.shape[::-1]) - wanted).mean() for v in videos]
                )
        ours, theirs = np.transpose(errors)
        wins = f"{(ours < theirs).sum()} of {len(ours)}"
        print(f"| {curve} | {ours.mean():.1f} | {theirs.mean():.1f} | {wins} |")
        is_closer &= ours.mean() < theirs.mean()
    raise typer.Exit(not is_closer)


if __name__ == "__main__":
    app()
