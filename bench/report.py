"""Turns the rounds of each case into medians and ratios, a table and a chart."""

from dataclasses import dataclass, field
from statistics import median
from typing import Any

from cases import Case

NAMES = {"hopfeed": "hopfeed", "dgl": "DGL", "graphbolt": "GraphBolt", "pyg": "PyG"}
SAME_WORK = 0.03  # how far nodes and edges per batch may differ

Run = dict[str, Any]


@dataclass
class Outcome:
    """The runs of one case, by side."""

    case: Case
    runs: dict[str, list[Run]] = field(default_factory=dict)

    def median(self, side: str, key: str = "batches_per_second") -> float:
        return float(median(run[key] for run in self.runs[side]))

    @property
    def fastest_peer(self) -> str:
        return max(self.case.peers, key=self.median)

    @property
    def ratio(self) -> float:
        return self.median("hopfeed") / self.median(self.fastest_peer)

    def work(self, key: str) -> float:
        """Returns by what share hopfeed's batches are larger than the fastest peer's."""
        return self.median("hopfeed", key) / self.median(self.fastest_peer, key) - 1

    @property
    def verdict(self) -> str:
        if self.case.goal is None:
            return ""
        less = min(self.work("nodes_per_batch"), self.work("edges_per_batch")) < -SAME_WORK
        word = "MISSED" if self.ratio < self.case.goal else "LESS WORK" if less else "met"
        return f"{self.case.goal:g}× {word}"

    def as_json(self) -> dict[str, Any]:
        return {
            "flags": self.case.flags(),
            "batches_per_second": {side: self.median(side) for side in self.runs},
            "fastest_peer": self.fastest_peer,
            "ratio": self.ratio,
            "goal": self.case.goal,
            "runs": self.runs,
        }


def rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def table(outcomes: list[Outcome]) -> str:
    """Returns Markdown that also reads well on a terminal."""
    rows = [["batches/s", *NAMES.values(), "ratio", "goal", "nodes", "edges"]]
    for o in outcomes:
        rates = [rate(o.median(side)) if side in o.runs else "" for side in NAMES]
        work = [f"{o.work(f'{what}_per_batch'):+.1%}" for what in ("nodes", "edges")]
        rows.append([o.case.title, *rates, f"{o.ratio:.1f}×", o.verdict, *work])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def chart(outcomes: list[Outcome], cores: int) -> str:
    """Returns an SVG with a group of bars for each case, all on one scale."""
    left, span, step = 110, 480, 24
    top = max(o.median(side) for o in outcomes for side in o.runs)
    shapes, y = [], 8
    for o in outcomes:
        y += step
        title = f"{o.case.title.capitalize()}: batches per second on {cores} cores"
        shapes.append(f'<text x="16" y="{y}" font-weight="bold">{title}</text>')
        for side in (side for side in NAMES if side in o.runs):
            y += step
            ours, width = side == "hopfeed", span * o.median(side) / top
            colour = "#1a7f64" if ours else "#9aa4b1"
            note = f" ({o.ratio:.1f}× {NAMES[o.fastest_peer]})" if ours else ""
            shapes += [
                f'<text x="{left - 8}" y="{y}" text-anchor="end">{NAMES[side]}</text>',
                f'<rect x="{left}" y="{y - 14}" width="{width:.0f}" height="18" fill="{colour}"/>',
                f'<text x="{left + width + 6:.0f}" y="{y}">{rate(o.median(side))}{note}</text>',
            ]
        y += step // 2
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="740" height="{y + 8}">',
            '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
            '<g font-family="system-ui, sans-serif" font-size="14" fill="#1f2328">',
            *shapes,
            "</g></svg>\n",
        ]
    )
