"""Compiles a file of C peers for this processor, and loads it."""

import ctypes
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import Missing

OPTIMISE = ["-O3", "-march=native", "-ffast-math"]


def load(precision: str, name: str = "loops.c") -> ctypes.CDLL:
    source = Path(__file__).resolve().with_name(name)
    compiler = shlex.split(os.environ.get("CC") or "cc")
    if shutil.which(compiler[0]) is None:
        raise Missing("install a C compiler with OpenMP (Debian: apt install gcc), or set CC")
    scalar = {"f32": "float", "f64": "double"}[precision]
    # Two steps, because -ffast-math at link time adds start-up code that turns subnormal numbers
    # off for the process, and so for the reference answer too.
    steps = [
        [*OPTIMISE, "-fPIC", f"-DSCALAR={scalar}", "-c", str(source), "-o", "loops.o"],
        ["-shared", "loops.o", "-lm", "-o", "loops.so"],
    ]
    with tempfile.TemporaryDirectory() as folder:
        for arguments in steps:
            subprocess.run([*compiler, "-fopenmp", *arguments], cwd=folder, check=True)
        return ctypes.CDLL(str(Path(folder, "loops.so")))
