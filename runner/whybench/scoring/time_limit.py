"""Runs work that may never end, such as a user's pattern, in a child with a time limit.

Only the main thread could interrupt `re` or SymPy, but a process can always be ended. Its timer
counts CPU time, so a busy host changes no grade. One child serves every request until it is ended.
"""

import atexit
import contextlib
import json
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from whybench.scoring.scorer import NoGrade

JOBS = Path(__file__).with_name("time_limit_worker.py")


class _LimitedWorker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def run(self, job: str, *arguments: object, limit_s: float, too_slow: str) -> Any:
        """Call `job` of time_limit_worker.py. Past the limit, raise NoGrade with `too_slow`."""
        request = json.dumps([job, arguments, limit_s]).encode() + b"\n"
        with self._lock:
            try:
                result, error = self._ask(request, too_slow)
            except BaseException:  # after Ctrl-C too, or a late result would answer the next job
                self.stop()
                raise
        if error:
            raise RuntimeError(error)
        return result

    def _ask(self, request: bytes, too_slow: str) -> Any:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = subprocess.Popen(
                [sys.executable, "-P", JOBS],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the runner to handle
            )
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(request)
        self._process.stdin.flush()
        if line := self._process.stdout.readline():
            return json.loads(line)
        if self._process.wait() == -signal.SIGPROF:
            raise NoGrade(too_slow)
        raise RuntimeError(f"its process ended with status {self._process.returncode}")

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()


_worker = _LimitedWorker()
atexit.register(_worker.stop)
run_limited = _worker.run
