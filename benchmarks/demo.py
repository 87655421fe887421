"""The wall time and peak memory of `make demo`, after the install."""

import subprocess
import time
from contextlib import suppress

import psutil


def main() -> None:
    subprocess.run(["make", "install"], check=True)
    began, peak = time.monotonic(), 0
    demo = psutil.Popen(["make", "demo"])
    while demo.poll() is None:
        # Proportional set size counts a page that processes share once.
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_full_info().pss for p in demo.children(recursive=True)))
        time.sleep(2)
    print(f"exit {demo.returncode}, {(time.monotonic() - began) / 60:.1f} min, {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
