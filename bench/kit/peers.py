"""Times SAGA steps in one other framework, and prints a JSON line for each case.

Usage: python3 -m kit.peers torch|jax [--small]
"""

import importlib
import importlib.util
import json
import math
import multiprocessing
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.synchronize import Barrier, Lock

from kit.cases import Data, data_sets


@dataclass
class Peer:
    name: str
    batch: int
    steps: int
    run: Callable[[], object]  # takes that many steps, and waits for them
    loss: Callable[[], float] | None  # on some rows that it has trained on


def microseconds(peer: Peer) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.05:
        start = time.perf_counter()
        peer.run()
        times.append(time.perf_counter() - start)
    if peer.loss and not peer.loss() < math.log(2):
        raise ArithmeticError(f"{peer.name} has not learnt at batch {peer.batch}")
    return 1e6 * statistics.median(times) / peer.steps


def time_data_set(framework: str, data: Data, small: bool, ready: Barrier, turn: Lock) -> None:
    """Compiling is slow, so all data sets do it at once. Then each is timed alone."""
    peers: list[Peer] = []
    failed = False
    try:
        for peer in importlib.import_module(f"kit.{framework}_peers").peers(data, small):
            peer.run()
            peers.append(peer)
    except Exception:  # the peers made so far are still worth timing
        traceback.print_exc()
        failed = True
    ready.wait()
    with turn:
        for peer in peers:
            case = {"peer": peer.name, "data": data.name, "batch": peer.batch}
            print(json.dumps({**case, "us_per_step": microseconds(peer)}), flush=True)
    sys.exit(int(failed))


def main(framework: str, small: bool) -> int:
    if importlib.util.find_spec(framework) is None:
        print(json.dumps({"skipped": f"{framework} is not installed"}))
        return 0
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the processes share the card
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    sets = data_sets(small)
    shared = (small, context.Barrier(len(sets)), context.Lock())
    workers = [context.Process(target=time_data_set, args=(framework, d, *shared)) for d in sets]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return int(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], "--small" in sys.argv))
