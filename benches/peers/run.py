"""Times other tools and Throng back to back on the same jobs, and prints a Markdown table."""

import argparse
import os
import sys
from pathlib import Path

import criterion
import report
from jobs import Job, every_job
from timing import Failed, Missing, measure


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse() -> tuple[list[Job], argparse.Namespace]:
    jobs = list(every_job())
    listing = "the jobs are " + ", ".join(job.id for job in jobs)
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing)
    add = parser.add_argument
    add("filters", nargs="*", metavar="FILTER", help="run the jobs whose id contains one of these")
    add("--repeats", type=count, default=5, metavar="N", help="a peer's timed runs (default: 5)")
    add("--rounds", type=count, default=1, metavar="N", help="report the median of N rounds")
    add("--quick", action="store_true", help="check that the peers run: tiny sizes, no Throng")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--throng", type=Path, metavar="BINARY", help="a compiled benchmark, in place of Cargo")
    add("--peers-only", action="store_true", help="do not run Throng")
    options = parser.parse_intermixed_args()

    if options.throng and options.quick:
        parser.error("--quick does not run Throng, whose benchmarks have fixed sizes")
    if options.throng and not (options.throng.is_file() and os.access(options.throng, os.X_OK)):
        parser.error(f"{options.throng} is not an executable file")
    options.peers_only |= options.quick
    chosen: set[str] = set()
    for text in options.filters or [""]:
        matches = [job.id for job in jobs if text in job.id or text in job.benchmark]
        if not matches:
            parser.error(f"no job's id contains {text!r}; {listing}")
        chosen.update(matches)
    return [job for job in jobs if job.id in chosen], options


def run_round(job: Job, options: argparse.Namespace) -> report.Round:
    result = report.Round()
    for peer in job.peers:
        try:
            figure = measure(job.prepare(peer, options.quick), options.repeats)
        except Missing as advice:
            log(f"  {peer}: skipped; to get it, {advice}")
            result.skipped.append(peer)
        # A peer can raise anything, and that should not cost the figures of the other jobs.
        except Exception as error:  # noqa: BLE001
            log(f"  {peer}: error: {error if isinstance(error, Failed) else repr(error)}")
            result.failed.append(peer)
        else:
            log(f"  {peer}: {report.rate(figure.rate, job.unit)}, error {figure.error:.1e}")
            result.peers[peer] = figure.rate
    if not options.peers_only and not result.failed:
        try:
            result.throng = criterion.rate(job.benchmark, options.throng)
            log(f"  Throng: {report.rate(result.throng, job.unit)}")
        except Failed as error:
            log(f"  Throng: error: {error}")
            result.failed.append("Throng")
    return result


def main() -> int:
    jobs, options = parse()
    if not options.peers_only and not options.throng:
        try:
            criterion.build()
        except Failed as error:
            log(f"error: cannot build Throng's benchmarks (see --throng, --peers-only): {error}")
            return 1
    lines, status = [report.HEADER], 0
    for job in jobs:
        name, rounds = f"{job.id} (at a tiny size)" if options.quick else job.id, []
        for number in range(1, options.rounds + 1):
            log(f"{name}, round {number} of {options.rounds}")
            rounds.append(run_round(job, options))
            if rounds[-1].failed:
                status = 1
                break
        lines.append(report.row(name, job.unit, rounds))
    print("\n".join(lines))
    return status


if __name__ == "__main__":
    sys.exit(main())
