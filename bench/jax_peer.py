"""A training step as one jitted JAX function, derived from the PyTorch model and optimizer."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

from jax_graph import WEIGHT_ORDERS, Array, Operations, evaluate, inverse
from job import Setting
from model_file import Batch, ModelWithLoss, Recipe

Group = dict[str, Any]


def moment_count(kind: str, group: Group) -> int:
    if kind == "SGD":
        return int(group["momentum"] != 0)
    unsupported = [name for name in ("amsgrad", "centered") if group.get(name)]
    if kind == "RMSprop" and group["momentum"]:
        unsupported.append("momentum")
    if unsupported or kind not in ("Adam", "AdamW", "RMSprop", "Adadelta"):
        raise NotImplementedError(f"no JAX translation of {kind}({', '.join(unsupported)})")
    return 1 if kind == "RMSprop" else 2


def update(
    kind: str, group: Group, rates: Array, step: Array, p: Array, g: Array, moments: list[Array]
) -> tuple[Array, list[Array]]:
    """PyTorch's update rules. `rates` holds what a schedule can move; `step` counts from 1."""
    lr, momentum = rates[0], rates[1]
    g = -g if group["maximize"] else g
    if group["weight_decay"] and group.get("decoupled_weight_decay"):
        p = p * (1 - lr * group["weight_decay"])
    elif group["weight_decay"]:
        g = g + group["weight_decay"] * p

    if kind == "SGD":
        if not moments:
            return p - lr * g, []
        velocity = momentum * moments[0] + jnp.where(step == 1, 1, 1 - group["dampening"]) * g
        return p - lr * (g + momentum * velocity if group["nesterov"] else velocity), [velocity]
    decay = group["betas"][1] if "betas" in group else group["alpha" if "alpha" in group else "rho"]
    square, eps = decay * moments[0] + (1 - decay) * g * g, group["eps"]
    if kind == "RMSprop":
        return p - lr * g / (jnp.sqrt(square) + eps), [square]
    if kind == "Adadelta":
        delta = g * jnp.sqrt(moments[1] + eps) / jnp.sqrt(square + eps)
        return p - lr * delta, [square, decay * moments[1] + (1 - decay) * delta * delta]
    mean = momentum * moments[1] + (1 - momentum) * g
    scale = jnp.sqrt(square) * jax.lax.rsqrt(1 - decay**step) + eps
    return p - lr / (1 - momentum**step) * mean / scale, [square, mean]


class JaxPeer:
    def __init__(self, recipe: Recipe, setting: Setting, batches: list[Batch]) -> None:
        jax.config.update("jax_platforms", setting.device)
        jax.config.update("jax_cpu_enable_async_dispatch", not setting.synchronous)
        self.recipe = recipe
        self.channels_last = setting.channels_last
        self.precision = setting.precision
        self.kind = type(recipe.optimizer).__name__
        self.groups = recipe.optimizer.param_groups
        self.network = ModelWithLoss(recipe)
        self.example = batches[0]
        self.exported = torch.export.export(self.network, self.example)

        group_of = {id(p): at for at, group in enumerate(self.groups) for p in group["params"]}
        self.trained = [
            p for p in recipe.model.parameters() if p.requires_grad and id(p) in group_of
        ]
        self.trained_groups = [group_of[id(p)] for p in self.trained]
        weights = [self.stored_weight(p) for p in self.trained]
        moments = [
            [jnp.zeros_like(weight) for _ in range(moment_count(self.kind, self.groups[at]))]
            for weight, at in zip(weights, self.trained_groups, strict=True)
        ]
        self.state = (weights, moments, jnp.zeros((), jnp.int32))

        stored = Operations(self.channels_last, None).stored
        self.batches = [
            (jnp.array(stored(samples.numpy())), jnp.array(labels.int().numpy()))
            for samples, labels in batches
        ]
        self.follow_schedule()
        self.scorer: Any = None
        self.score = None
        self.jitted = jax.jit(self.advance, donate_argnums=0)

    def weight_order(self, rank: int) -> tuple[int, ...]:
        plain = tuple(range(rank))
        return WEIGHT_ORDERS.get(rank, plain) if self.channels_last else plain

    def stored_weight(self, tensor: torch.Tensor) -> Array:
        return jnp.array(tensor.detach().permute(self.weight_order(tensor.dim())).numpy())

    def loss(self, weights: list[Array], samples: Array, labels: Array, step: Array) -> Array:
        trained = {id(p): weight for p, weight in zip(self.trained, weights, strict=True)}
        tensors = self.network.state_dict(keep_vars=True)
        inputs = [
            tensors[spec.target]
            for spec in self.exported.graph_signature.input_specs
            if spec.target
        ]
        values = [trained[id(t)] if id(t) in trained else self.stored_weight(t) for t in inputs]
        operations = Operations(self.channels_last, jax.random.key(step), self.precision)
        return evaluate(self.exported.graph, operations, [*values, samples, labels])

    def advance(self, state: Any, samples: Array, labels: Array, rates: Array) -> Any:
        weights, moments, step = state
        step += 1
        gradients = jax.grad(self.loss)(weights, samples, labels, step)
        if self.recipe.max_grad_norm:
            norm = jnp.sqrt(sum(jnp.vdot(g, g) for g in gradients))
            scale = jnp.minimum(1, self.recipe.max_grad_norm / (norm + 1e-6))
            gradients = [g * scale for g in gradients]
        updated = [
            update(self.kind, self.groups[at], rates[at], step, *tensors)
            for at, *tensors in zip(self.trained_groups, weights, gradients, moments, strict=True)
        ]
        return [weight for weight, _ in updated], [moment for _, moment in updated], step

    def step(self, batch: int) -> None:
        self.state = self.jitted(self.state, *self.batches[batch], self.rates)

    def evaluate(self, batch: int) -> None:
        if self.scorer is None:
            self.exported = torch.export.export(self.network.eval(), self.example)
            self.scorer = jax.jit(self.loss)
        self.score = self.scorer(self.state[0], *self.batches[batch], self.state[2])

    def follow_schedule(self) -> None:
        self.rates = jnp.array(
            [
                [group["lr"], group["betas"][0] if "betas" in group else group.get("momentum", 0)]
                for group in self.groups
            ],
            jnp.float32,
        )

    def finish(self) -> None:
        jax.block_until_ready((self.state, self.score))

    def weights(self) -> dict[str, torch.Tensor]:
        for parameter, weight in zip(self.trained, self.state[0], strict=True):
            order = inverse(self.weight_order(parameter.dim()))
            parameter.data = torch.from_numpy(np.array(weight).transpose(order))
        return dict(self.recipe.model.named_parameters())
