"""Wrong input gets one message with its cause and remedy, before any training."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import forecast_harness as fh
from forecast_harness.contracts.packing import pack_task, unpack_task
from forecast_harness.contracts.task import Task, visible
from forecast_harness.suite.builtin import builtin_suites
from forecast_harness.suite.files import load_suite, suite_text
from kit import project, river, run

WRONG = [
    ({"modles": ["ridge"]}, "Did you mean 'models'"),
    ({"trials": 3}, r"belongs under \[search\]"),
    ({"search": {"trails": 3}}, "Did you mean 'trials'"),
    ({"search": {"trials": 0}}, "search, trials: .*greater than or equal to 1"),
    ({"search": {"sampler": "bayes"}}, "'tpe', 'random' or 'grid'"),
    ({"search": {"sampler": "grid"}, "space": {"pull": {"low": 0, "high": 1}}}, "a list, not a range"),
    ({"models": ["lstm-troch"]}, "Did you mean 'lstm-torch'"),
    ({"metrics": ["RMSE"]}, "Did you mean 'rmse'"),
    ({"name": "../up"}, "no slash"),
    ({"plugins": ["absent.py"]}, "there is no file"),
    ({"space": {"unit": 8}}, "Did you mean 'units'"),
    ({"space": {"lags": {"low": 9, "high": 3}}}, "runs from 9 to 3"),
    ({"space": {"lags": {"low": 1, "hi": 3}}}, "Did you mean 'high'"),
    ({"space": {"lags": 2.5}}, "whole numbers"),
    ({"space": {"lags": []}}, "empty"),
    ({"space": {"lags": [7, 365]}}, "too few rows for 365 lags"),
    ({"models": ["mlp-torch"], "space": {"units": 0}}, "above 0"),
    ({"models": ["mlp-torch"], "space": {"learning_rate": -0.1}}, "above 0"),
    ({"variant": {"ridge": {"model": "ridge"}}}, "name of a registered model"),
    ({"variant": {"v": {"model": "ridge", "space": {"units": 3}}}}, "parameter of ridge"),
    ({"task": {"horizn": 2}}, "task 1: .*Did you mean 'horizon'"),
    ({"task": {"horizon": 500}}, "too few rows"),
    ({"task": {"target": "flw"}}, "flow"),
    ({"task": {"file": "absent.csv"}}, "absent.csv"),
    ({"task": {"dataset": "seattle-weather"}}, "both a `dataset` and a `file`"),
    ({"task": {"test_start": "2031-01-01"}}, "run from 2020-01-01 to 2020-08-27"),
    ({"task": {"test_start": "01/06/2020"}}, "written as 2020-01-31"),
    ({"task": {"validation_start": "2020-07-01", "test_start": "2020-06-01"}}, "must come before"),
    ({"task": {"quantiles": [10, 90]}}, "less than 1"),
    ({"task": {"metric": "pinball"}}, "needs quantiles"),
]


@pytest.mark.parametrize(("keys", "message"), WRONG, ids=[str(keys) for keys, _ in WRONG])
def test_a_wrong_suite_is_refused_before_anything_is_written(tmp_path, keys, message):
    with pytest.raises(fh.InputError, match=message):
        run(project(tmp_path, **keys), tmp_path / "results")
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("quikstart", {}, "Did you mean 'quickstart'"),
        ("study.tml", {}, "There is no file"),
        ({"task": [{"dataset": "seattle"}]}, {}, "seattle-weather"),
        ({"task": [{"dataset": "seattle-weather", "horizn": 2}]}, {}, "Did you mean 'horizon'"),
        ({"task": [{"dataset": "seattle-weather"}] * 2}, {}, "two tasks are called"),
        ({}, {}, r"add a \[\[task\]\]"),
        ("quickstart", {"trails": 2}, "Did you mean 'trials'"),
        ("quickstart", {"workers": 0}, "above 0"),
    ],
)
def test_a_wrong_source_or_option_is_refused(tmp_path, source, options, message):
    with pytest.raises(fh.InputError, match=message):
        run(source, tmp_path, **options)


def test_cuda_without_a_gpu_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(fh.InputError, match="--device cpu"):
        run("quickstart", tmp_path, device="cuda")


def test_too_many_points_are_refused_with_the_stride_that_fits(tmp_path):
    with pytest.raises(fh.InputError, match=r"over the limit.*stride = 3"):
        run(river(30_000), tmp_path, horizon=2000)


@pytest.mark.parametrize("name", builtin_suites())
def test_a_suite_written_out_reads_back_the_same(tmp_path, name):
    suite = load_suite(name, {})
    (tmp_path / "copy.toml").write_text(suite_text(suite, tmp_path))
    assert load_suite(tmp_path / "copy.toml", {}).model_dump() == suite.model_dump()


@st.composite
def tasks(draw):
    series, length, horizon = draw(st.integers(1, 3)), draw(st.integers(12, 30)), draw(st.integers(1, 5))
    generator = np.random.default_rng(draw(st.integers(0, 2**16)))
    values = generator.normal(size=(series, length, 3))
    values[generator.random(values.shape) < draw(st.sampled_from([0, 0.3, 0.7]))] = np.nan
    columns = (values[..., :1], values[..., 1:2], values[..., 2:])
    panel = fh.Panel(tuple("abc"[:series]), np.arange(length), "1", *columns, ("y",), ("p",), ("k",))
    return Task("task", panel, length // 2, length - 4, length, horizon, draw(st.integers(1, 3)))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(tasks())
def test_the_scored_points_are_those_of_a_plain_loop(task):
    target = task.panel.target[..., 0]
    expected = [
        (series, origin + step, step, target[series, origin + step])
        for series in range(len(target))
        for origin in range(task.validation_start - 1, task.test_start, task.stride)
        for step in range(1, task.horizon + 1)
        if origin + step < task.test_start
        and np.isfinite(target[series, origin + step])
        and np.isfinite(target[series, : origin + 1]).any()
    ]
    points = unpack_task(pack_task(task)).validation.points(fh.Forecast(task.validation.actual))
    assert list(zip(points.group, points.time, points.step, points.actual, strict=True)) == expected


@settings(derandomize=True, max_examples=60, deadline=None)
@given(tasks(), st.integers(0, 20), st.booleans())
def test_a_window_is_the_same_whatever_follows_its_origin(task, lags, fill):
    times = np.arange(len(task.panel))
    everything = visible(task.panel, np.zeros_like(times), times, task.horizon, True)
    for time in times[::5]:
        alone = visible(task.panel, np.array([0]), np.array([time]), task.horizon, True)
        for window in ("history", "past", "known"):
            np.testing.assert_array_equal(
                getattr(everything, window)(lags, fill)[time], getattr(alone, window)(lags, fill)[0]
            )
