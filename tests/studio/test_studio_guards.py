import os
from urllib.parse import urlsplit

from studio_client import BLACK_AND_WHITE, eventually, request, view_of

from tonewright.studio import access


def kept_files(scratch):
    """Path.rglob would raise if the server removed a folder just as it was being entered."""
    return [name for _, _, names in os.walk(scratch) for name in names]


def test_only_the_studios_own_page_is_answered(start, folder):
    studio = start(folder)
    own, other_port = f"localhost:{studio.port}", f"127.0.0.1:{studio.port + 1}"
    export = {"edits": [{"picture": studio.listed()["room.exr"]}]}
    for headers in (
        {"Host": f"photos.example:{studio.port}"},
        {"Host": f"127.0.0.1.example:{studio.port}"},
        {"Host": other_port},
        {"Host": "127.0.0.1"},
        {"Origin": "https://photos.example"},
        {"Origin": f"http://{other_port}"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert studio.send("GET", "/", **headers).status == 403
        assert studio.send("GET", "/api/library", **headers).status == 403
        assert studio.send("POST", "/api/exports", export, **headers).status == 403
    assert not list(folder.glob("*.jpg"))
    page = studio.send("GET", "/", Host=own, Origin=f"http://{own}", Sec_Fetch_Site="same-origin")
    assert page.status == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_it_listens_on_loopback_alone():
    with access.Listener(0) as listening:
        assert listening.getsockname()[0] == "127.0.0.1"


def test_without_the_token_nothing_is_seen_or_exported(start, folder):
    studio = start(folder)
    export = request([studio.listed()["room.exr"]], destination="download")
    download = f"/api/downloads/{studio.export(export)['download']}"
    for token in ("", "None", studio.token[:-1], start(folder).token, "%C3%A9"):
        for path in ("/", "/index.html", "/api/library", "/api/news", download):
            assert studio.send("GET", path, Authorization=f"Bearer {token}").status == 403
            assert studio.send("GET", f"{path}?token={token}", Authorization="").status == 403
        assert studio.send("POST", "/api/exports", export, Authorization=token).status == 403
    assert studio.send("GET", f"{download}?token={studio.token}", Authorization="").status == 200


def test_the_address_on_the_browsers_command_line_works_once(start):
    studio = start()
    query = urlsplit(studio.listener.launch_address()).query
    assert studio.token not in query
    first, second = (studio.send("GET", f"/?{query}", Authorization="") for _ in range(2))
    assert (first.status, first.headers["Location"], second.status) == (303, studio.address, 403)


def test_a_path_is_never_a_key_and_the_page_folder_has_no_way_out(start, folder):
    studio = start(folder / "room.exr")
    assert list(studio.listed()) == ["room.exr"]
    for key in ("mirror.hdr", "../shoot/mirror.hdr", str(folder / "mirror.hdr")):
        assert studio.refusal("POST", "frame", view_of(key)) == "that file is no longer open"
        assert "gone" in studio.refusal("GET", f"downloads/{key.replace('/', '_')}")
    for path in ("/../app.py", "/%2e%2e/app.py", "/..%2fapp.py", f"/{folder}/mirror.hdr"):
        assert studio.send("GET", path).status == 404


def test_links_that_lead_out_of_the_folder_are_not_followed(start, folder, tmp_path):
    outside = tmp_path / "shoot-private"
    outside.mkdir()
    secret = (folder / "mirror.hdr").rename(outside / "secret.hdr")
    (outside / "look").write_bytes(BLACK_AND_WHITE)
    links = {"out.hdr": secret, "look": outside / "look", "toned": outside, "in.exr": "room.exr"}
    for name, target in (links | {"loop.exr": "loop.exr"}).items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.exr")
    studio = start(folder)
    keys = studio.listed()
    assert (list(keys), studio.listed("models")) == (["in.exr", "room.exr"], {})
    assert studio.call("GET", "library")["linksLeftOut"] == 1

    export = request([keys["room.exr"]], destination="subfolder")
    assert "link" in studio.export(export)["outcomes"][0]["problem"]
    assert sorted(path.name for path in outside.iterdir()) == ["look", "secret.hdr"]

    (folder / "room.exr").unlink()
    (folder / "room.exr").symlink_to(secret)
    for path, body in (("frame", view_of(keys["room.exr"])), ("exports", export)):
        assert "leads out of the opened path" in studio.refusal("POST", path, body)


def test_the_users_own_files_cannot_be_removed(start, folder):
    studio = start(folder)
    assert "only a dropped file" in studio.refusal(
        "DELETE", f"pictures/{studio.listed()['room.exr']}"
    )
    assert len(list(folder.iterdir())) == 2


def test_a_refused_upload_says_why_and_leaves_nothing(start, scratch):
    studio = start()
    for name, content, message in (
        ("..%2Fa.exr", b"x", "plain file name"),
        ("..", b"x", "plain file name"),
        ("a%00.exr", b"x", "plain file name"),
        ("a" * 300 + ".exr", b"x", "cannot keep it: File name too long"),
        ("notes.txt", b"x", "notes.txt: not an image in a supported format, or a look"),
        ("look", BLACK_AND_WHITE[:-20], "look: the look is damaged"),
    ):
        assert message in studio.refusal("POST", f"uploads?name={name}", content)
    assert kept_files(scratch) == []


def test_uploads_are_limited_one_by_one_and_together(start, scratch):
    studio = start(upload_limit=10_000)
    too_large = studio.send("POST", "/api/uploads?name=a.exr", Content_Length="10001")
    assert too_large.status == 413, "it must be refused before any of it is sent"
    unmeasured = studio.send("POST", "/api/uploads?name=a.exr", Transfer_Encoding="chunked")
    assert unmeasured.status == 411
    assert studio.send("POST", "/api/exports", Content_Length=str(1 << 30)).status == 413
    keys = [studio.upload("a.exr", bytes([index]) * 10_000) for index in range(8)]
    assert "together" in studio.refusal("POST", "uploads?name=a.exr", b"x", status=413)
    studio.call("DELETE", f"pictures/{keys[0]}")
    studio.upload("a.exr", bytes(10_000))
    assert len(kept_files(scratch)) == 8


def test_an_upload_that_is_cut_short_leaves_nothing(start, scratch):
    studio = start()
    connection = studio.connect()
    connection.request(
        "POST", f"/api/uploads?name=a.exr&token={studio.token}", b"half", {"Content-Length": "8"}
    )
    eventually(lambda: kept_files(scratch))
    connection.close()
    eventually(lambda: not kept_files(scratch))
    assert studio.listed() == {}
