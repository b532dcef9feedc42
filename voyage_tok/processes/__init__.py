"""Worker processes: `pool` starts them and calls them, and `child` is the program that they run."""

import functools


@functools.cache
def cores() -> int:
    """Count the cores that this process may use, within its affinity and a container's quota."""
    from loky import cpu_count

    return int(cpu_count())
