"""Time power-grid-model and lightsim2grid on a network of lines, with its source at bus 0.

Each gives voltages and currents on one thread, by each of its methods that suits; building the
model is not timed.
"""

import json
import sys
import time
import warnings

import numpy as np
import pandapower as pp
from lightsim2grid.lightsim2grid_cpp import AlgorithmType, TimeSeriesCPP
from lightsim2grid.network import init_from_pandapower
from power_grid_model import PowerGridModel, initialize_array

TOLERANCE = 1e-8


def power_grid_model(case, method):
    loads = case["p_kw"].shape[1]
    ids = iter(range(10**9))

    def table(name, count, **columns):
        rows = initialize_array("input", name, count)
        rows["id"] = [next(ids) for _ in range(count)]
        for column, values in columns.items():
            rows[column] = values
        return rows

    start, end = case["ends"].T
    tables = {
        "node": table("node", loads + 1, u_rated=1000 * case["vn_kv"]),
        "line": table(
            "line",
            len(start),
            from_node=start,
            to_node=end,
            from_status=1,
            to_status=1,
            r1=case["r_ohm"],
            x1=case["x_ohm"],
            c1=0,
            tan1=0,
        ),
        "sym_load": table("sym_load", loads, node=np.arange(1, loads + 1), status=1, type=0),
        "source": table("source", 1, node=0, status=1, u_ref=1.0, sk=1e20),
    }
    model = PowerGridModel(tables)
    update = {"p_specified": 1000 * case["p_kw"], "q_specified": 1000 * case["q_kvar"]}

    def solve():
        result = model.calculate_power_flow(
            update_data={"sym_load": update},
            calculation_method=method,
            error_tolerance=TOLERANCE,
            output_component_types={"node": ["u_pu"], "line": ["i_from"]},
        )
        return result["node"]["u_pu"]

    return solve


def lightsim2grid(case, algorithm):
    steps, loads = case["p_kw"].shape
    net = pp.create_empty_network()
    pp.create_buses(net, loads + 1, float(case["vn_kv"]))
    pp.create_gen(net, 0, 0.0, slack=True, slack_weight=1.0)
    pp.create_lines_from_parameters(net, *case["ends"].T, 1.0, case["r_ohm"], case["x_ohm"], 0, 1)
    pp.create_loads(net, np.arange(1, loads + 1), 0.0)
    with warnings.catch_warnings(action="ignore"):
        model = init_from_pandapower(net)
    series = TimeSeriesCPP(model)
    series.change_algorithm(algorithm)
    powers = np.zeros((steps, 1)), np.zeros((steps, 0)), case["p_kw"] / 1e3, case["q_kvar"] / 1e3
    powers = [np.ascontiguousarray(power) for power in powers]

    def solve():
        series.compute_Vs(*powers, np.ones(model.total_bus(), complex), 20, TOLERANCE)
        series.compute_flows()
        return np.abs(series.get_voltages()[:, : loads + 1])

    return solve


def main(path):
    case = dict(np.load(path))
    solvers = {
        "power-grid-model (Newton)": power_grid_model(case, "newton_raphson"),
        "power-grid-model (iterative current)": power_grid_model(case, "iterative_current"),
        "lightsim2grid (KLU)": lightsim2grid(case, AlgorithmType.NRSing_KLU),
    }
    results = {}
    for name, solve in solvers.items():
        times = []
        for _ in range(3):
            started = time.perf_counter()
            vm_pu = solve()
            times.append(time.perf_counter() - started)
        results[name] = {"seconds": min(times), "error_pu": np.abs(vm_pu - case["vm_pu"]).max()}
    print(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1])
