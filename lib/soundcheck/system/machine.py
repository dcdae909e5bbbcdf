"""What this machine offers: cores and memory, within the limits of a container or a batch job."""

import math
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil

FORKS = sys.platform != "darwin"  # there, the system's libraries and torch's MPS fail in a forked process
CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
# A limit, what is in use, and the prefix of the statistics that include the groups below: cgroup v2, then v1.
MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))


def cores() -> int:
    """The cores that this process may use."""
    allowed = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _groups("cpu"):
        words = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(words) == 2 and words[0].isdigit():
            allowed.append(math.ceil(int(words[0]) / int(words[1])))
    return min(allowed)


def memory() -> int:
    """Bytes free for new work."""
    free = [psutil.virtual_memory().available]
    for group in _groups("memory"):
        for limit_file, usage_file, prefix in MEMORY_FILES:
            limit, usage = "".join(_words(group / limit_file)), "".join(_words(group / usage_file))
            if limit.isdigit():
                words = _words(group / "memory.stat")
                stats = dict(zip(words[::2], map(int, words[1::2]), strict=True))
                cache = stats.get(f"{prefix}active_file", 0) + stats.get(f"{prefix}inactive_file", 0)  # given back
                free.append(int(limit) - int(usage or 0) + cache)
    return max(0, min(free))


def ending(status: int) -> str:
    """How a process ended, from its return code."""
    if status >= 0:
        return f"exited with status {status}"
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    hint = ", which is how the system ends a process when memory runs out" if -status == signal.SIGKILL else ""
    return f"was killed by {name}{hint}"


def scratch() -> tempfile.TemporaryDirectory[str]:
    """A temporary folder with a short, plain path: a socket's has 107 bytes, and Quarto takes brackets for a glob."""
    usual = tempfile.gettempdir()
    plain = len(usual.encode()) < 60 and not set(usual) & set("[]{}*?!\\")
    return tempfile.TemporaryDirectory(dir=usual if plain else "/tmp", ignore_cleanup_errors=True)


def _groups(controller: str) -> Iterator[Path]:
    """This process's control group and all those above it, since each one's limit holds."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount, own = CGROUPS / controller if controllers else CGROUPS, Path(path.lstrip("/"))
            yield from (mount / group for group in (own, *own.parents))


def _words(path: Path) -> list[str]:
    return path.read_text().split() if os.access(path, os.R_OK) else []


def pace() -> float:
    """Seconds between updates of a progress bar: a log file needs far fewer than a terminal."""
    return 0.2 if sys.stderr.isatty() else 30
