"""SAGA as a PyTorch user would write it: eager, and compiled into a CUDA graph of many steps."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from kit.cases import L2, Data
from kit.peers import Peer


class Saga:
    """Sparse rows all have one length, so they are two plain matrices: PyTorch's best case."""

    def __init__(self, data: Data, device: str) -> None:
        self.data = data
        zeros = partial(torch.zeros, device=device)
        self.x = torch.randn(data.rows, data.nonzeros or data.features, device=device)
        spread = torch.rand(data.rows, data.nonzeros, device=device) ** (1 + data.skew)
        self.columns = (spread * (data.features - 1)).int()
        self.w = torch.randn(data.features, device=device)
        self.bias = zeros(1)
        self.y = self.scores(self.x, self.columns).sign()
        self.w.zero_()
        self.mean, self.bias_mean, self.table = zeros(data.features), zeros(1), zeros(data.rows)
        self.order = torch.randperm(data.rows, device=device)

    def scores(self, x: Tensor, columns: Tensor) -> Tensor:
        return ((x * self.w[columns]).sum(1) if self.data.nonzeros else x @ self.w) + self.bias

    def step(self, rows: Tensor) -> None:
        x, columns, y = self.x[rows], self.columns[rows], self.y[rows]
        slope = -y * torch.sigmoid(-y * self.scores(x, columns))
        c = slope - self.table[rows]
        self.table[rows] = slope
        if self.data.nonzeros:
            terms = (c[:, None] * x).flatten()
            gradient = torch.zeros_like(self.w).index_add_(0, columns.flatten(), terms)
        else:
            gradient = c @ x
        size, total = self.data.step, c.sum()
        self.w.sub_(size * (gradient / len(rows) + self.mean + L2 * self.w))
        self.bias.sub_(size * (total / len(rows) + self.bias_mean))
        self.mean.add_(gradient / self.data.rows)
        self.bias_mean.add_(total / self.data.rows)

    def two_products(self, first: int, batch: int) -> Tensor:
        """What any step built on cuBLAS must do, with no shuffle, loss or update."""
        x = self.x[first : first + batch]
        return (x @ self.w) @ x

    def loss(self) -> float:
        rows = self.order[:4096]
        margins = self.y[rows] * self.scores(self.x[rows], self.columns[rows])
        return float(torch.nn.functional.softplus(-margins.double()).mean())


def in_turn(calls: list[Callable[[], object]], capture: bool, device: str) -> Callable[[], None]:
    def run_all() -> None:
        for call in calls:
            call()

    if device == "cpu":
        return run_all
    launch = run_all
    if capture:
        run_all()  # compiling and tuning cannot be captured
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            run_all()
        launch = graph.replay

    def run_and_wait() -> None:
        launch()
        torch.cuda.synchronize()
        assert calls  # a graph does not keep its inputs alive, so this closure must

    return run_and_wait


def peers(data: Data, small: bool) -> Iterator[Peer]:
    device = "cpu" if small else "cuda"
    saga = Saga(data, device)
    compiled = torch.compile(saga.step, dynamic=False, fullgraph=True)
    for batch in data.batches:
        steps = min(data.rows // batch, 64)
        firsts = range(0, steps * batch, batch)
        batches = [saga.order[first : first + batch].clone() for first in firsts]
        for name, step, capture in (
            ("torch eager", saga.step, False),
            ("torch graph", compiled, True),
        ):
            run = in_turn([partial(step, rows) for rows in batches], capture, device)
            yield Peer(name, batch, steps, run, saga.loss)
        if not data.nonzeros:
            run = in_turn(
                [partial(saga.two_products, first, batch) for first in firsts], True, device
            )
            yield Peer("two products", batch, steps, run, None)
