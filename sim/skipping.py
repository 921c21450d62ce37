"""Taking many steps at once, where the clock decides the powers and nothing else happens."""

import numpy as np

from feederfleet.agents.market.settlement import Account
from feederfleet.agents.vehicles.sessions import Sessions
from feederfleet.agents.vehicles.timetable import Stretch
from feederfleet.sim.feeder import Feeder
from feederfleet.sim.traces import Traces

# Vehicles times steps in a stretch: small enough for progress and Ctrl-C to be prompt.
_MOST_CELLS = 2_000_000
# Under curtailment a stretch is a guess that none is needed, and a wrong one is paid for. It is
# tried once so many steps in a row went uncurtailed, and for no more than a batch of power flows.
_CALM_STEPS, _MOST_GUESSED = 2, 32


class Skipping:
    """Gives what the step-by-step loop gives, without Python's share of each step."""

    def __init__(
        self,
        share: np.ndarray,
        sessions: Sessions,
        account: Account,
        feeder: Feeder,
        traces: Traces,
        curtailed: bool,
    ) -> None:
        """`share` is that of each charger's rating which is asked for at each step."""
        self._share, self._sessions, self._account = share, sessions, account
        self._feeder, self._traces, self._curtailed = feeder, traces, curtailed
        self._longest = max(_MOST_CELLS // max(len(sessions.batteries), 1), 1)

    def take(self, step: int, last_curtailed: int) -> int:
        """Settle as many steps from this one as need no curtailment, and return their number."""
        span, sessions = self._feeder.span, self._sessions
        if self._curtailed and step - last_curtailed <= _CALM_STEPS:
            return 0
        steps = slice(step, min(step + self._longest, span.steps.stop))
        if self._curtailed:
            steps = slice(step, min(steps.stop, step + _MOST_GUESSED))
            undo = sessions.checkpoint(steps)
            site_kw = self._run(steps)
            curtailer, row = self._feeder.curtailer(step)
            if (allowed := curtailer.steps_allowed(row, site_kw)) < len(site_kw):
                undo()
                site_kw[:] = 0
                steps = slice(step, step + allowed)
                self._run(steps)
        else:
            self._run(steps)
        ledger = sessions.ledger[steps]
        self._account.meter_steps(step, ledger["charged_kwh"] - ledger["exported_kwh"])
        return steps.stop - step

    def _run(self, steps: slice) -> np.ndarray:
        span = self._feeder.span
        site_kw = span.site_kw[steps.start - span.steps.start : steps.stop - span.steps.start]
        traced, trace = self._traces.vehicles, self._traces.batteries[steps]
        self._sessions.run(Stretch(steps.start, self._share[steps], site_kw, traced, trace))
        return site_kw
