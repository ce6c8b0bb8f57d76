"""PyTorch's autograd for any linear map. Imported only once a tensor has been seen."""

from typing import TYPE_CHECKING, Any

import torch

from ._arrays import TORCH

if TYPE_CHECKING:
    from ._linear import LinearMap


class Linear(torch.autograd.Function):
    """Every derivative is the map or its transpose, so they nest to any depth, and no tensor is saved."""

    @staticmethod
    def forward(tensor: torch.Tensor, linear: "LinearMap") -> Any:
        return linear.run(TORCH, tensor, None)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[torch.Tensor, "LinearMap"], output: torch.Tensor) -> None:
        ctx.linear = inputs[1]

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        return ctx.linear.transposed()(gradients[0]), None

    @staticmethod
    def jvp(ctx: Any, *tangents: torch.Tensor) -> Any:
        return ctx.linear(tangents[0])

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int, None], *args: Any) -> Any:
        tensor, linear = args
        return linear(tensor.movedim(in_dims[0], 0)), 0


def apply(linear: "LinearMap", tensor: torch.Tensor, out: Any) -> Any:
    if out is None:
        return Linear.apply(tensor, linear)
    if torch.is_grad_enabled() and (tensor.requires_grad or getattr(out, "requires_grad", False)):
        raise ValueError("out= cannot carry gradients: leave it out, or call under torch.no_grad()")
    return linear.run(TORCH, tensor, out)
