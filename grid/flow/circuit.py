"""From pandapower's admittance matrices to the arrays that the compiled solver works on."""

import warnings
from typing import Any

import numpy as np
import pandapower as pp
from pandapower.pypower.idx_brch import F_BUS, T_BUS
from pandapower.pypower.idx_bus import BASE_KV
from pandapower.pypower.makeYbus import branch_vectors, makeYbus
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from feederfleet.errors import InputError
from feederfleet.grid.flow.kernels import Circuit, Factors
from feederfleet.grid.networks.loading import copy_net
from feederfleet.grid.networks.pandapower_network import PandapowerNetwork
from feederfleet.grid.wording import reason

PHASE_TURNS = np.exp(-2j * np.pi / 3 * np.arange(3))


def build_circuit(network: PandapowerNetwork, phases: int) -> Circuit:
    net = copy_net(network.net)
    net.load["scaling"] = 0.0
    try:
        with warnings.catch_warnings(action="ignore"):
            if phases == 1:
                pp.runpp(net, **runpp_options(network))
            else:
                pp.runpp_3ph(net, numba=False)
    except Exception as error:  # pandapower reports bad data with errors of every type
        raise InputError(
            f"grid.network: pandapower can't solve it even without load ({reason(error)}). "
            "pandapower.diagnostic(net) shows what to mend."
        ) from error
    cases = [net._ppc["internal"]] if phases == 1 else sequence_cases(net)
    positive = cases[phases // 2]
    if "V" not in positive:  # pandapower had nothing to solve
        raise InputError("grid.network has no bus apart from its sources. Connect one by a line.")
    nodes = len(positive["bus"])
    held = np.zeros(phases * nodes, bool)
    held[phases // 2 * nodes + positive["ref"]] = True
    admittance = sparse.block_diag([case["Ybus"] for case in cases], format="csr")
    ends = positive["branch"][:, [F_BUS, T_BUS]].real.astype(np.int64)
    end_nodes = np.stack([ends, ends[:, ::-1]], axis=1).reshape(-1, 2)
    vectors = np.array([branch_vectors(case["branch"], len(ends)) for case in cases])
    # branch_vectors gives to-to, from-from, from-to and to-from.
    end_admittance = vectors[:, [[1, 2], [0, 3]]].transpose(3, 1, 0, 2).reshape(-1, phases, 2)
    end_element, rating_ka = _ratings(net, network, positive["branch_is"])
    base_ka = phases * net.sn_mva / (np.sqrt(3) * positive["bus"][end_nodes[:, 0], BASE_KV].real)
    first_end = np.full(len(network.branches), -1)
    elements, firsts = np.unique(end_element, return_index=True)
    first_end[elements[elements >= 0]] = firsts[elements >= 0]
    return Circuit(
        phases=phases,
        base_kw=1000.0 * net.sn_mva,
        factors=_factorise(admittance, held),
        no_load=np.outer(PHASE_TURNS[:phases], _no_load(positive)).ravel(),
        bus_node=net._pd2ppc_lookups["bus"][network.buses].astype(np.int64),
        end_nodes=np.ascontiguousarray(end_nodes),
        end_admittance=np.ascontiguousarray(end_admittance),
        end_element=end_element,
        end_percent=100 * base_ka / rating_ka,
        first_end=first_end,
        zone=_zones(ends, nodes, positive["ref"]),
    )


def runpp_options(network: PandapowerNetwork) -> dict[str, Any]:
    """pandapower takes seconds to compile its numba code, which saves little on a feeder, and a
    third of a power flow to look up the voltage to start from."""
    return {"numba": False, "init_vm_pu": float(np.mean(network.source_pu))}


def sequence_cases(net: pp.pandapowerNet) -> list[dict[str, Any]]:
    """The zero, positive and negative sequence networks, as runpp_3ph left them."""
    positive = net._ppc1["internal"]
    cases = []
    for case in (net._ppc0, net._ppc1, net._ppc2):
        bus, branch = case["bus"][: len(positive["V"])], case["branch"][positive["branch_is"]]
        admittance, _, _ = makeYbus(case["baseMVA"], bus, branch)
        cases.append({**positive, "bus": bus, "branch": branch, "Ybus": admittance})
    return cases


def _no_load(case: dict[str, Any]) -> np.ndarray:
    """The voltages that the sources alone give, to the last digit."""
    voltage, sources = case["V"].copy(), case["ref"]
    free = np.setdiff1d(np.arange(len(voltage)), sources)
    rows = sparse.csr_array(case["Ybus"])[free]
    voltage[free] = splu(rows[:, free].tocsc()).solve(-rows[:, sources] @ voltage[sources])
    return voltage


def _zones(ends: np.ndarray, nodes: int, sources: np.ndarray) -> np.ndarray:
    inner = ends[~np.isin(ends, sources).any(axis=1)]
    links = sparse.coo_array((np.ones(len(inner)), tuple(inner.T)), shape=(nodes, nodes))
    zone = connected_components(links, directed=False)[1].astype(np.int64)
    zone[sources] = -1
    return np.unique(zone, return_inverse=True)[1]


def _factorise(admittance: sparse.csr_array, held: np.ndarray) -> Factors:
    free = sparse.diags_array(1.0 * ~held)
    matrix = sparse.csc_array(free @ admittance @ free + sparse.diags_array(1.0 * held))
    matrix.eliminate_zeros()
    # Minimum degree takes a radial network from its ends inwards, and so adds no entries.
    lu = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=1e-3, options={"SymmetricMode": True})
    inverse = 1 / lu.U.diagonal()
    lower = sparse.tril(lu.L, -1, format="csr").tocoo()
    upper = sparse.triu(lu.U @ sparse.diags_array(inverse), 1, format="csr").tocoo()
    weight = np.r_[lower.data, upper.data[::-1]]
    return Factors(
        row=lu.perm_r.astype(np.uint32),
        column=lu.perm_c.astype(np.uint32),
        target=np.r_[lower.row, upper.row[::-1]].astype(np.uint32)[weight != 0],
        source=np.r_[lower.col, upper.col[::-1]].astype(np.uint32)[weight != 0],
        weight=weight[weight != 0],
        scale=inverse[lu.perm_c] * ~held,
    )


def _ratings(
    net: Any, network: PandapowerNetwork, live: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each end of pandapower's live branches: its element, and its rated current in kA."""
    element = np.full((len(live), 2), -1)
    rating_ka = np.ones((len(live), 2))

    def rate(table: str, indices: np.ndarray, block: int, side: int, ka: Any) -> None:
        if len(indices):
            start = net._pd2ppc_lookups["branch"][table][0] + block * len(net[table])
            rows = start + net[table].index.get_indexer(indices)
            first = network.branches.index((table, indices[0]))
            element[rows, side] = first + np.arange(len(indices))
            rating_ka[rows, side] = ka

    for side in range(2):
        rate("line", network.lines, 0, side, network.line_ratings_a / 1000)
    if len(trafo := net.trafo.loc[network.transformers]):
        mva = trafo.sn_mva * trafo.parallel * trafo.df
        for side, winding in enumerate(("hv", "lv")):
            ka = mva / (np.sqrt(3) * trafo[f"vn_{winding}_kv"])
            rate("trafo", network.transformers, 0, side, ka)
    if len(trafo := net.trafo3w.loc[network.transformers3w]):
        for block, winding in enumerate(("hv", "mv", "lv")):
            ka = trafo[f"sn_{winding}_mva"] / (np.sqrt(3) * trafo[f"vn_{winding}_kv"])
            rate("trafo3w", network.transformers3w, block, min(block, 1), ka)
    return element[live].ravel(), rating_ka[live].ravel()
