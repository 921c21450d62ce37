"""What all studies share: variants, their runs, the referee, and the head of the result."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from feederfleet.agents.strategies.protocol import PRICES
from feederfleet.common.progress import Progress
from feederfleet.common.wording import counted
from feederfleet.errors import FeederfleetError, InputError
from feederfleet.forecasting.cache import fingerprint
from feederfleet.grid.flow.model import build_grid
from feederfleet.grid.networks.network import premises, referee_figures, uprated
from feederfleet.scenarios.draws import draw
from feederfleet.scenarios.inputs import Inputs, Preparer, needs
from feederfleet.scenarios.resolved import write_scenario
from feederfleet.scenarios.running import context
from feederfleet.scenarios.schema import Scenario
from feederfleet.scenarios.unread import unread_notes
from feederfleet.sim.result import write_summary
from feederfleet.sim.tables import TableWriter
from feederfleet.studies.executor import Executor
from feederfleet.studies.journal import Journal
from feederfleet.studies.keys import Keys
from feederfleet.studies.period import Period, study_period
from feederfleet.studies.trials import Record, Trial, play

MOST_RUNS = 1_000_000
CONFIDENCE = 0.95
_MOST_ERRORS = 5


def check_runs(runs: int, mend: str) -> None:
    if runs > MOST_RUNS:
        raise InputError(f"That makes {runs:,} runs, and the limit is {MOST_RUNS:,}. {mend}.")


def check_seeds(seeds: int, variants: int) -> None:
    if seeds < 1:
        raise InputError(f"--seeds {seeds}: give 1 or more.")
    check_runs(seeds * variants, "Use fewer seeds or variants")


def seeds_from(first: int, count: int) -> list[int]:
    return [seed % 2**32 for seed in range(first, first + count)]


@dataclass(frozen=True)
class StudyAnswer:
    """What a study found, before any of it is written."""

    kind: str
    scenario: Scenario
    variants: tuple[str, ...]
    """Those whose inputs and notes the summary tells of."""
    figures: Any
    """A frozen dataclass of the summary's keys for this kind of study."""
    tables: dict[str, pd.DataFrame]
    error_pu: float
    """The referee's figure."""
    notes: tuple[str, ...] = ()
    with_variants_notes: bool = True


class Plan(Protocol):
    """A study's question, checked."""

    def write(self, study: "Study", folder: Path) -> None: ...


class Study:
    """Runs each trial once, whether now or in an earlier study that was stopped."""

    def __init__(
        self, executor: Executor, replaces: Path | None = None, progress: Progress | None = None
    ) -> None:
        self.preparer = Preparer(progress)
        self.journal = Journal()
        self.inputs: dict[str, Inputs] = {}
        """By variant."""
        self.notes: dict[str, tuple[str, ...]] = {}
        """By variant, for those that were prepared."""
        self.records: dict[Trial, Record] = {}
        """Of the trials that this study has asked for."""
        self.refereed: dict[Trial, float] = {}
        """The referee's figure, for runs that were written in full."""
        self.replaces, self.progress = replaces, progress
        self._executor, self._keys = executor, Keys()
        self._stored: dict[str, Record] = {}
        self._resumed = self._forgotten = 0

    def variant(self, scenario: Scenario, *, any_year: bool = False, priced: bool = True) -> str:
        """Prepare a scenario and return its key. What any seed would refuse is refused now."""
        inputs = self.preparer.prepare(scenario, any_year=any_year, priced=priced)
        draws = draw(inputs, scenario.seed, inputs.vehicles)
        draws.world()
        variant = self._add(self._keys.of(scenario, any_year, priced), inputs)
        self.notes[variant] = (*inputs.notes, *draws.notes)
        return variant

    def at_peak(self, scenario: Scenario) -> tuple[str, Period]:
        """The scenario's variant on the days of its load's peak, unless it names others."""
        priced = PRICES in needs(scenario)
        period = study_period(scenario, self.preparer, priced)
        on_period = scenario.with_values(period.values)
        return self.variant(on_period, any_year=True, priced=priced), period

    def uprated(self, variant: str, element: str, factor: float) -> str:
        """The variant with one element of its network enlarged."""
        inputs = self.inputs[variant]
        network = uprated(inputs.network, element, factor)
        grid = build_grid(network, inputs.scenario.grid, single_phase=inputs.grid.three_phase)
        return self.derived(variant, (element, factor), grid=grid)

    def derived(self, variant: str, how: object, **parts: Any) -> str:
        """The variant with other parts of its inputs, which the `repr` of `how` determines."""
        return self._add(fingerprint(variant, repr(how)), replace(self.inputs[variant], **parts))

    def forget(self, keep: Collection[str]) -> None:
        """Free the records, and all variants but these. The journal still has their runs."""
        self._forgotten += len(self.records)
        self.inputs = {variant: self.inputs[variant] for variant in keep}
        self.notes = {variant: self.notes[variant] for variant in keep}
        self.records, self._stored = {}, {}
        self.preparer.forget_networks()
        self._executor.forget(self.inputs.values())

    def _add(self, variant: str, inputs: Inputs) -> str:
        if variant not in self.inputs:
            self.inputs[variant] = inputs
            self._stored.update(self.journal.read(variant))
        return variant

    def run(self, trials: Sequence[Trial], label: str) -> list[Record]:
        for trial in trials:
            if self._stored and (stored := self._stored.pop(repr(trial), None)):
                self.records[trial] = stored
                self._resumed += 1
        new = [trial for trial in dict.fromkeys(trials) if trial not in self.records]
        label += " (resumed)" * bool(self._resumed)
        if self.progress and new:
            self.progress(label, len(trials) - len(new), len(trials))
        finished = self._executor.perform(self.inputs, new)
        for done, (trial, record) in enumerate(finished, len(trials) - len(new) + 1):
            self.records[trial] = record
            if not record.error:  # Its cause may be gone when the study is resumed.
                self.journal.add(trial, record)
            if self.progress:
                self.progress(label, done, len(trials))
        return [self.records[trial] for trial in trials]

    def write(self, folder: Path, answer: StudyAnswer) -> dict[str, Any]:
        """Write the tables, the scenario and the summary, and return the last."""
        inputs = [self.inputs[variant] for variant in answer.variants]
        noted = answer.variants * answer.with_variants_notes
        notes = list(dict.fromkeys(note for variant in noted for note in self.notes[variant]))
        if self._resumed:
            notes.append(f"{counted(self._resumed, 'run')} came from a study that was stopped.")
        summary = {
            "seed": answer.scenario.seed,
            **context(inputs[0]),
            **premises(each.network for each in inputs),
            "synthetic": list(dict.fromkeys(name for each in inputs for name in each.synthetic)),
            "notes": [*notes, *unread_notes(inputs), *answer.notes],
            "runs": len(self.records) + self._forgotten,
            "errors": self._errors(),
            **referee_figures(inputs[0].network, answer.error_pu),
            **asdict(answer.figures),
        }
        with TableWriter(folder, answer.scenario.output.format) as writer:
            for name, table in answer.tables.items():
                writer.add(name, table)
        write_summary(folder, answer.kind, summary)
        write_scenario(answer.scenario, folder, self.replaces)
        return summary

    def referee(self) -> float:
        """Play the worst run again for the referee, which spares every run keeping its steps."""
        self.require_a_finished_run()
        refereed = self.refereed
        finished = [trial for trial, record in self.records.items() if not record.error]
        worst = max(
            finished, key=lambda t: (self.records[t].strain, -t.seed, t.vehicles, t.variant)
        )
        if worst in refereed:
            return max(refereed.values())
        inputs = self.inputs[worst.variant]
        return max([play(inputs, worst).monitor.worst.referee(inputs.grid), *refereed.values()])

    def require_a_finished_run(self) -> None:
        if all(record.error for record in self.records.values()):
            raise FeederfleetError("No run of the study finished.", *self._errors())

    def _errors(self) -> list[str]:
        broken = sorted((r.error, t.seed) for t, r in self.records.items() if r.error)
        counts = Counter(error for error, _ in broken)
        first_seed = dict(reversed(broken))
        sentences = [
            f"{counted(count, 'run')} broke off, the first with seed {first_seed[error]}: {error}"
            for error, count in counts.most_common(_MOST_ERRORS)
        ]
        if len(counts) > _MOST_ERRORS:
            sentences.append(f"In all, {len(broken):,} runs broke off; see the table of runs.")
        return sentences
