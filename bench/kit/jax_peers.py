"""SAGA as a JAX user would write it: many steps in one compiled `lax.scan`."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from kit.cases import L2, Data
from kit.peers import Peer


class Rows(NamedTuple):
    x: Array
    columns: Array  # of no width for dense rows
    y: Array

    def take(self, ids: Array) -> "Rows":
        return Rows(self.x[ids], self.columns[ids], self.y[ids])

    def scores(self, w: Array) -> Array:
        return (self.x * w[self.columns]).sum(1) if self.columns.shape[1] else self.x @ w


class State(NamedTuple):
    w: Array
    bias: Array
    mean: Array
    bias_mean: Array
    table: Array


@partial(jax.jit, static_argnums=0)
def generate(data: Data) -> Rows:
    keys = jax.random.split(jax.random.key(0), 3)
    width = data.nonzeros or data.features
    block = min(data.rows, 4096)  # bounds the generator's temporaries
    draw = partial(jax.random.normal, shape=(block, width))
    x = jax.lax.map(draw, jax.random.split(keys[0], data.rows // block)).reshape(-1, width)
    spread = jax.random.uniform(keys[1], (data.rows, data.nonzeros)) ** (1 + data.skew)
    rows = Rows(x, (spread * (data.features - 1)).astype(jnp.int32), x[:, 0])
    return rows._replace(y=jnp.sign(rows.scores(jax.random.normal(keys[2], (data.features,)))))


def step(data: Data, all_rows: Rows, s: State, ids: Array) -> tuple[State, None]:
    rows = all_rows.take(ids)
    slope = -rows.y * jax.nn.sigmoid(-rows.y * (rows.scores(s.w) + s.bias))
    c = slope - s.table[ids]
    if data.nonzeros:
        gradient = jnp.zeros_like(s.w).at[rows.columns].add(c[:, None] * rows.x)
    else:
        gradient = c @ rows.x
    return State(
        s.w - data.step * (gradient / len(ids) + s.mean + L2 * s.w),
        s.bias - data.step * (c.sum() / len(ids) + s.bias_mean),
        s.mean + gradient / data.rows,
        s.bias_mean + c.sum() / data.rows,
        s.table.at[ids].set(slope, unique_indices=True),
    ), None


@partial(jax.jit, static_argnums=0, donate_argnums=2)
def scan(data: Data, rows: Rows, state: State, batches: Array) -> State:
    return State(*jax.lax.scan(partial(step, data, rows), state, batches, unroll=4)[0])


def peers(data: Data, small: bool) -> Iterator[Peer]:
    if not small and jax.default_backend() != "gpu":
        raise RuntimeError("JAX sees no GPU")
    jax.config.update("jax_default_matmul_precision", "float32")  # not TF32
    rows = generate(data)
    order = jax.random.permutation(jax.random.key(1), data.rows)
    d = data.features
    state = State(jnp.zeros(d), jnp.zeros(()), jnp.zeros(d), jnp.zeros(()), jnp.zeros(data.rows))

    def run(batches: Array) -> None:
        nonlocal state
        state = jax.block_until_ready(scan(data, rows, state, batches))

    def loss() -> float:
        some = rows.take(order[:4096])
        return float(jax.nn.softplus(-some.y * (some.scores(state.w) + state.bias)).mean())

    for batch in data.batches:
        steps = min(data.rows // batch, 512)
        batches = order[: steps * batch].reshape(steps, batch)
        yield Peer("jax scan", batch, steps, partial(run, batches), loss)
