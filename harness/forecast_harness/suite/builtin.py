"""The suites that ship with the harness."""

from importlib.resources import files
from pathlib import Path


def builtin_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("forecast_harness_suites"))).glob("*.toml"))}


def description(path: Path) -> str:
    """The comment on a suite file's first line."""
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("#").strip()
