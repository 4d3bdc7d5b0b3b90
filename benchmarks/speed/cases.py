"""The workloads: generated data, a grid of configurations, and the arithmetic that they need."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

COLUMNS = 9  # the target and eight past covariates
LEARNING_RATES = (0.001, 0.005)  # a peer's two processes take one each, which halves the work evenly


@dataclass(frozen=True)
class Case:
    architecture: str
    series: int
    days: int
    epochs: int
    units: tuple[int, ...]
    lags: tuple[int, ...]
    batch_size: tuple[int, ...]

    @property
    def times(self) -> pd.DatetimeIndex:
        return pd.date_range("1990-01-01", periods=self.days)

    @property
    def splits(self) -> tuple[int, int]:
        """The first day of validation, and of test."""
        return self.days * 3 // 5, self.days * 4 // 5

    @property
    def configurations(self) -> int:
        return len(self.units) * len(self.lags) * len(self.batch_size) * len(LEARNING_RATES)


CASES = {
    "lstm-short": Case("lstm", 1, 1_500, 20, units=(16, 32, 64), lags=(7, 28), batch_size=(32, 128)),
    "gru-30-years": Case("gru", 1, 10_957, 4, units=(16, 48, 128), lags=(7, 56), batch_size=(32, 256)),
    "mlp-panel": Case("mlp", 40, 1_095, 4, units=(16, 64, 256), lags=(7, 56), batch_size=(64, 256)),
}


def table(case: Case) -> pd.DataFrame:
    """Rivers that rain fills, more so on wet ground, and heat dries. Five covariates are of no use."""
    random = np.random.default_rng(0)
    size = (case.days, case.series)
    rain = random.gamma(0.5, 4, size)
    heat = 12 + 10 * np.sin(2 * np.pi * np.arange(case.days) / 365.25)[:, None] + random.normal(0, 2, size)
    wetness, flow = np.full(size, 10.0), np.full(size, 5.0)
    for day in range(1, case.days):
        wetness[day] = wetness[day - 1] * (0.9 - 0.004 * heat[day - 1]) + rain[day - 1]
        flow[day] = 0.7 * flow[day - 1] + rain[day - 1] * np.tanh(wetness[day - 1] / 15) + 0.5
    columns = {"flow": flow + random.normal(0, 0.3, size), "rain": rain, "heat": heat}
    columns["wetness"] = wetness + random.normal(0, 2, size)
    columns |= {f"noise{i}": random.normal(size=size) for i in range(COLUMNS - len(columns))}
    keys = pd.MultiIndex.from_product(
        [[f"river{i:03}" for i in range(case.series)], case.times], names=["river", "date"]
    )
    return pd.DataFrame({name: values.T.ravel().round(3) for name, values in columns.items()}, keys)


def operations(case: Case) -> float:
    """Floating-point operations in the matrix products of the whole search, for the scripts' network."""
    validation, test = case.splits
    total = 0
    for units, lags in product(case.units, case.lags):
        if case.architecture == "mlp":
            first = lags * COLUMNS * units
        else:
            first = lags * (COLUMNS + units) * units * {"lstm": 4, "gru": 3}[case.architecture]
        # A training window goes forward and twice back; a validation window only forward.
        passes = case.series * (3 * (validation - lags) + test - validation)
        total += 2 * (first + units * units + units) * passes
    return total * case.epochs * len(case.batch_size) * len(LEARNING_RATES)
