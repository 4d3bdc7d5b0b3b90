import subprocess
import sys

from forecast_harness.testing import check_plugin

# In a process of its own, as in a run: torch and TensorFlow can crash when they share one.
SEES_EVERY_LAG = """
import torch
from forecast_harness_plugins import Shape
from harness_tcn import build

torch.manual_seed(0)
for lags, kernel_size in [(1, 2), (14, 2), (28, 3)]:
    shape = Shape(lags=lags, features=2, future=0, categories=(), outputs=1)
    history = torch.randn(8, lags, 2, requires_grad=True)
    build(shape, {"units": 16, "kernel_size": kernel_size})(history, torch.zeros(8, 0), None).sum().backward()
    assert history.grad.abs().sum(dim=(0, 2)).all(), (lags, kernel_size)
"""


def test_it_keeps_the_model_contract():
    check_plugin("harness-tcn")


def test_every_step_of_the_window_reaches_the_forecast():
    subprocess.run([sys.executable, "-c", SEES_EVERY_LAG], check=True)
