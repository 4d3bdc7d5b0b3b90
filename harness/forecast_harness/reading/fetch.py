"""Finds a dataset's files in a data folder or the cache, or else downloads them."""

import hashlib
import logging
import os
from pathlib import Path

from platformdirs import user_cache_path

from forecast_harness.errors import InputError

DATA_VARIABLE = "FORECAST_HARNESS_DATA"


def fetch(name: str, url: str, sha256: str | None = None, *, data_dir: Path | None = None) -> Path:
    """The path of a file whose hash, if one is given, has been checked. Data folders are never written to."""
    folder = data_dir or os.environ.get(DATA_VARIABLE)
    # A publisher's latest file may share its name with a pinned one.
    cache = user_cache_path("forecast-harness") / ("files" if sha256 else "unpinned")
    if folder:
        path = Path(folder) / name
        if path.is_file():
            if not _intact(path, sha256):
                raise InputError(
                    f"{path} is not the file that the dataset expects: its SHA-256 hash is not {sha256}. "
                    f"Replace it with {url}, or remove it to have it downloaded."
                )
            return path
        if not sha256 and path.suffix == ".zip" and path.with_suffix(".csv").is_file():
            return path.with_suffix(".csv")
    if not ((cache / name).is_file() and _intact(cache / name, sha256)):
        _download(name, url, sha256, cache, Path(folder or cache))
    return cache / name


def _intact(path: Path, sha256: str | None) -> bool:
    if not sha256:
        return True
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256.lower()


def _download(name: str, url: str, sha256: str | None, cache: Path, folder: Path) -> None:
    import pooch

    remedy = f"Get it from {url} and put it in {folder}, or name a folder that holds it with --data-dir."
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel(logging.WARNING)  # its advice on hashes is for programmers
    try:
        pooch.retrieve(url, known_hash=sha256, fname=name, path=cache)
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"HTTP status {status}" if status else type(error).__name__
        raise InputError(f"{name} is not at hand and could not be downloaded ({reason}). {remedy}") from error
    except ValueError as error:
        raise InputError(f"The download of {name} was refused. {error} {remedy}") from error
    finally:
        logger.setLevel(level)
