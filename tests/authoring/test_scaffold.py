import os
import subprocess
import sys
import tomllib

import pytest

from forecast_harness import InputError
from forecast_harness.authoring.scaffold import scaffold


def test_a_new_plugin_builds_registers_and_passes_its_own_tests(tmp_path):
    folder, site = scaffold("river-tools", tmp_path / "made"), tmp_path / "site"
    assert folder == tmp_path / "made" / "river-tools"
    assert tomllib.loads((folder / "suite.toml").read_text())["task"] == [{"dataset": "river-tools-data"}]
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=folder, check=True)
    [wheel] = (folder / "dist").glob("*.whl")
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, site], check=True)
    environment = {**os.environ, "PYTHONPATH": str(site)}
    tests = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert "2 passed" in tests.stdout, tests.stdout


@pytest.mark.parametrize("name", ["", "My Plugin", "../up", "3d", 'a"b', "class", "json", "torch", "ridge"])
def test_a_name_that_could_not_work_is_refused(name, tmp_path):
    with pytest.raises(InputError):
        scaffold(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_earlier_work_is_never_overwritten(tmp_path):
    readme = scaffold("mine", tmp_path) / "README.md"
    readme.write_text("my words")
    with pytest.raises(InputError, match="exists already"):
        scaffold("mine", tmp_path)
    assert readme.read_text() == "my words"
