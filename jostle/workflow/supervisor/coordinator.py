"""The process that directs a run. Its watchdog starts it again if it dies or hangs."""

import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

from jostle.core.errors import CellFault, Halt, JostleError
from jostle.storage.disk_space import naming_a_full_disk
from jostle.storage.store import Store
from jostle.workflow.loop import local_runner, ray_runner
from jostle.workflow.supervisor.logs import log_to
from jostle.workflow.supervisor.messages import End, Job, WatchdogLink


def main(connection: Connection) -> None:
    job: Job = connection.recv()
    threading.Thread(target=_die_with_the_watchdog, args=[connection], daemon=True).start()
    link = WatchdogLink(connection, job)
    try:
        with naming_a_full_disk(job.store):
            log_to(store := Store(job.store))
            end = (ray_runner.run if job.on_ray else local_runner.collect)(job, store, link)
    except Halt as error:
        end = End(error.cause, str(error))
    except JostleError as error:
        end = End("killed" if isinstance(error, CellFault) else "bad_input", str(error))
    except ConnectionError as error:
        end = End("killed", str(error))
    except Exception as error:
        logging.getLogger("jostle").exception("The coordinator failed")
        end = End("killed", repr(error).splitlines()[0])
    link.send()
    connection.send(end)
    os._exit(0)  # A device's call may be hanging.


def _die_with_the_watchdog(connection: Connection) -> None:
    """Kill this process group when the watchdog dies: whoever kills a run means the arm to stop."""
    with suppress(EOFError, OSError):
        connection.recv()
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
