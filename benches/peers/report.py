"""Turns the rounds of each job into a row of the Markdown table."""

from dataclasses import dataclass, field

HEADER = """\
| Job | Throng | Fastest peer | Its rate | Ratio | Range |
|---|---:|---|---:|---:|---:|"""


@dataclass
class Round:
    """The rates of one job's peers, and of Throng right after them."""

    peers: dict[str, float] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    throng: float | None = None

    @property
    def peer_rate(self) -> float:
        return max(self.peers.values(), default=0.0)

    @property
    def ratio(self) -> float | None:
        return self.throng / self.peer_rate if self.throng and self.peers else None


def rate(value: float, unit: str) -> str:
    prefixes = [(1e9, "G "), (1e6, "M "), (1e3, "k ")]
    scale, prefix = next((entry for entry in prefixes if value >= entry[0]), (1.0, ""))
    return f"{_digits(value / scale)} {prefix}{unit}/s"


def row(job: str, unit: str, rounds: list[Round]) -> str:
    # The peer that failed may be the fastest, so a ratio against the others could flatter Throng.
    if failed := [name for each in rounds for name in each.failed]:
        return f"| {job} | | **failed: {', '.join(failed)}** | | | |"
    # Of two middle rounds, this is the one with the lower ratio.
    ordered = sorted(rounds, key=lambda each: each.ratio or -each.peer_rate)
    middle = ordered[(len(ordered) - 1) // 2]
    peer = max(middle.peers, key=middle.peers.__getitem__, default="none")
    ratios = [f"{_digits(each.ratio)}×" for each in ordered if each.ratio]
    cells = [
        job,
        rate(middle.throng, unit) if middle.throng else "",
        f"{peer} (skipped: {', '.join(middle.skipped)})" if middle.skipped else peer,
        rate(middle.peer_rate, unit) if middle.peers else "",
        f"{_digits(middle.ratio)}×" if middle.ratio else "",
        f"{ratios[0]} to {ratios[-1]}" if len(ratios) > 1 else "",
    ]
    return f"| {' | '.join(cells)} |"


def _digits(value: float) -> str:
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"
