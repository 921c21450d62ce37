import numpy as np
import pytest

from feederfleet.grid.flow.model import Sites
from feederfleet.grid.limits.curtailment import LinearLimits, Requests
from feederfleet.grid.limits.two_way import TwoWayLimits
from feederfleet.grid.limits.violations import ViolationTracker


@pytest.mark.parametrize("seed", range(4))
def test_signed_powers_are_curtailed_so_that_their_net_breaks_nothing(case, random_net, seed):
    prepared = case(random_net(seed), single_phase=seed >= 2, voltage_band=0.08)
    grid, rng = prepared.grid, np.random.default_rng(seed)
    bus = np.flatnonzero(prepared.network.homes)
    sites, most_kw = Sites(bus, np.arange(len(bus)) % 4 * grid.three_phase), np.full(len(bus), 300)
    base = prepared.demand(*np.geomspace(0.1, 6, 30), generation_pu=3 * rng.random(30))
    limits = TwoWayLimits(LinearLimits(grid, prepared.settings, sites, most_kw), most_kw)
    curtailer, site = limits.curtailer(base, grid.solve(base)), np.arange(6 * len(bus)) % len(bus)

    asked_kw = 50 * rng.normal(rng.normal(size=(30, 1)), 1, (30, len(site))).clip(-1, 1)
    minimum_kw = np.minimum(np.abs(asked_kw), 4.14)
    granted_kw = np.array(
        [
            curtailer.curtail(n, Requests(site, kw, 0 * kw, minimum_kw[n]))
            for n, kw in enumerate(asked_kw)
        ]
    )
    share = granted_kw / asked_kw
    assert ((share >= 0) & (share <= 1 + 1e-12)).all()
    assert ((granted_kw == 0) | (np.abs(granted_kw) >= minimum_kw - 1e-9)).all()
    assert 0.02 < share[asked_kw < 0].mean() < 1
    assert 0.02 < share[asked_kw > 0].mean() < 1

    tracker = ViolationTracker(grid, prepared.settings, 15)
    flow = grid.solve(base, sites, np.array([np.bincount(site, kw) for kw in granted_kw]))
    tracker.add(prepared.times(30), flow, grid.solve(base))
    assert tracker.figures().vehicle_violation_steps == 0
