"""Runs one of Throng's benchmarks, and reads its rate from criterion's files."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import Failed

MANIFEST_FOLDER = Path(__file__).resolve().parents[2]
CARGO = ["cargo", "bench", "--features", "parquet", "--bench", "throughput"]


def build() -> None:
    """Compiles ahead of time, so that no build comes between a peer's run and Throng's."""
    _call([*CARGO, "--no-run"], {})


def rate(benchmark: str, binary: Path | None) -> float:
    """Units of work a second, by the median time. Without a binary, Cargo runs the benchmark."""
    command = [str(binary.resolve()), "--bench"] if binary else [*CARGO, "--"]
    # An empty folder cannot hold an older result, and leaves the user's baselines alone.
    with tempfile.TemporaryDirectory() as home:
        _call([*command, f"^{benchmark}$"], {"CRITERION_HOME": home})
        group, function = benchmark.split("/", 1)
        results = Path(home, group, function.replace("/", "_"), "new")
        try:
            about = json.loads((results / "benchmark.json").read_bytes())
            estimates = json.loads((results / "estimates.json").read_bytes())
        except FileNotFoundError:
            raise Failed(f"{command[0]} left no result for {benchmark}") from None
    return float(about["throughput"]["Elements"] / estimates["median"]["point_estimate"] * 1e9)


def _call(command: list[str], variables: dict[str, str]) -> None:
    try:
        subprocess.run(
            command, cwd=MANIFEST_FOLDER, env=os.environ | variables, stdout=sys.stderr, check=True
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise Failed(str(error)) from None
