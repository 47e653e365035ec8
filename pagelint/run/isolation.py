"""Calls a function in a process of pagelint's own.

There, the analysis raises the recursion limit, pauses the collector, stands in for LibCST's classes
and forks. None of that is safe in another program's process, which may have other threads.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from pagelint.source.limits import own_process

P = ParamSpec("P")
T = TypeVar("T")

# -P keeps the working directory, which holds the analysed code, off the module path.
_COMMAND = (
    "-P",
    "-c",
    "import sys; sys.path[:] = sys.argv[1:]; from pagelint.run.isolation import serve; serve()",
)


def call(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Returns or raises what the function does. It and its values must be picklable."""
    here = os.getcwd()
    home = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    paths = [path for path in sys.path if os.path.abspath(path) != here]
    done = subprocess.run(
        [sys.executable, *_COMMAND, *paths, home],
        input=pickle.dumps((function, args, kwargs)),
        stdout=subprocess.PIPE,
        check=False,
    )
    if done.returncode:
        raise ChildProcessError(f"pagelint's process ended with status {done.returncode}")
    error, value = pickle.loads(done.stdout)
    if error is not None:
        raise error
    result: T = value
    return result


def serve() -> None:
    own_process()
    output, sys.stdout = sys.stdout.buffer, sys.stderr
    answer: tuple[Exception | None, object]
    try:
        function, args, kwargs = pickle.load(sys.stdin.buffer)
        answer = None, function(*args, **kwargs)
    except KeyboardInterrupt:
        os._exit(130)
    except Exception as error:
        import traceback

        error.add_note(traceback.format_exc())
        answer = error, None
    pickle.dump(answer, output)
    output.flush()
    os._exit(0)  # freeing all that the analysis built would only keep the caller waiting
