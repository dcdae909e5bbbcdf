"""What this machine offers: cores and memory."""

import os
from pathlib import Path

import psutil


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory() -> int:
    """Bytes free for new work, within a container's limit if there is one."""
    free = psutil.virtual_memory().available
    limit = Path("/sys/fs/cgroup/memory.max")
    stated = limit.read_text().strip() if limit.exists() else ""
    return min(free, int(stated)) if stated.isdigit() else free
