"""A Ray task with a deadline: it must keep reporting progress."""

import json
import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from jostle.core.errors import JostleError, StoreRefused
from jostle.core.progress import Progress
from jostle.storage.store import Store
from jostle.workflow.cluster.placement import run_on
from jostle.workflow.cluster.progress_file import last_report, reporter
from jostle.workflow.supervisor.messages import Activity

WAITING = "waiting for a worker"


class TaskLost(JostleError):
    """A blameless task failed: its node died or cannot see the store, or it got no worker."""


class RayTask:
    ref: Any
    """Whoever submits the task sets its Ray reference, once `file` is there."""

    def __init__(self, store: Store, role: str, seconds: float) -> None:
        self.file: Path = store.work / f"{role.replace(' ', '-')}.progress"
        reporter(self.file)(WAITING, 0)
        _worker_file(self.file).unlink(missing_ok=True)
        self.activity: Activity = WAITING, 0
        self._store, self._seconds, self._since = store, seconds, time.monotonic()

    def is_over(self) -> bool:
        """Return whether the task is done, has failed or is overdue."""
        import ray

        if (now := last_report(self.file) or self.activity) != self.activity:
            self.activity, self._since = now, time.monotonic()
        overdue = time.monotonic() - self._since > self._seconds
        return overdue or bool(ray.wait([self.ref], timeout=0)[0])

    def result(self) -> Any:
        """Return the result of a task that is over. Every failure is raised as a `JostleError`."""
        import ray

        try:
            return ray.get(self.ref, timeout=0.1)
        except ray.exceptions.GetTimeoutError:
            self._kill()
            kind = TaskLost if self.activity[0] == WAITING else JostleError
            raise kind(f"it was still {self.activity[0]} after {self._seconds:g} s") from None
        except (ray.exceptions.NodeDiedError, ray.exceptions.LocalRayletDiedError) as error:
            raise TaskLost("its node was lost") from error
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, StoreRefused):
                self._store.check_format()  # If it passes here, the fault is that node's alone.
                raise TaskLost(str(error.cause)) from None
            if isinstance(error.cause, JostleError):
                raise error.cause from None
            logging.getLogger(__name__).error("%s", error)
            raise JostleError(repr(error.cause).splitlines()[0]) from error
        except ray.exceptions.RayError as error:
            raise JostleError(f"its process died ({type(error).__name__})") from error

    def cancel(self) -> None:
        import ray

        ray.cancel(self.ref, force=True)

    def _kill(self) -> None:
        """Kill the worker. Ray only asks it to exit, which a frozen one does not hear."""

        def kill(pid: int, created: float) -> None:
            with suppress(psutil.NoSuchProcess):
                if (process := psutil.Process(pid)).create_time() == created:
                    process.kill()

        with suppress(OSError, ValueError):
            node, pid, created = json.loads(_worker_file(self.file).read_bytes())
            run_on(node, kill, pid, created)


def register_worker(file: Path) -> Progress:
    """Record which process has taken a task up, and return the task's progress reporter."""
    import ray

    node, process = ray.get_runtime_context().get_node_id(), psutil.Process()
    _worker_file(file).write_text(json.dumps([node, process.pid, process.create_time()]))
    return reporter(file)


def _worker_file(file: Path) -> Path:
    return file.with_suffix(".worker")
