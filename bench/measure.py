"""Time and memory of a call or a process."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any


def timed(call: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median seconds of `call`, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)[repeats // 2], result


def process(*command: Any) -> tuple[float, float]:
    """The seconds and the peak resident GB of a command, by GNU time."""
    done = subprocess.run(
        ["time", "-f", "%e %M", *map(os.fspath, command)], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    seconds, kibibytes = done.stderr.split()[-2:]
    return float(seconds), float(kibibytes) * 1024 / 1e9


def run_script(*arguments: Any, env: dict[str, str]) -> list[str]:
    """Run a Python script, and return the lines that it printed."""
    command = [sys.executable, *map(os.fspath, arguments)]
    return subprocess.check_output(command, env=env, text=True).splitlines()


def row(*cells: Any) -> None:
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
