import hashlib

import pytest

from tonewright.errors import FileError
from tonewright.io.checksum import digest, digest_ahead


def test_the_digest_is_the_sha256_of_the_contents_in_order(tmp_path):
    contents = {tmp_path / "long": bytes(range(251)) * 40_000, tmp_path / "short": b"end"}
    for path, content in contents.items():
        path.write_bytes(content)
        assert digest_ahead(path).result() == hashlib.sha256(content).hexdigest()
    assert digest(list(contents)) == hashlib.sha256(b"".join(contents.values())).hexdigest()


def test_a_digest_made_ahead_keeps_its_error(tmp_path):
    with pytest.raises(FileError, match="No such file"):
        digest_ahead(tmp_path / "missing.exr").result()
