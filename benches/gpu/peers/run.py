"""Times PyTorch and JAX on the GPU, on the jobs of Throng's benchmark that they can do.

The exit status is 0 if every job has a figure from each library that sees a GPU, 3 if neither
library sees one, and otherwise 1.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from jobs import JOBS, Job
from libraries import Absent
from worker import Failed, Worker

LIBRARIES = ["PyTorch", "JAX"]
NO_GPU = 3
# A rate, or why there is none, by the job's id and the library's name.
Results = dict[tuple[str, str], float | str]


def parse() -> tuple[list[Job], argparse.Namespace]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", metavar="FILTER", help="run the jobs whose id contains one of these")
    add("--seconds", type=float, default=1800, help="the limit for all jobs together")
    add("--job-seconds", type=float, default=120, help="the limit for one job in one library")
    add("--report", type=Path, help="a Markdown file to keep up to date")
    add("--rehearse", action="store_true", help="only fill the compilers' caches, in parallel")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--throng", type=Path, help="Throng's figures: lines of a benchmark's id, a tab and a rate")
    add("--cpu", action="store_true", help="check that the jobs run: on the CPU, at tiny sizes")
    options = parser.parse_args()
    jobs = [job for job in JOBS if any(word in job.id for word in options.filters or [""])]
    if not jobs:
        parser.error("no job matches; they are " + ", ".join(job.id for job in JOBS))
    return jobs, options


def throng_rates(path: Path | None) -> dict[str, tuple[float, str]]:
    """For each job, the rate and the name of Throng's faster GPU backend."""
    best: dict[str, tuple[float, str]] = {}
    for line in path.read_text().splitlines() if path else []:
        benchmark, figure = line.split("\t")
        job, backend, variant = benchmark.split("/", 2)
        if backend in ("cuda", "wgpu") and figure[0].isdigit():
            key, rate = f"{job}/{variant}", (float(figure), backend)
            best[key] = max(best.get(key, rate), rate)
    return best


def table(
    jobs: list[Job], names: list[str], results: Results, ours: dict[str, tuple[float, str]]
) -> str:
    rows = [["Job", "A second", *names, "Throng", "Throng / faster peer"]]
    rows.append(["---"] * len(rows[0]))
    for job in jobs:
        figures = [results.get((job.id, name), "**not run**") for name in names]
        rates = [figure for figure in figures if isinstance(figure, float)]
        cells = [figure if isinstance(figure, str) else f"{figure:.2e}" for figure in figures]
        throng = ratio = "none"
        if job.id in ours:
            rate, backend = ours[job.id]
            throng, ratio = (
                f"{rate:.2e}, {backend}",
                f"{rate / max(rates):.2f}×" if rates else ratio,
            )
        rows.append([job.id, job.unit, *cells, throng, ratio])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def attempt(worker: Worker, job: Job, seconds: float, end: float) -> float | str:
    """The rate of a job that gets these `seconds` once the library is open, or why it has none."""
    if time.monotonic() >= end:
        return "**not run**"
    try:
        if not worker.process:
            worker.start(end - time.monotonic())
        return worker.rate(job, min(seconds, end - time.monotonic()))
    except (Absent, Failed) as problem:
        return str(problem)


def rehearse(jobs: list[Job], options: argparse.Namespace, end: float) -> None:
    """Runs the jobs untimed, each within a tenth of the card's memory: tests run beside them."""

    def share(name: str, jobs: list[Job]) -> None:
        worker = Worker(name, options.cpu, memory_share=0.1)
        with suppress(Absent, Failed):
            worker.start(end - time.monotonic())
            for job in jobs:
                attempt(worker, job, options.job_seconds, end)
        worker.stop()

    with ThreadPoolExecutor(2 * len(LIBRARIES)) as pool:
        tasks = [pool.submit(share, name, jobs[half::2]) for name in LIBRARIES for half in (0, 1)]
    for task in tasks:
        task.result()


def compare(jobs: list[Job], options: argparse.Namespace, end: float, workers: list[Worker]) -> int:
    ours, heading, ready, is_broken = throng_rates(options.throng), "", [], False
    for worker in workers:
        try:
            heading += f"- {worker.name}: {worker.start((end - time.monotonic()) / 3)}\n"
            ready.append(worker)
        except (Absent, Failed) as problem:
            heading += f"- {worker.name}: {problem}\n"
            is_broken |= isinstance(problem, Failed)
    if options.cpu:
        heading += "- These ran at tiny sizes, not those of the ids, so the rates mean nothing.\n"
    results: Results = {}

    def report() -> str:
        names = [worker.name for worker in ready]
        text = heading + (f"\n{table(jobs, names, results, ours)}" if ready else "")
        if options.report:
            draft = options.report.with_suffix(".new")
            draft.write_text(text, encoding="utf-8")
            draft.replace(options.report)
        return text

    turns = [(job, worker) for job in jobs for worker in ready]
    for done, (job, worker) in enumerate(turns):
        report()
        # A job may take four times its even share of what is left, but never over half of it
        # while others wait, so a slow one cannot starve them.
        waiting = len(turns) - done
        share = (end - time.monotonic()) * (min(4 / waiting, 0.5) if waiting > 1 else 1)
        results[job.id, worker.name] = attempt(worker, job, min(share, options.job_seconds), end)
        print(f"{job.id}, {worker.name}: {results[job.id, worker.name]}", file=sys.stderr)
    print(report(), end="")
    if is_broken or any(isinstance(result, str) for result in results.values()):
        return 1
    return 0 if ready else NO_GPU


def main() -> int:
    jobs, options = parse()
    end = time.monotonic() + options.seconds
    if options.rehearse:
        rehearse(jobs, options, end)
        return 0
    workers = [Worker(name, options.cpu, memory_share=0.9) for name in LIBRARIES]
    try:
        return compare(jobs, options, end, workers)
    finally:
        for worker in workers:
            worker.stop()


if __name__ == "__main__":
    sys.exit(main())
