"""Hands rows to TensorFlow on a device."""

from typing import Any

import numpy as np
import tensorflow as tf

from forecast_harness import Floats

CPU = "/CPU:0"

_ALIGNMENT = 64  # bytes, which TensorFlow's kernels require


def placed(rows: Floats, device: str) -> Any:
    """Aligned rows are shared, not copied: for a large panel a copy would be most of the worker's memory."""
    rows = np.ascontiguousarray(rows, np.float32)
    shared = device == CPU and rows.size and rows.flags.writeable and rows.ctypes.data % _ALIGNMENT == 0
    with tf.device(device):
        return tf.experimental.dlpack.from_dlpack(rows.__dlpack__()) if shared else tf.identity(rows)
