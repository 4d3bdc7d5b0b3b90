"""Start a blueprint's linear path at a ridge fit, so that the epochs go to what a line cannot learn."""

import numpy as np

from forecast_harness import Floats
from forecast_harness_plugins.models.networks.backend import Network, Windows
from forecast_harness_plugins.models.networks.blueprint import Blueprint, Shape

_MAX_WINDOWS = 8192
_MAX_CELLS = 8_000_000
_MAX_COLUMNS = 1000  # beyond this the solve would outlast the training
_PENALTIES = (3.0, 30.0, 300.0, 3000.0, 1e5)


def suits(blueprint: Blueprint) -> bool:
    """Whether there is a linear path, and one narrow enough to solve for."""
    return blueprint.linear_path and 0 < _columns(blueprint.shape) <= _MAX_COLUMNS


def window_count(shape: Shape) -> int:
    """How many windows to fit on, at most."""
    return min(_MAX_WINDOWS, _MAX_CELLS // (_columns(shape) + shape.lags + 8 * shape.outputs))


def _columns(shape: Shape) -> int:
    return shape.future + (shape.lags and (shape.lags - 1) * shape.autoregressive + shape.features)


def apply(
    network: Network, shape: Shape, rows: Floats, windows: Windows, answer: Floats, weight: Floats
) -> None:
    """The windows' last quarter chooses the penalty. A gap counts as no change, which is fair for a start."""
    index, count = windows.index, len(answer)
    earlier = rows[:, : shape.autoregressive][index[:, :-1]].reshape(count, -1)
    inputs = [
        earlier,
        rows[index[:, -1:]].reshape(count, -1),
        windows.future,
        np.ones((count, 1), np.float32),
    ]
    root = np.sqrt(weight.mean(axis=1, keepdims=True))
    left, right = np.concatenate(inputs, axis=1, dtype=float) * root, answer * root
    cut = 3 * count // 4
    early, late = (
        (left[part].T @ left[part], left[part].T @ right[part]) for part in (slice(cut), slice(cut, None))
    )

    def solve(gram: Floats, cross: Floats, penalty: float) -> Floats:
        return np.linalg.solve(gram + penalty * np.eye(len(gram)), cross)

    def late_error(penalty: float) -> float:
        solution = solve(*early, penalty)
        return float(np.sum(solution * (late[0] @ solution - 2 * late[1])))

    solution = solve(early[0] + late[0], early[1] + late[1], min(_PENALTIES, key=late_error)).astype(
        np.float32
    )
    # The last two weights are the output's bias and the linear path's kernel.
    network.set_weights([*network.get_weights()[:-2], solution[-1], solution[:-1]])
