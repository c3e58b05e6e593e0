"""The memory and cores that this process may use: a container's limits where it has any, else the machine's.

`psutil` and `os.cpu_count` describe the host even inside a container. `proclimits` reads the limits of
cgroups v1 and v2, also those of a parent group, and of Windows job objects.
"""

import math
import os

import proclimits
import psutil


def total_memory() -> int:
    """The most bytes that this process could ever hold."""
    budget, machine = proclimits.get_memory_budget(), psutil.virtual_memory().total
    return min(budget.limit, machine) if budget else machine


def available_memory() -> int:
    """The bytes that it can still allocate now. File cache that the system can drop counts as free."""
    budget, machine = proclimits.get_memory_budget(), psutil.virtual_memory().available
    return min(budget.available, machine) if budget else machine


def core_count() -> int:
    """The size for a thread pool: the CPU quota rounded up, or the cores that the process may run on."""
    cores = os.process_cpu_count() or 1
    return min(cores, math.ceil(proclimits.get_cpu_limit() or cores))
