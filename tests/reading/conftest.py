"""Fixtures that read small tables the way a run does."""

import tomllib

import pytest
import tomli_w

from forecast_harness import InputError
from forecast_harness.reading.layout import Layout
from forecast_harness.reading.read import read


@pytest.fixture
def saved(tmp_path):
    """Writes lines, text or bytes to a file. Anything else is already a source."""

    def save(content, name="table.csv"):
        if isinstance(content, list):
            content = "\n".join(content) + "\n"
        if not isinstance(content, str | bytes):
            return content
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def reading(saved):
    """Reads a table, and checks that the layout, saved as TOML, gives the same panel again."""

    def run(content, **keys):
        source = saved(content)
        first = read(source, Layout(**{"target": "flow", **keys}))
        stored = tomllib.loads(tomli_w.dumps(first.layout.model_dump(exclude_defaults=True)))
        assert read(source, Layout(**stored)).panel.fingerprint() == first.panel.fingerprint()
        return first

    return run


@pytest.fixture
def refusal(saved):
    """The message with which a table is refused."""

    def run(content, **keys):
        with pytest.raises(InputError) as error:
            read(saved(content), Layout(**{"target": "flow", **keys}))
        return str(error.value)

    return run
