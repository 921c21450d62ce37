"""What fails first in a capacity study, how often, and when."""

import pandas as pd

_PARTS_OF_DAY = ("nights", "mornings", "afternoons", "evenings")
_COLUMNS = {
    "element": "string",
    "kind": "string",
    "seeds": int,
    "share": float,
    "fewest_vehicles": int,
    "when": "string",
}


def limits(failures: pd.DataFrame) -> pd.DataFrame:
    """A row for each element and kind among the seeds' first failures, the most frequent first."""
    rows = [
        (
            element,
            kind,
            len(own),
            len(own) / len(failures),
            own["vehicles"].min(),
            _when(own["time"]),
        )
        for (element, kind), own in failures.groupby(["element", "kind"])
    ]
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return table.sort_values(["seeds", "fewest_vehicles"], ascending=[False, True], kind="stable")


def _when(times: pd.Series) -> str:
    """Such as "on weekday evenings"."""
    part = (times.dt.hour // 6).map(dict(enumerate(_PARTS_OF_DAY)))
    days = (times.dt.weekday >= 5).map({True: "weekend", False: "weekday"})
    spells = days + " " + part
    commonest = spells.mode().iloc[0]
    share = (spells == commonest).mean()
    return f"{'' if share == 1 else 'mostly ' if share > 0.5 else 'most often '}on {commonest}"
