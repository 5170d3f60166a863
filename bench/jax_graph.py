"""Evaluates a graph from torch.export with JAX.

With `channels_last`, images are held as [N,H,W,C], convolution weights as [KH,KW,C,OUT] and dense
weights as [IN,OUT]. Without it, all are held as PyTorch holds them.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import torch
from torch.fx.node import map_arg

Array = Any

IMAGE_ORDER = (0, 2, 3, 1)
WEIGHT_ORDERS = {2: (1, 0), 4: (2, 3, 1, 0)}
RESHAPES = {"flatten", "reshape", "squeeze", "unflatten", "unsqueeze", "view"}


def inverse(order: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(order.index(axis) for axis in range(len(order)))


def pair(sizes: list[int]) -> tuple[int, int]:
    return sizes[0], sizes[-1]


class Operations:
    """A method for each ATen operator, with its arguments in the order of ATen's schema."""

    def __init__(self, channels_last: bool, key: Array, precision: str | None = None) -> None:
        self.channels_last = channels_last
        self.key = key
        # Unless told otherwise, JAX uses TF32 on a GPU.
        self.matmul_precision = "highest" if precision in ("fp32", "default") else None
        self.conv_precision = "highest" if precision == "fp32" else None
        self.operand_type = jnp.bfloat16 if precision == "bf16" else jnp.float32

    def operands(self, *arrays: Array) -> list[Array]:
        """As under PyTorch's autocast."""
        return [x if x is None else x.astype(self.operand_type) for x in arrays]

    def stored(self, x: Array) -> Array:
        return x.transpose(IMAGE_ORDER) if self.channels_last and x.ndim == 4 else x

    def logical(self, x: Array) -> Array:
        return x.transpose(inverse(IMAGE_ORDER)) if self.channels_last and x.ndim == 4 else x

    def per_axis(self, sizes: list[int], other: int) -> tuple[int, ...]:
        height, width = pair(sizes)
        return (
            (other, height, width, other) if self.channels_last else (other, other, height, width)
        )

    def contiguous(self, x: Array, _format: object) -> Array:
        return x

    def relu(self, x: Array) -> Array:
        return jax.nn.relu(x)

    def tanh(self, x: Array) -> Array:
        return jax.nn.tanh(x)

    def gelu(self, x: Array, approximate: str) -> Array:
        return jax.nn.gelu(x, approximate == "tanh")

    def add(self, x: Array, other: Array, scale: float) -> Array:
        return x + scale * other

    def batch_norm(
        self,
        x: Array,
        weight: Array,
        bias: Array,
        mean: Array,
        variance: Array,
        training: bool,
        _momentum: float,
        eps: float,
        _cudnn: bool,
    ) -> Array:
        """It is spared the running statistics' update."""
        channel = x.ndim - 1 if self.channels_last else 1
        others = tuple(axis for axis in range(x.ndim) if axis != channel)
        x = x.astype(jnp.float32)
        if training:
            mean, variance = x.mean(others), x.var(others)
        scale = weight * jax.lax.rsqrt(variance + eps)
        mean, scale, bias = (jnp.expand_dims(each, others) for each in (mean, scale, bias))
        return (x - mean) * scale + bias

    def adaptive_avg_pool2d(self, x: Array, size: list[int]) -> Array:
        if pair(size) != (1, 1):
            raise NotImplementedError("no JAX translation of an adaptive pool to several pixels")
        return x.mean((1, 2) if self.channels_last else (2, 3), keepdims=True)

    def softmax(self, x: Array, axis: int, _dtype: object) -> Array:
        return self.stored(jax.nn.softmax(self.logical(x).astype(jnp.float32), axis))

    def log_softmax(self, x: Array, axis: int, _dtype: object) -> Array:
        return self.stored(jax.nn.log_softmax(self.logical(x).astype(jnp.float32), axis))

    def linear(self, x: Array, weight: Array, bias: Array) -> Array:
        x, weight, bias = self.operands(x, weight if self.channels_last else weight.T, bias)
        y = jnp.matmul(self.logical(x), weight, precision=self.matmul_precision)
        return self.stored(y if bias is None else y + bias)

    def conv2d(
        self,
        x: Array,
        weight: Array,
        bias: Array,
        stride: list[int],
        padding: list[int] | str,
        dilation: list[int],
        groups: int,
    ) -> Array:
        x, weight, bias = self.operands(x, weight, bias)
        image, kernel = ("NHWC", "HWIO") if self.channels_last else ("NCHW", "OIHW")
        y = jax.lax.conv_general_dilated(
            x,
            weight,
            pair(stride),
            padding.upper() if isinstance(padding, str) else [(n, n) for n in pair(padding)],
            rhs_dilation=pair(dilation),
            dimension_numbers=(image, kernel, image),
            feature_group_count=groups,
            precision=self.conv_precision,
        )
        return y if bias is None else y + self.stored(bias.reshape(1, -1, 1, 1))

    def max_pool2d(
        self,
        x: Array,
        size: list[int],
        stride: list[int],
        padding: list[int],
        dilation: list[int],
        ceil_mode: bool,
    ) -> Array:
        if ceil_mode or pair(dilation) != (1, 1):
            raise NotImplementedError("no JAX translation of ceil_mode or a dilated pool")
        window, strides = self.per_axis(size, 1), self.per_axis(stride or size, 1)
        if window != strides or any(padding):
            pads = [(n, n) for n in self.per_axis(padding, 0)]
            return jax.lax.reduce_window(x, -math.inf, jax.lax.max, window, strides, pads)
        # On the CPU, this form's gradient is quicker than reduce_window's.
        split = [(length // cell, cell) for length, cell in zip(x.shape, window, strict=True)]
        whole_cells = x[tuple(slice(count * cell) for count, cell in split)]
        return whole_cells.reshape(sum(split, ())).max(axis=(1, 3, 5, 7))

    def drop(self, x: Array, rate: float, mask_shape: tuple[int, ...]) -> Array:
        self.key, key = jax.random.split(self.key)
        return jnp.where(jax.random.bernoulli(key, 1 - rate, mask_shape), x / (1 - rate), 0)

    def dropout(self, x: Array, rate: float, train: bool) -> Array:
        return self.drop(x, rate, x.shape) if train and rate else x

    def feature_dropout(self, x: Array, rate: float, train: bool) -> Array:
        channels = self.logical(x).shape[:2] + (1,) * (x.ndim - 2)
        return self.drop(x, rate, self.stored(jnp.empty(channels)).shape) if train and rate else x

    def nll_loss_nd(
        self, x: Array, labels: Array, weight: Array, reduction: int, ignore_index: int
    ) -> Array:
        if weight is not None or ignore_index >= 0:
            raise NotImplementedError("no JAX translation of class weights or ignore_index")
        losses = -(x * jax.nn.one_hot(labels, x.shape[1])).sum(axis=1)
        return losses.mean() if reduction == 1 else losses.sum()

    def cross_entropy_loss(
        self,
        x: Array,
        labels: Array,
        weight: Array,
        reduction: int,
        ignore_index: int,
        smoothing: float,
    ) -> Array:
        x = jax.nn.log_softmax(x.astype(jnp.float32))
        if smoothing:
            x = (1 - smoothing) * x + smoothing * x.mean(axis=1, keepdims=True)
        return self.nll_loss_nd(x, labels, weight, reduction, ignore_index)


def apply(operations: Operations, node: Any, values: dict[torch.fx.Node, Array]) -> Array:
    schema = node.target._schema
    name = schema.name.removeprefix("aten::").removesuffix("_")
    given, named = map_arg((node.args, node.kwargs), values.__getitem__)
    if name in RESHAPES:
        return operations.stored(operations.logical(given[0]).reshape(node.meta["val"].shape))
    if not hasattr(operations, name):
        raise NotImplementedError(f"no JAX translation of {schema.name}")
    rest = [named.get(later.name, later.default_value) for later in schema.arguments[len(given) :]]
    return getattr(operations, name)(*given, *rest)


def evaluate(graph: torch.fx.Graph, operations: Operations, inputs: list[Array]) -> Array:
    placeholders = graph.find_nodes(op="placeholder")
    values = dict(zip(placeholders, inputs, strict=True))
    for node in graph.nodes:
        if node.op == "call_function":
            values[node] = apply(operations, node, values)
    return values[graph.output_node().all_input_nodes[0]]
