"""A dataset's file comes from the data folder, the cache or a download, and is always checked."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from forecast_harness import InputError
from forecast_harness.reading.fetch import fetch

CONTENT = b"date,flow\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def remote(tmp_path, monkeypatch):
    """A file on a loopback server, and its URL."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    path = tmp_path / "server" / "a.csv"
    path.parent.mkdir()
    path.write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=path.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield path, f"http://127.0.0.1:{server.server_port}/a.csv"
        server.shutdown()


def test_a_file_is_downloaded_once_and_never_into_the_data_folder(remote, cache, tmp_path):
    served, url = remote
    path = fetch("a.csv", url, SHA256, data_dir=tmp_path)
    served.unlink()
    assert fetch("a.csv", url, SHA256) == path
    assert path.is_relative_to(cache)
    assert path.read_bytes() == CONTENT


def test_a_damaged_copy_in_the_cache_is_replaced(remote):
    fetch("a.csv", remote[1], SHA256).write_text("cut")
    assert fetch("a.csv", remote[1], SHA256).read_bytes() == CONTENT


def test_the_data_folder_comes_first_and_may_be_named_by_the_environment(remote, monkeypatch):
    served, url = remote
    assert fetch("a.csv", url, SHA256, data_dir=served.parent) == served
    monkeypatch.setenv("FORECAST_HARNESS_DATA", str(served.parent))
    assert fetch("a.csv", url, SHA256) == served


def test_a_wrong_hash_is_refused_wherever_the_file_is(remote, cache):
    served, url = remote
    served.write_text("changed")
    with pytest.raises(InputError, match="SHA-256 hash is not"):
        fetch("a.csv", url, SHA256, data_dir=served.parent)
    with pytest.raises(InputError, match=r"download of a\.csv was refused"):
        fetch("a.csv", url, SHA256)
    assert not list(cache.rglob("a.csv"))


def test_a_failed_download_names_the_file_its_url_and_the_folder(remote, tmp_path):
    served, url = remote
    served.unlink()
    with pytest.raises(InputError) as error:
        fetch("a.csv", url, SHA256, data_dir=tmp_path)
    assert str(error.value).startswith("a.csv is not at hand and could not be downloaded (HTTP status 404)")
    assert f"Get it from {url} and put it in {tmp_path}" in str(error.value)
