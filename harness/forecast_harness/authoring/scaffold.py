"""Write a plugin package that installs, runs and passes its tests as it is."""

import keyword
import re
from importlib.util import find_spec
from pathlib import Path
from string import Template

from forecast_harness.errors import InputError
from forecast_harness.registry.discovery import discover

_TEMPLATES = Path(__file__).parent / "template"
_FILES = {  # by template
    "pyproject": "pyproject.toml",
    "readme": "README.md",
    "suite": "suite.toml",
    "plugin": "src/$package/__init__.py",
    "network": "src/$package/network.py",
    "tests": "tests/test_plugin.py",
}


def scaffold(name: str, directory: Path) -> Path:
    """Make the folder `name` in `directory`, and return it."""
    package, folder = name.replace("-", "_"), Path(directory) / name
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or len(name) > 60:
        raise InputError(
            f"'{name}' cannot name a package. Use up to 60 lower-case letters, digits and dashes, "
            "starting with a letter, as in river-tools; --dir says where it goes."
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already, and is left as it is. Choose another name or --dir.")
    module = None if keyword.iskeyword(package) else find_spec(package)
    registered = {item.name for plugin in discover() for item in plugin.provides}
    if keyword.iskeyword(package) or (module and module.origin) or name in registered:
        raise InputError(f"A Python module or a registered plugin has the name '{name}'. Try my-{name}.")
    for template, target in _FILES.items():
        path = folder / Template(target).substitute(package=package)
        text = Template((_TEMPLATES / f"{template}.txt").read_text(encoding="utf-8"))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.substitute(name=name, package=package), encoding="utf-8")
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --dir.") from None
    return folder
