"""Keeps one library in a process of its own, which is ended when a job overruns or fails."""

import importlib
import multiprocessing
import traceback
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from jobs import Job
from libraries import Absent, open_library


class Failed(Exception):
    """There is no figure. The message says why, in a few words for the report."""


def serve(pipe: Connection, name: str, on_cpu: bool, memory_share: float) -> None:
    """Sends the library's description, and then the rate of each job that it is sent."""
    try:
        library = open_library(name, on_cpu, memory_share)
        pipe.send(library.description)
        while True:
            job = pipe.recv()
            prepare = importlib.import_module(job.module).prepare
            pipe.send(prepare(library, *(job.tiny if on_cpu else job.full)).rate(library.wait))
    except Absent as absence:
        pipe.send(absence)
    except Exception as error:
        traceback.print_exc()
        reason = str(error).strip().partition("\n")[0][:80].replace("|", "/")
        pipe.send(Failed(f"**failed** ({type(error).__name__}: {reason})"))


@dataclass
class Worker:
    """Starting a library takes seconds, so one process serves many jobs."""

    name: str
    on_cpu: bool
    memory_share: float
    process: BaseProcess | None = field(default=None, init=False)

    def start(self, seconds: float) -> str:
        """Returns the library's version and device, or raises `Absent` or `Failed`."""
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        arguments = theirs, self.name, self.on_cpu, self.memory_share
        self.process = context.Process(target=serve, args=arguments)
        self.process.start()
        theirs.close()
        return str(self.answer(seconds))

    def rate(self, job: Job, seconds: float) -> float:
        self.pipe.send(job)
        return float(self.answer(seconds))

    def answer(self, seconds: float) -> Any:
        try:
            is_ready = self.pipe.poll(max(seconds, 0))
            answer = self.pipe.recv() if is_ready else Failed(f"**cut short** at {seconds:.0f} s")
        except (EOFError, OSError):
            answer = Failed("**crashed**")
        if isinstance(answer, Exception):
            # After an error the device's context may be unusable.
            self.stop()
            raise answer
        return answer

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join(5)
            self.process = None
