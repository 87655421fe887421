"""A generator that runs in a process of its own, since the SDK can hang or crash for good."""

import fcntl
import os
import select
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from typing import Any, Self

from jostle.core.errors import CameraError, InputError, JostleError

_START_S, _STOP_S = 15.0, 1.0


class Worker:
    """A worker runs `job`, a `module.function` of this package. SDK errors become `CameraError`."""

    def __init__(self, job: str, *arguments: object) -> None:
        self._line, theirs = Pipe()
        watched, self._lifeline = Pipe(duplex=False)
        self._lock = threading.Lock()
        ends = theirs.fileno(), watched.fileno()
        with theirs, watched:
            self._process = subprocess.Popen(
                [sys.executable, "-Pc", f"from {__name__} import serve; serve{ends}"],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=ends,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Out of the reach of a terminal's Ctrl-C.
            )
        try:
            self.ask(_START_S, (job, arguments))
        except BaseException:
            self.close()
            raise

    def ask(self, seconds: float, request: object = None) -> Any:
        """Send the generator this, and return what it yields: None once it has ended."""
        with self._lock:
            try:
                self._line.send(request)
                if not self._line.poll(seconds):
                    self._process.kill()
                    raise CameraError(f"the RealSense SDK hung for {seconds:.0f} s")
                answer = self._line.recv()
            except EOFError, OSError:
                self._process.kill()
                code = self._process.wait()
                how = signal.strsignal(-code) if code < 0 else f"status {code}"
                raise CameraError(f"the RealSense SDK's process ended: {how}") from None
        if isinstance(answer, JostleError):
            raise answer
        return answer

    def close(self) -> None:
        """End the process. This is safe while another thread waits in `ask`, which then fails."""
        if self._lock.acquire(blocking=False):
            self._line.close()
            self._lock.release()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_S)
        self._process.kill()
        # One that is stuck in the kernel's USB driver outlasts even that.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def serve(line_fd: int, lifeline_fd: int) -> None:
    """Run the job, in the worker's own process."""
    _die_when_closed(lifeline_fd)
    line = Connection(line_fd)
    job, arguments = line.recv()
    try:
        _load_sdk()
        module, function = job.split(".")
        running = getattr(import_module(f"{__package__}.{module}"), function)(*arguments)
        line.send(None)
        while True:
            line.send(running.send(line.recv()))
    except EOFError:
        running.close()
    except StopIteration:
        line.send(None)
    except JostleError as error:
        line.send(error)
    except Exception as error:
        line.send(CameraError(f"the RealSense SDK failed: {' '.join(str(error).split())}"))
    os._exit(0)  # The SDK's destructors wait for threads that wait for Python.


def _die_when_closed(fd: int) -> None:
    """Have the kernel kill this process once `fd` closes, as a hung call may hold Python's lock.

    `PR_SET_PDEATHSIG` would not do: it fires when the thread that started us ends.
    """
    fcntl.fcntl(fd, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([fd], [], [], 0)[0]:
        os._exit(0)


def _load_sdk() -> None:
    try:
        import_module("pyrealsense2")
    except ModuleNotFoundError:
        raise InputError(
            "RealSense cameras and recordings need an extra: in Jostle's folder, run "
            "`pip install '.[realsense]'`"
        ) from None
    except ImportError as error:
        raise InputError(
            f"pyrealsense2 cannot be loaded ({error}); on Debian or Ubuntu: "
            "apt install libusb-1.0-0 libudev1"
        ) from None
