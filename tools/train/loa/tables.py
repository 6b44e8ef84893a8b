"""Sums of table rows, which are the students' first layers."""

from typing import Any

import torch

from tools.train.loa.kernels import DEVICE, create_zeros, launch_kernel


class _RowSum(torch.autograd.Function):
    """torch's `embedding_bag`, with a backward pass that a CUDA graph can capture."""

    @staticmethod
    def forward(context: Any, table: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        context.rows, context.table_shape = rows, table.shape
        sums = torch.empty(*rows.shape[:-1], table.shape[1], device=DEVICE)
        launch_kernel("sum_rows", sums.numel(), table, table.shape[1], rows, rows.shape[-1], sums)
        return sums

    @staticmethod
    def backward(context: Any, gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        table, rows, gradients = create_zeros(*context.table_shape), context.rows, gradients.contiguous()
        launch_kernel("scatter_gradients", gradients.numel(), table, table.shape[1], rows, rows.shape[-1], gradients)
        return table, None


def sum_rows(table: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """Return the sums of the rows of `table`, of shape (table length, width), that the int32 `rows` select.

    `rows` has the shape (..., rows per sum), and -1 selects nothing. The result has the shape (..., width).
    """
    return _RowSum.apply(table, rows)
