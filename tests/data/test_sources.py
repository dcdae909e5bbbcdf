"""Downloads, against a server on this machine."""

import hashlib
import shutil
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from soundcheck.data import sources
from soundcheck.data.settings import DataSettings
from soundcheck.data.sources import locate
from soundcheck.system.errors import DataMissing, UserError

CONTENT = b"ann,Low\n"
WRONG = "md5:" + "0" * 32


def checksum(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Flaky(SimpleHTTPRequestHandler):
    """Cuts or stalls an answer for each file in its folder that says so."""

    def copyfile(self, source, out):
        if mishap := next(Path(self.directory).glob("mishap-*"), None):
            mishap.unlink()
            out.write(source.read(3))
            time.sleep(2 if "stall" in mishap.name else 0)
        else:
            super().copyfile(source, out)


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Makes the settings that download a file of tmp_path/site into tmp_path/cache/set."""
    monkeypatch.setenv("SOUNDCHECK_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(sources, "PAUSE", 0), monkeypatch.setattr(sources, "TIMEOUT", 0.5)
    (tmp_path / "site/inner").mkdir(parents=True)
    (tmp_path / "site/inner/plays.csv").write_bytes(CONTENT)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Flaky, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    def settings(address, pinned, file="plays.csv", **members):
        source = {"url": f"http://127.0.0.1:{server.server_port}/{address}", "checksum": pinned, "members": members}
        return DataSettings(files=file, download={"folder": "set", "sources": [source]})

    yield settings
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once_and_checked_each_time(published, tmp_path):
    settings = published("inner/plays.csv", checksum(CONTENT))
    with pytest.raises(DataMissing, match=r"plays\.csv is not here yet"):
        locate(settings, tmp_path, download=False)
    [path] = locate(settings, tmp_path, download=True)
    assert list((tmp_path / "cache/set").iterdir()) == [path] and path.read_bytes() == CONTENT
    (tmp_path / "site/inner/plays.csv").unlink()
    assert locate(settings, tmp_path, download=True) == [path]
    path.write_text("edited")
    with pytest.raises(UserError, match=r"wrong checksum.*delete it"):
        locate(settings, tmp_path, download=True)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_members_of_an_archive(published, tmp_path, kind):
    archive = tmp_path / "site/all"
    shutil.move(shutil.make_archive(tmp_path / "all", kind, tmp_path / "site", "inner"), archive)

    def fetch(member, pinned):
        return locate(published("all", checksum(archive.read_bytes()), member, **{member: pinned}), tmp_path, True)

    with pytest.raises(UserError, match="correct `members`"):
        fetch("other.csv", None)
    with pytest.raises(UserError, match="wrong checksum"):
        fetch("inner/plays.csv", WRONG)
    assert not list((tmp_path / "cache/set").iterdir())
    assert fetch("inner/plays.csv", checksum(CONTENT))[0].read_bytes() == CONTENT


@pytest.mark.parametrize(("address", "message"), [("inner/plays.csv", "wrong checksum"), ("plays.csv", "HTTP 404")])
def test_a_failed_download_leaves_nothing(published, tmp_path, address, message):
    with pytest.raises(UserError, match=message):
        locate(published(address, WRONG), tmp_path, download=True)
    assert not list((tmp_path / "cache/set").iterdir())


def test_a_missing_file_of_ones_own(tmp_path):
    with pytest.raises(DataMissing, match=r"plays\.csv does not exist"):
        locate(DataSettings(files="plays.csv"), tmp_path, download=True)


@pytest.mark.parametrize("mishap", ["cut", "stall"])
def test_a_broken_download_is_tried_three_times(published, tmp_path, mishap):
    settings = published("inner/plays.csv", checksum(CONTENT))
    for n in range(5):
        (tmp_path / "site" / f"mishap-{mishap}-{n}").touch()
    with pytest.raises(DataMissing, match="could not be downloaded"):
        locate(settings, tmp_path, download=True)
    assert len(list(tmp_path.glob("site/mishap-*"))) == 2
    assert locate(settings, tmp_path, download=True)[0].read_bytes() == CONTENT
