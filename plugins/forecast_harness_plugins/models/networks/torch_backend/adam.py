"""Clipping, Adam and the running mean of weights, without `torch.optim`, whose first use takes seconds."""

from collections.abc import Sequence

import torch
from torch import Tensor

from forecast_harness_plugins.models.networks.backend import Optimiser
from forecast_harness_plugins.models.networks.stepping import BETA1, BETA2, CLIP_EPSILON, EPSILON


class Adam:
    """Updates `weights` in place. `averaged` is the same list when there is no averaging."""

    def __init__(self, weights: list[Tensor], optimiser: Optimiser) -> None:
        self.weights = weights
        self.averaged = [weight.clone() for weight in weights] if optimiser.average else weights
        self.steps = 0
        self._optimiser = optimiser
        self._means = [torch.zeros_like(weight) for weight in weights]
        self._squares = [torch.zeros_like(weight) for weight in weights]
        self._count = torch.zeros((), device=weights[0].device)

    def step(self, gradients: Sequence[Tensor], rate: float, share: float) -> None:
        """Take one step, then move the running mean `share` of the way to the new weights."""
        optimiser = self._optimiser
        self.steps += 1
        excess = None
        if optimiser.clip:
            norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(list(gradients))))
            excess = norm.add_(CLIP_EPSILON).div_(optimiser.clip).clamp_(min=1)
        torch._fused_adamw_(
            self.weights,
            list(gradients),
            self._means,
            self._squares,
            [],
            [self._count.fill_(self.steps)] * len(self.weights),
            lr=rate,
            beta1=BETA1,
            beta2=BETA2,
            weight_decay=optimiser.weight_decay,
            eps=EPSILON,
            amsgrad=False,
            maximize=False,
            grad_scale=excess,
        )
        if optimiser.average:
            torch._foreach_lerp_(self.averaged, self.weights, share)
