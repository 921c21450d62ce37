"""A primal-dual interior-point search for a schedule and for the prices of the coupling rows.

Nothing relies on its accuracy: its schedule is costed afresh, and its prices only feed a bound that
holds for any prices. So it takes longer steps than convergence proofs allow.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from feederfleet.agents.optimisation.batteries import Batteries
from feederfleet.agents.optimisation.coupling import Coupling
from feederfleet.agents.optimisation.newton import System, Variables, kernel
from feederfleet.agents.optimisation.start import (
    PATH,
    REDUCED,
    VALUE,
    centred,
    starting_point,
)
from feederfleet.agents.optimisation.step import newton_step

_LONG_STEPS, _MOST_STEPS = 60, 200
_OVERSHOOT = 0.85  # the share of a step that is taken beyond the first bound in its way
_BARRIER_REDUCTION = 0.25  # in each step
# Against a stay's variable of the same size. A row's slack keeps further from its bound, since it
# must absorb the shortened steps of all the stays in the row.
_ROW_PATH_WEIGHT = 8
_NEARLY_FULL = 0.8  # a limit this full gets its row along with one that is passed


class Iterate(NamedTuple):
    level_kwh: np.ndarray  # (periods,)
    rows: np.ndarray  # with their prices
    gap: float  # as the search itself reckons it


def search(
    b: Batteries, coupling: Coupling, limits: np.ndarray, tolerance: float
) -> Iterator[Iterate]:
    """The point after each step. `limits` are the rows of those that are likely to bind, and
    `tolerance` is a gap that would do."""
    shape, (rows, links) = coupling.most_in_kwh.shape, coupling.initial
    v, site_cell, state, barrier = starting_point(
        b, coupling.chances, coupling.likely_price, shape, coupling.problem.typical_price
    )
    site_kwh, level_kwh = _totals(v, site_cell, state, shape)
    reach_kwh = coupling.most_in_kwh + coupling.most_out_kwh
    typical_kwh = np.abs(site_kwh).sum() / shape[0] / shape[1] + 1e-6
    path = _ROW_PATH_WEIGHT * np.sqrt(typical_kwh / shape[0])
    joining = np.concatenate((rows, limits, coupling.new_limit_rows(site_kwh, _NEARLY_FULL)))
    state = np.hstack((state, _linked(joining, coupling, site_kwh, typical_kwh, path, barrier)))
    first_link, first_slack, rows = len(v.period), state.shape[1], rows[:0]

    def unmet() -> np.ndarray:
        spare = _spare(rows, coupling.weights, site_kwh, state[VALUE, first_link:])
        return spare + state[VALUE, first_slack::2] - state[VALUE, first_slack + 1 :: 2]

    for step in range(_MOST_STEPS):
        if len(joining) or step == 0:
            spare = _spare(joining, coupling.weights, site_kwh, state[VALUE, first_link:])
            at = joining["scenario"], joining["slot"]
            span = (np.abs(coupling.weights[joining["kind"]]) * reach_kwh[at]).sum(axis=1)
            slacks = _slacks(joining, spare, span + typical_kwh, path, barrier)
            rows, state = _by_scenario(np.append(rows, joining), np.hstack((state, slacks)))
            system = _system(b, site_cell, rows, len(links.cost), coupling.weights, shape)
            trial, paths, unmet_kwh = state.copy(), 2 * state[PATH].sum(), unmet()
        # A gap far below the tolerance, or below the rows' infeasibility, would jam the steps.
        infeasibility = coupling.problem.typical_price * np.abs(unmet_kwh).sum() / shape[0]
        least_gap = 0.5 * tolerance + 0.6 * infeasibility
        target = min(max(_BARRIER_REDUCTION * barrier, least_gap / paths), barrier)
        overshoot = _OVERSHOOT * (step < _LONG_STEPS)
        gap = newton_step(v, system, state, unmet_kwh, target, overshoot, trial)
        if not np.isfinite(gap):
            return
        trial_kwh, level_kwh = _totals(v, site_cell, trial, shape)
        joining = coupling.new_limit_rows(trial_kwh, _NEARLY_FULL)
        if not len(joining):  # Otherwise the step is taken again, with those limits in its way.
            state, trial, site_kwh, barrier = trial, state, trial_kwh, gap / paths
            unmet_kwh, under = unmet(), state[:, first_slack + 1 :: 2]
            price = np.maximum(under[REDUCED], 0) - rows["under_cost"]
            rows["price"] = np.minimum(price, rows["over_cost"])
            passed_kwh = np.maximum(-unmet_kwh - under[VALUE], 0)
            yield Iterate(level_kwh, rows, gap + passed_kwh @ np.abs(rows["over_cost"]))


def _by_scenario(rows: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort the rows, and with them their slacks, which are the state's last columns."""
    order = rows["scenario"].argsort(kind="stable")
    slacks = state[:, state.shape[1] - 2 * len(rows) :]
    slacks[:] = slacks[:, np.column_stack((2 * order, 2 * order + 1)).ravel()]
    return rows[order], state


def _linked(
    rows: np.ndarray,
    coupling: Coupling,
    site_kwh: np.ndarray,
    typical_kwh: float,
    path: float,
    barrier: float,
) -> np.ndarray:
    """The links' first state: each covers the most that its rows use."""
    links, rows = coupling.initial[1], rows[rows["link"] >= 0]
    value = np.zeros(len(links.cost))
    wanted = -_spare(rows, coupling.weights, site_kwh, value) / rows["link_weight"]
    np.maximum.at(value, rows["link"], wanted)
    value += typical_kwh / 10
    reduced = links.cost - np.bincount(
        rows["link"], rows["price"] * rows["link_weight"], len(value)
    )
    return centred(value, links.most + typical_kwh, reduced, np.full(len(value), path), barrier)


def _slacks(
    rows: np.ndarray, spare: np.ndarray, span: np.ndarray, path: float, barrier: float
) -> np.ndarray:
    """The first state of each new row's `over` and `under`, with which the row holds."""
    margin = 2 * barrier * path / (rows["over_cost"] + rows["under_cost"])
    value = np.maximum(np.column_stack((-spare, spare)), 0) + margin[:, None]
    reduced = np.column_stack(
        (rows["over_cost"] - rows["price"], rows["under_cost"] + rows["price"])
    )
    room = 4 * (span + np.abs(rows["side"]) + value.sum(axis=1)).repeat(2)
    return centred(value.ravel(), room, reduced.ravel(), np.full(len(room), path), barrier)


def _system(
    b: Batteries,
    site_cell: np.ndarray,
    rows: np.ndarray,
    links: int,
    weights: np.ndarray,
    shape: tuple[int, int, int],
) -> System:
    zones: dict[bytes, int] = {}
    columns = weights[np.unique(rows["kind"])].T
    zone = np.array([zones.setdefault(column.tobytes(), len(zones)) for column in columns])
    by_zone = np.empty((len(rows), len(zones)))
    by_zone[:, zone] = weights[rows["kind"]]
    cells = np.arange(shape[0] * shape[1])[:, None] * len(zones) + zone
    starts = rows["scenario"].searchsorted(np.arange(shape[0] + 1))
    block = b.scenario * len(zones) + zone[b.site]
    first = np.append(starts[rows["scenario"]], np.zeros(links, int))
    diagonal = np.arange(len(first))
    return System(
        rows,
        links,
        by_zone,
        (shape[0], shape[1], len(zones)),
        starts,
        cells.astype(np.uint32).take(site_cell),
        block.argsort(kind="stable"),
        block,
        first,
        np.append((diagonal + 1 - first).cumsum() - diagonal - 1, 0)[: max(len(first), 1)],
    )


@kernel
def _totals(
    v: Variables, site_cell: np.ndarray, state: np.ndarray, shape: tuple[int, int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The energy by (scenario, slot, site), and each period's level."""
    site_kwh, level_kwh = np.zeros(shape[0] * shape[1] * shape[2]), np.zeros(len(site_cell))
    value = state[VALUE]
    for n in range(len(v.sign)):
        site_kwh[site_cell[v.period[n]]] += v.sign[n] * v.grid[n] * value[n]
    for n in range(np.uint64(len(v.sign)), np.uint64(len(v.period))):
        level_kwh[v.period[n]] += value[n]
    return site_kwh.reshape(shape), level_kwh


@kernel
def _spare(
    rows: np.ndarray, weights: np.ndarray, site_kwh: np.ndarray, links: np.ndarray
) -> np.ndarray:
    """What each row's `under - over` should be."""
    spare = np.empty(len(rows))
    for a in range(len(rows)):
        row = rows[a]
        spare[a] = row.side + (row.link_weight * links[row.link] if row.link >= 0 else 0.0)
        for site in range(weights.shape[1]):
            spare[a] -= weights[row.kind, site] * site_kwh[row.scenario, row.slot, site]
    return spare
