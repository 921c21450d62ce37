"""Headroom for a GIS: a point a bus, and a straight line a branch."""

import json
from typing import Any

import numpy as np
import pandas as pd

from feederfleet.grid.networks.network import Network


def features(network: Network, buses: pd.DataFrame, assets: pd.DataFrame) -> dict[str, Any] | None:
    """In the network's own coordinates, or None if it has none."""
    # The last row is for the end of a branch that isn't supplied.
    places = np.vstack([network.layout.buses.loc[network.buses, ["x", "y"]], [np.nan, np.nan]])
    if np.isnan(places).all():
        return None
    shapes = [
        *(("Point", place) for place in places[:-1]),
        *(("LineString", ends) for ends in places[network.branch_ends]),
    ]
    # pandas writes NaN and infinity as null.
    rows = [
        row
        for table in (buses, assets)
        for row in json.loads(table.to_json(orient="records", date_format="iso"))
    ]
    return {
        "type": "FeatureCollection",
        "features": [
            {
                "type": "Feature",
                "geometry": {"type": kind, "coordinates": points.tolist()},
                "properties": row,
            }
            for (kind, points), row in zip(shapes, rows, strict=True)
            if np.isfinite(points).all()
        ],
    }
