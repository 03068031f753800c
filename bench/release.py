"""The same measurement in a process of its own, on this checkout and on the last release."""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

RELEASE = "e43540c"
BENCH = Path(__file__).resolve().parent


@cache
def released_source() -> Path:
    """It is kept between runs, with the kernels that it has compiled."""
    folder = Path(tempfile.gettempdir()) / f"sparse-clgc-{RELEASE}"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=BENCH.parent)
        folder.mkdir()
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def call(source: Path, function: str, *args: Any, **variables: str) -> Any:
    """The result of "module.function" of this folder, with the package in `source`."""
    module = function.partition(".")[0]
    program = f"import json, {module}; print(json.dumps({function}(*{args!r})))"
    variables = os.environ | variables | {"PYTHONPATH": os.pathsep.join(map(str, [source, BENCH]))}
    output = subprocess.check_output([sys.executable, "-P", "-c", program], env=variables)
    return json.loads(output.splitlines()[-1])


def now_and_released(function: str, *args: Any) -> tuple[Any, Any]:
    return call(BENCH.parent, function, *args), call(released_source(), function, *args)
