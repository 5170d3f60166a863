"""torch.autograd.Function, where backward only scales each element of the gradient."""

from typing import Any

from _gradcc import gradient_factors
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

        def gradients(gradient: Tensor) -> list[Any]:
            found = cls.backward(context, gradient)
            return list(found[: len(inputs)]) if isinstance(found, tuple) else [found]

        result = output
        # backward runs once, so that its results share any random numbers.
        for at, factor in enumerate(gradient_factors(output, gradients)):
            if factor is None:
                continue
            if factor is False:
                raise ValueError(
                    f"{cls.__name__}.backward must only scale the gradient, element by element; "
                    "write the function with ordinary operations"
                )
            # This adds nothing to the value, and the factor to the gradient.
            result = result + (inputs[at] - inputs[at].detach()) * factor.detach()
        return result
