"""Dilated causal convolutions with residual connections, deep enough to see the whole window."""

import torch
from torch import Tensor, nn

from forecast_harness_plugins import Shape


class TCN(nn.Module):
    """Only the last step's output is read, so each layer computes just the steps that feed it.

    A convolution with stride k over those steps equals one with dilation 1, k, k², ... over all of them.
    """

    def __init__(self, shape: Shape, units: int, kernel_size: int) -> None:
        super().__init__()
        depth = 1
        while kernel_size**depth < shape.lags:
            depth += 1
        self.kernel_size, self.reach = kernel_size, kernel_size**depth
        self.entry = nn.Linear(shape.features, units)
        self.kernels = nn.ModuleList(nn.Linear(kernel_size * units, units) for _ in range(depth))
        self.head = nn.Sequential(
            nn.Linear(units + shape.future, units), nn.ReLU(), nn.Linear(units, shape.outputs)
        )

    def forward(self, history: Tensor, future: Tensor, static: Tensor) -> Tensor:
        steps = nn.functional.pad(self.entry(history), (0, 0, self.reach - history.shape[1], 0))
        for kernel in self.kernels:
            groups = torch.unflatten(steps, 1, (-1, self.kernel_size))  # [batch, group, kernel, unit]
            steps = groups[:, :, -1] + torch.relu(kernel(groups.flatten(2)))
        output: Tensor = self.head(torch.cat([steps[:, 0], future], dim=1))
        return output
