"""Workers of an existing Dask cluster. They are sent their data once, and share no disk with the coordinator."""

import os
import tempfile
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from soundcheck.record import harness
from soundcheck.search.own_code import Code
from soundcheck.search.pool import Data, Died, Task, alone
from soundcheck.system import files
from soundcheck.system.errors import UserError

try:
    import distributed
except ImportError:
    raise UserError("--scheduler needs Dask. Install Soundcheck with its `cluster` extra.") from None

_one_at_a_time = threading.Lock()  # thread limits hold for a whole process, so its tasks take turns


class Supplies(distributed.WorkerPlugin):
    """The data. As a plugin it also reaches workers that join or restart later."""

    def __init__(self, data: Data) -> None:
        self.data = data


class ClusterPool:
    def __init__(self, address: str, data: Data) -> None:
        self.name, self.harness = f"soundcheck-{uuid.uuid4().hex}", harness.stamp()
        try:
            self.client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(f"No Dask scheduler answers at {address}: {error}") from None
        try:
            self.client.wait_for_workers(1, timeout=30)
            for worker, stamp in self.client.run(harness.stamp).items():
                _refuse_another(worker, stamp, self.harness)
            self.client.register_plugin(Supplies(data), name=self.name)
        except BaseException as error:
            self.client.close()
            if isinstance(error, TimeoutError | ImportError):
                raise UserError(f"The cluster at {address} needs workers with Soundcheck installed: {error}") from None
            raise

    def run(self, tasks: list[Task]) -> Iterator[tuple[int, Any]]:
        futures: dict[Any, int] = {}
        finishing = distributed.as_completed(loop=self.client.loop)
        while len(futures) < len(tasks) or not finishing.is_empty():
            for task in tasks[len(futures) :]:
                future = self.client.submit(_work, task, self.name, self.harness, pure=False, priority=task.memory)
                futures[future] = len(futures)
                finishing.add(future)
            future = next(finishing)
            try:
                yield futures[future], future.result()
            except distributed.KilledWorker:  # Dask has already tried it on other workers
                yield futures[future], Died("was lost by the cluster, whose log gives the cause")
            except distributed.client.FutureCancelledError:
                raise UserError("The cluster went away. Finished trials are kept; run again to go on.") from None

    def close(self) -> None:
        if self.client.status == "running":
            self.client.unregister_worker_plugin(self.name)
        self.client.close()


def _work(task: Task, supplies: str, stamp: str) -> Any:
    worker = distributed.get_worker()
    _refuse_another(worker.address, harness.stamp(), stamp)  # again, for a worker that joined late
    data = worker.plugins[supplies].data
    with _one_at_a_time:
        return _authors(task, task.code, data) if task.code else task.work(data, task.threads)


def _authors(task: Task, code: Code, data: Data) -> Any:
    """One fit at a time on each machine: two at once could share a file that the model writes under a fixed name."""
    turn = Path(tempfile.gettempdir(), f"soundcheck-{os.getuid()}.lock")
    with files.locked(turn), tempfile.TemporaryDirectory() as folder:
        for name, content in code.local.items():
            files.write(Path(folder, name), content)
        result = alone(task, data, Path(folder))
        return alone(task, data, Path(folder)) if isinstance(result, Died) else result


def _refuse_another(worker: str, theirs: str, ours: str) -> None:
    if theirs != ours:
        raise UserError(
            f"The worker at {worker} has another eval_core.py ({theirs[:12]}, not {ours[:12]}). "
            "Install the same version of Soundcheck on every worker."
        )
