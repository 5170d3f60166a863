"""Recurrent layers, unrolled over a sequence of fixed length."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ._attention import batch_leading

State = list[Tensor]  # the hidden state; for an LSTM also the cell's


class _Recurrence(nn.Module):
    gates = states = 1
    nonlinearity = "tanh"

    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias

    def _add_weights(self, inputs: int, suffix: str) -> None:
        rows = self.gates * self.hidden_size
        shapes: dict[str, Any] = {
            "weight_ih": (rows, inputs),
            "weight_hh": (rows, self.hidden_size),
        }
        if self.bias:
            shapes.update({"bias_ih": rows, "bias_hh": rows})
        for name, shape in shapes.items():
            self.register_parameter(name + suffix, nn.Parameter(torch.empty(shape)))

    def reset_parameters(self) -> None:
        bound = self.hidden_size**-0.5
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -bound, bound)

    def _project(self, x: Tensor, name: str) -> Tensor:
        bias = getattr(self, "bias_" + name) if self.bias else None
        return F.linear(x, getattr(self, "weight_" + name), bias)

    def _advance(self, x: Tensor, state: State | None, suffix: str) -> State:
        state = state or [x.new_zeros(x.size(0), self.hidden_size)] * self.states
        seen, kept = self._project(x, "ih" + suffix), self._project(state[0], "hh" + suffix)
        if self.gates == 4:
            admit, forget, news, emit = (seen + kept).chunk(4, 1)
            cell = forget.sigmoid() * state[1] + admit.sigmoid() * news.tanh()
            return [emit.sigmoid() * cell.tanh(), cell]
        if self.gates == 3:
            new, old = seen.chunk(3, 1), kept.chunk(3, 1)
            candidate = (new[2] + (new[0] + old[0]).sigmoid() * old[2]).tanh()
            return [candidate + (new[1] + old[1]).sigmoid() * (state[0] - candidate)]
        return [{"tanh": torch.tanh, "relu": torch.relu}[self.nonlinearity](seen + kept)]

    def _unpacked(self, given: Any) -> State | None:
        return None if given is None else list(given) if self.states == 2 else [given]

    def _packed(self, state: State) -> Any:
        return tuple(state) if self.states == 2 else state[0]


class RNNCellBase(_Recurrence):
    def __init__(self, input_size: int, hidden_size: int, bias: bool = True) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._add_weights(input_size, "")
        self.reset_parameters()

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        return self._packed(self._advance(input, self._unpacked(hx), ""))


class RNNCell(RNNCellBase):
    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, nonlinearity: str = "tanh"
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self.nonlinearity = nonlinearity


class GRUCell(RNNCellBase):
    gates = 3


class LSTMCell(RNNCellBase):
    gates, states = 4, 2


class RNNBase(_Recurrence):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self.num_layers, self.batch_first = num_layers, batch_first
        self.dropout, self.bidirectional = dropout, bidirectional
        for layer in range(num_layers):
            for suffix in self._suffixes(layer):
                self._add_weights(
                    hidden_size * (1 + bidirectional) if layer else input_size, suffix
                )
        self.reset_parameters()

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"][: 1 + self.bidirectional]

    def flatten_parameters(self) -> None:
        """Only cuDNN needs it."""

    def forward(self, input: Tensor, hx: Any = None) -> tuple[Tensor, Any]:
        steps = list(batch_leading(input, self.batch_first).unbind(1))
        first = self._unpacked(hx)
        last: list[State] = []
        for layer in range(self.num_layers):
            if layer:
                steps = [F.dropout(x, self.dropout, self.training) for x in steps]
            passes = []
            for direction, suffix in zip((1, -1), self._suffixes(layer), strict=False):
                state = [part[len(last)] for part in first or []]
                outputs = []
                for x in steps[::direction]:
                    state = self._advance(x, state, suffix)
                    outputs.append(state[0])
                passes.append(outputs[::direction])
                last.append(state)
            steps = [torch.cat(both, 1) for both in zip(*passes, strict=True)]
        final = [torch.stack(parts) for parts in zip(*last, strict=True)]
        return torch.stack(steps, int(self.batch_first)), self._packed(final)


class RNN(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    gates = 3


class LSTM(RNNBase):
    gates, states = 4, 2
