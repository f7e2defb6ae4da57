"""Video beside FFmpeg's fixed curve: time, bytes, memory, and error against finished pictures.

    python benchmarks/video.py speed CLIP_OR_PANORAMA
    python benchmarks/video.py memory PANORAMA
    python benchmarks/video.py error PAIRS_FOLDER

FFmpeg, with zscale and x265, makes the HDR clips and is the peer. A missed target is status 1.
"""

import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import typer
from speed_runs import Cost, process, race

from tonewright import read
from tonewright.arrays import Floats
from tonewright.io.video.formats import CLIP_SUFFIXES, CODECS
from tonewright.io.video.reader import planes_of
from tonewright.metrics.guards import luma

FFMPEG = ["ffmpeg", "-v", "error", "-y"]
TONEWRIGHT = [sys.executable, "-m", "tonewright", "map"]
HABLE = (
    "zscale=t=linear:npl=100,format=gbrpf32le,zscale=p=bt709,tonemap=hable:desat=0,"
    "zscale=t=bt709:m=bt709:r=tv"
)
LOSSLESS = ["-c:v", "ffv1", "-vsync", "passthrough"]
TRANSFERS = {"PQ": "smpte2084", "HLG": "arib-std-b67"}
MOST_TIME, MOST_BYTES, MOST_MEGABYTES, MOST_GROWTH = 0.75, 1.15, 1500, 1.1

app = typer.Typer(add_completion=False)


def peer(clip: Path, target: Path, *options: str, filters: str = HABLE) -> list[str | Path]:
    x264 = ["-c:v", "libx264", "-preset", "veryfast", "-vsync", "passthrough", *options]
    return [*FFMPEG, "-i", clip, "-vf", f"{filters},format=yuv420p", *x264, target]


def write_hdr_clip(path: Path, frames: Iterable[Floats], size: tuple[int, int], curve: str) -> None:
    """10-bit HEVC from linear Rec. 709 in which 1 is 203 cd/m2, for a display of 1000."""
    convert = (
        f"zscale=tin=linear:pin=bt709:min=gbr:npl=1000:t={TRANSFERS[curve]}:p=bt2020:m=bt2020nc:"
        "r=tv,format=yuv420p10le"
    )
    command = [*FFMPEG, "-f", "rawvideo", "-pix_fmt", "gbrpf32le", "-s", "{}x{}".format(*size)]
    command += ["-r", "30", "-i", "-", "-vf", convert, "-c:v", "libx265", "-preset", "ultrafast"]
    command += ["-x265-params", "log-level=none:crf=16", str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        for frame in frames:
            planes = np.moveaxis(frame, 2, 0)[[1, 2, 0]] * np.float32(0.203)
            encoder.stdin.write(planes.clip(0, 10 if curve == "PQ" else 1).tobytes())
    if encoder.returncode:
        raise SystemExit("FFmpeg could not write the clip")


def pan(panorama: Path, size: tuple[int, int], count: int) -> Iterator[Floats]:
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


def luma_planes(video: Path) -> Iterator[Floats]:
    """Of every seventh frame, in 8-bit levels."""
    with av.open(video) as file:
        for frame in itertools.islice(file.decode(video=0), 0, None, 7):
            yield planes_of(frame)[0] / np.float32(2 ** (frame.format.components[0].bits - 8))


def coding_loss(video: Path, master: Path) -> tuple[float, float]:
    """The RMS error of luma, and the share of the smooth areas that has turned into flat bands."""
    squares, flat, smooth = [], 0, 0
    for found, wanted in zip(luma_planes(video), luma_planes(master), strict=True):
        squares.append(np.mean((found - wanted) ** 2))
        is_smooth = cv2.blur(np.abs(wanted - cv2.GaussianBlur(wanted, (0, 0), 3)), (31, 31)) < 0.3
        is_flat = cv2.morphologyEx(found, cv2.MORPH_GRADIENT, np.ones((8, 8))) == 0
        flat, smooth = flat + (is_flat & is_smooth).sum(), smooth + is_smooth.sum()
    return np.sqrt(np.mean(squares)), flat / max(smooth, 1)


@app.command()
def speed(source: Path, frames: int = 180, rounds: int = 2) -> None:
    """Time, bytes and error of whole processes, on a clip or on a pan across a panorama."""
    h264 = CODECS["h264"]
    alike = ["-crf", str(h264.rate_factors[1]), "-x264-params", h264.options["x264-params"]]
    with tempfile.TemporaryDirectory() as folder:
        is_clip = source.suffix.lower() in CLIP_SUFFIXES
        clip = source if is_clip else pan_clip(folder, source, 1080, frames)
        video, masters = Path(folder, "out.mp4"), []
        # Each is judged against its own picture in 10 bits, all but uncompressed.
        for command in (
            [*TONEWRIGHT, clip, "--codec=prores", "-o"],
            *(
                [*FFMPEG, "-i", clip, "-vf", f"{filters},format=yuv420p10le", *LOSSLESS]
                for filters in (HABLE, "null")
            ),
        ):
            masters.append(Path(folder, f"master{len(masters)}.mkv"))
            process(*command, masters[-1])
        rows = {
            "Tonewright": ([*TONEWRIGHT, clip, "-o", video], 0),
            "FFmpeg, rate factor 18": (peer(clip, video, "-crf", "18"), 1),
            "FFmpeg, x264 set as Tonewright's": (peer(clip, video, *alike), 1),
            "FFmpeg, its default rate factor": (peer(clip, video), 1),
            "Floor: no mapping, x264 as Tonewright's": (
                peer(clip, video, *alike, filters="null"),
                2,
            ),
        }
        files = {}

        def run(name: str) -> Cost:
            cost, (_, master) = process(*rows[name][0]), rows[name]
            if name not in files:
                files[name] = video.stat().st_size, *coding_loss(video, masters[master])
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
    ours, theirs, *_ = (size for size, *_ in files.values())
    time_ratio = costs[0].seconds / costs[1].seconds
    print(f"\nOver FFmpeg at 18: {time_ratio:.2f} of its time, {ours / theirs:.2f} of its bytes")
    raise typer.Exit(time_ratio > MOST_TIME or ours > MOST_BYTES * theirs)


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


def shown_luma(video: Path, size: tuple[int, int]) -> Floats:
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
