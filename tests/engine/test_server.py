"""A team's MLflow server, with artifacts proxied."""

import subprocess
from contextlib import contextmanager

import pytest
from pandas.testing import assert_frame_equal

import forecast_harness as fh
from forecast_harness.store import embedded
from forecast_harness.store.connection import connect
from forecast_harness.store.location import Location
from kit import HARNESS, answers, exported, free_port, harness, project, run, runs, serving, wait_for


@contextmanager
def server(folder, port):
    command = ["mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", "sqlite:///team.db", "--artifacts-destination", "./proxied"]
    with serving(command, folder, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}):
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/health"))
        yield


@pytest.fixture
def team(tmp_path):
    (tmp_path / "team").mkdir()
    embedded.create(tmp_path / "team" / "team.db")
    return tmp_path / "team"


def test_every_command_works_and_a_lost_server_loses_nothing(tmp_path, team, monkeypatch):
    port = free_port()
    uri = f"http://ada:s3cret@127.0.0.1:{port}"
    suite = project(tmp_path, models=["smoother", "ensemble"], space={"pause": 0.2})
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    with server(team, port):
        command = [*HARNESS, "run", suite, "--tracking-uri", uri, "--workers", "1"]
        process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
        wait_for(lambda: len(list(team.glob("proxied/**/validation.npz"))) >= 2)
    said = process.communicate()[1]
    assert process.returncode == 2 and "run the same command again" in said
    assert "s3cret" not in said and "Traceback" not in said

    with server(team, port):
        remote = run(suite, tmp_path / "results", tracking_uri=uri)
        assert not (tmp_path / "results" / "mlflow.db").exists()
        local = run(suite, tmp_path / "local", workers=2)
        for table, expected in zip(exported(remote.folder), exported(local.folder), strict=True):
            assert_frame_equal(table, expected)
        assert [run.info.status for run in runs(tmp_path, server=uri)] == ["FINISHED"] * (9 + 3 + 1)
        elsewhere = fh.load("study", results=tmp_path / "elsewhere", tracking_uri=uri)
        assert_frame_equal(elsewhere.predict(), local.predict())
        assert elsewhere.report().stat().st_size > 100_000
        link = harness("ui", "--tracking-uri", uri, cwd=tmp_path).stdout
        assert link.startswith(f"http://127.0.0.1:{port}/#/experiments/")

        with connect(Location.of(tmp_path, f"sqlite:///{team}/team.db")) as client:
            experiment = client.get_experiment_by_name("study").experiment_id
            for _ in range(1000):  # a colleague's runs, which push ours off the first page
                client.create_run(experiment, tags={"kind": "trial"})
        before = {path: path.stat().st_mtime for path in team.glob("proxied/**/validation.npz")}
        assert_frame_equal(run(suite, tmp_path / "results", tracking_uri=uri).trials, remote.trials)
        assert before == {path: path.stat().st_mtime for path in team.glob("proxied/**/validation.npz")}
    written = [
        path for folder in (team, tmp_path / "results") for path in folder.rglob("*") if path.is_file()
    ]
    assert not any(b"s3cret" in path.read_bytes() for path in written)
