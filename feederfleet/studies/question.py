"""What a capacity study is asked. `screen` and `reinforce` ask a part of it."""

from dataclasses import dataclass
from typing import Self

from feederfleet.errors import InputError
from feederfleet.studies.search import fewest_runs
from feederfleet.studies.study import check_runs

# A search runs a seed at about this many levels, uprated networks included.
_LEVELS_A_SEED = 20


@dataclass(frozen=True)
class Question:
    risk: float
    confidence: float
    runs: int
    max_penetration: float
    uprate: int
    uprate_factor: float

    @classmethod
    def checked(
        cls,
        strategies: int,
        risk: float,
        confidence: float,
        runs: int | None = None,
        max_penetration: float = 2.0,
        uprate: int = 0,
        uprate_factor: float = 1.5,
    ) -> Self:
        rules = [
            ("risk", risk, 0 < risk < 1, "a share between 0 and 1, such as 0.05"),
            ("confidence", confidence, 0 < confidence < 1, "a share between 0 and 1, such as 0.95"),
            ("max-penetration", max_penetration, 0 < max_penetration <= 100, "above 0, up to 100"),
            ("uprate", uprate, uprate >= 0, "a number of elements, or 0 for none"),
            ("uprate-factor", uprate_factor, 1 < uprate_factor <= 100, "above 1, up to 100"),
        ]
        if problems := [f"--{name} {x}: must be {rule}." for name, x, ok, rule in rules if not ok]:
            raise InputError(*problems)
        fewest = fewest_runs(risk, confidence)
        if runs is not None and runs < fewest:
            raise InputError(
                f"--runs {runs}: even if none failed, a risk of {100 * risk:g}% at "
                f"{100 * confidence:g}% confidence is not shown by fewer than {fewest:,} runs. "
                "Give that many, or a higher --risk or a lower --confidence."
            )
        runs = runs or fewest
        check_runs(
            runs * strategies * _LEVELS_A_SEED,
            f"Each of {runs:,} seeds runs at up to {_LEVELS_A_SEED} levels for each strategy; "
            "use fewer --runs or a higher --risk",
        )
        return cls(risk, confidence, runs, max_penetration, uprate, uprate_factor)
