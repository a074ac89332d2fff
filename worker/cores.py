"""How many cores this process may use."""

from functools import cache


@cache
def usable_cores() -> int:
    """The host's cores, less what an affinity mask or a container's CPU quota withholds."""
    # Imported here so that helper processes, which never ask, start sooner.
    from joblib import cpu_count

    return int(cpu_count())
