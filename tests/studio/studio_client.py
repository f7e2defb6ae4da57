"""What the studio's tests share: a client like the page, small scenes, and a slow operator."""

import http.client
import json
import shlex
import subprocess
import sys
import threading
import time
from urllib.parse import quote, urlsplit

import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

from tonewright import progress
from tonewright.image.rgb import linear_to_srgb
from tonewright.operators.curve import CurveOperator
from tonewright.tone.look import Look

# The quickest operator, for tests in which the operator does not matter.
CURVE = {"operator": "curve"}
BLACK_AND_WHITE = Look(curve=(0, 0.65, 1), detail=1.3, saturation=0).to_bytes()


class Client:
    def __init__(self, address):
        self.address, self.port = address, urlsplit(address).port
        self.token = address.partition("?token=")[2]

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def send(self, method, path, body=None, **headers):
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        connection = self.connect()
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        response.content = response.read()
        connection.close()
        return response

    def call(self, method, path, body=None):
        response = self.send(method, f"/api/{path}", body)
        assert response.status == 200, response.content
        return json.loads(response.content)

    def refusal(self, method, path, body=None, status=400):
        response = self.send(method, f"/api/{path}", body)
        assert response.status == status, response.content[:200]
        return json.loads(response.content)["error"]

    def listed(self, kind="pictures"):
        return {each["name"]: each["key"] for each in self.call("GET", "library")[kind]}

    def upload(self, name, content):
        return self.call("POST", f"uploads?name={quote(name, safe='')}", content)

    def edit(self, picture, changes):
        """Gives what could not be saved."""
        return self.call("POST", "edits", {"changes": {picture: changes}})["problems"]

    def merge(self, *names):
        bracket = {"frames": [self.listed()[name] for name in names], "grouping": "merged"}
        return self.call("POST", "brackets", {"brackets": [bracket]})[0]["key"]

    def export(self, asked):
        return self.report(self.call("POST", "exports", asked))

    def collect(self, *keys, **options):
        return self.call("POST", "exports/collect", {"own": keys, **options})

    def report(self, key):
        """Waits for a queued export to end."""
        return eventually(lambda: self.collect(key)["reports"])[key]

    def frame(self, picture, edit=CURVE, **view):
        """The RGBA pixels, and what the server says of them."""
        response = self.send("POST", "/api/frame", view_of(picture, edit, **view))
        assert response.status == 200, response.content
        facts = json.loads(response.headers["Tonewright-Frame"])
        return np.frombuffer(response.content, np.uint8).reshape(*facts["pixels"][::-1], 4), facts


def view_of(picture, edit=CURVE, **view):
    return {"edit": {"picture": picture, "settings": edit}, "width": 4000, "height": 4000, **view}


def request(keys, edit=CURVE, **options):
    return {"edits": [{"picture": key, "settings": dict(edit)} for key in keys], **options}


def run_command(cli, commands, folder):
    """Quicker than a shell, for commands with ordinary names."""
    for line in commands.splitlines():
        done = cli(*shlex.split(line)[1:], cwd=folder)
        assert done.returncode == 0, done.stderr


def run_in_shell(commands, folder):
    """As if pasted into bash."""
    program = f'tonewright() {{ {shlex.quote(sys.executable)} -m tonewright "$@"; }}'
    script = f"set -e\n{program}\n{commands}"
    done = subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr


def save_bracket(folder, rgb, *, exif=True, suffix=".jpg"):
    folder.mkdir(exist_ok=True)
    frames = []
    for index, exposure in enumerate([1, 1 / 4, 4]):
        tags = Image.Exif()
        if exif:
            tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ExposureTime] = IFDRational(exposure / 64)
        light = rgb * (0.18 * exposure / np.median(rgb))
        codes = (255 * linear_to_srgb(light.clip(0, 1))).round().astype(np.uint8)
        frames.append(folder / f"shot{index}{suffix}")
        Image.fromarray(codes).save(frames[-1], exif=tags.tobytes(), quality=95)
    return frames


def eventually(condition, seen=lambda: ""):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, f"it never happened: {seen()!r}"
        time.sleep(0.03)
    return result


class HeldOperator(CurveOperator):
    """Stays a quarter done, reporting all the while, until it is released or cancelled."""

    def __init__(self):
        self.released, self.running, self.finished = threading.Event(), False, 0

    def __call__(self, scene):
        self.running = True
        try:
            while not self.released.wait(0.01):
                progress.report("Painting", 1, 4)
        finally:
            self.running = False
        self.finished += 1
        return super().__call__(scene)
