"""What the benchmarks share: a timer, the peers' interpreter and the printed row."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("FEEDERFLEET_DATA", ROOT.parent / "shared" / "data"))
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"


@dataclass(frozen=True)
class Row:
    """One comparison, where less is better. It is met when reference / ours >= target."""

    work: str
    ours: float
    against: str
    reference: float
    target: float
    unit: str = "s"
    remark: str = ""

    def __str__(self) -> str:
        ratio = self.reference / self.ours
        verdict = "met" if ratio >= self.target else "MISSED"
        return (
            f"| {self.work} | {self.ours:.3g} {self.unit} | {self.against} "
            f"| {self.reference:.3g} {self.unit} | {ratio:.3g} | {self.target:g}, {verdict} "
            f"| {self.remark} |"
        )


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of several calls."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def ask_peer(script: str, *arguments: object) -> Any:
    """Run benchmarks/peers/SCRIPT among the peers; it prints JSON as its last line."""
    command = [PEER_PYTHON, ROOT / "benchmarks" / "peers" / script, *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def show(rows: Iterable[Row]) -> None:
    for row in rows:
        print(row, flush=True)
