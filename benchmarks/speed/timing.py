"""Times whole processes, and measures the machine's matrix-multiply rate."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")
_ENVIRONMENT = {
    **{key: value for key, value in os.environ.items() if not key.startswith("MLFLOW_")},
    **dict.fromkeys(_THREADS, "1"),
    "CUDA_VISIBLE_DEVICES": "",
    "KERAS_BACKEND": "tensorflow",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
_MULTIPLY = """
import timeit, numpy
a, b = numpy.ones((2, 1024, 1024), "float32")
print(2 * 1024**3 / min(timeit.repeat(lambda: a @ b, number=1, repeat=20)))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float  # from the first start to the last exit
    cpu_seconds: float
    peak_bytes: int  # the largest sum of resident memory over all the processes and their children


def measure(commands: Sequence[Sequence[str]], folder: Path) -> Cost:
    """Run the commands side by side in `folder`, and stop the benchmark if one fails."""
    log, peak, cpu = folder / "log.txt", 0, {}
    with ExitStack() as stack:
        output = stack.enter_context(log.open("w"))
        start = time.perf_counter()
        processes = [
            stack.enter_context(
                subprocess.Popen(each, cwd=folder, env=_ENVIRONMENT, stdout=output, stderr=output)
            )
            for each in commands
        ]
        while running := [process for process in processes if process.poll() is None]:
            resident = 0
            with suppress(psutil.Error):  # a process may end while it is being read
                for member in _families(running):
                    resident += member.memory_info().rss
                    cpu[member.pid] = sum(member.cpu_times()[:2])
            peak = max(peak, resident)
            with suppress(subprocess.TimeoutExpired):
                running[0].wait(0.25)
        seconds = time.perf_counter() - start
    if any(process.returncode for process in processes):
        raise SystemExit(f"{' '.join(commands[0])} failed:\n{log.read_text()[-3000:]}")
    return Cost(seconds, sum(cpu.values()), peak)


def multiply_rate() -> float:
    """Floating-point operations a second of one core, on large float32 matrices."""
    return float(subprocess.check_output([sys.executable, "-c", _MULTIPLY], env=_ENVIRONMENT))


def _families(processes: Sequence[subprocess.Popen[bytes]]) -> list[psutil.Process]:
    parents = [psutil.Process(process.pid) for process in processes]
    return [member for parent in parents for member in (parent, *parent.children(recursive=True))]
