"""The public names of forecast-harness."""

from forecast_harness.contracts.dataset import Dataset, Fetch, Table
from forecast_harness.contracts.forecast import Forecast, Origins
from forecast_harness.contracts.hooks import hookimpl
from forecast_harness.contracts.metric import FromMeans, Metric, Points
from forecast_harness.contracts.model import Device, Ensemble, Model, Predictor, Problem, Progress, Training
from forecast_harness.contracts.panel import Floats, Ints, Panel, forward_fill
from forecast_harness.contracts.simple import simple_model
from forecast_harness.contracts.space import Choice, Fixed, Float, Int, Lags, Params, Space
from forecast_harness.errors import InputError

__all__ = [
    "Choice",
    "Dataset",
    "Device",
    "Ensemble",
    "Fetch",
    "Fixed",
    "Float",
    "Floats",
    "Forecast",
    "FromMeans",
    "InputError",
    "Int",
    "Ints",
    "Lags",
    "Metric",
    "Model",
    "Origins",
    "Panel",
    "Params",
    "Points",
    "Predictor",
    "Problem",
    "Progress",
    "Space",
    "Table",
    "Training",
    "forward_fill",
    "hookimpl",
    "simple_model",
]
