"""How both sides of a comparison are timed. CPU time counts, since other processes do not add to it."""

import time
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import Any


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The CPU seconds of the fastest of the repeats, after a warm-up that also compiles."""
    return min(cpu for _, cpu in turn(lambda _: work(), [None], 1 + repeats)[1:]) / 1000


def turn(answer: Callable[[Any], object], requests: Sequence[Any], count: int) -> list[tuple[float, float]]:
    """The milliseconds that each of `count` requests took, on the clock and on the processor."""
    times = []
    for request in islice(cycle(requests), count):
        clock, cpu = time.perf_counter(), time.process_time()
        answer(request)
        times.append((1000 * (time.perf_counter() - clock), 1000 * (time.process_time() - cpu)))
    return times
