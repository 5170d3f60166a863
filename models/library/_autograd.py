"""torch.autograd.Function, where backward only scales each element of the gradient."""

from typing import Any

import torch
from _gradcc import gradient_factor
from torch import Tensor


class _Context:
    def __init__(self, inputs: tuple[Any, ...]) -> None:
        self.needs_input_grad = tuple([isinstance(x, Tensor) for x in inputs])

    def save_for_backward(self, *tensors: Tensor) -> None:
        self.saved_tensors = self.saved_variables = tensors


class Function:
    forward: Any
    backward: Any

    @classmethod
    def apply(cls, *inputs: Any) -> Tensor:
        context = _Context(inputs)
        copies = [x.detach().clone() if isinstance(x, Tensor) else x for x in inputs]
        output = cls.forward(context, *copies).detach()

        def gradients(gradient: Tensor) -> tuple[Any, ...]:
            found = cls.backward(context, gradient)
            return found if isinstance(found, tuple) else (found,)

        result = output
        for at, given in enumerate(gradients(torch.ones_like(output))[: len(inputs)]):
            if given is None:
                continue
            factor = gradient_factor(output, lambda gradient, at=at: gradients(gradient)[at])
            if factor is None:
                raise ValueError(
                    f"{cls.__name__}.backward must only scale the gradient, element by element; "
                    "write the function with ordinary operations"
                )
            # This adds nothing to the value, and the factor to the gradient.
            result = result + (inputs[at] - inputs[at].detach()) * factor.detach()
        return result
