"""Prints python.md from the docstrings of all that feederfleet exports."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import feederfleet
import feederfleet.gym
from feederfleet.api.checking import Checked
from feederfleet.api.results import KINDS, Result
from feederfleet.sim.result import Table

INTERNAL = ("hold_small_tables", "outcome", "write")
HEAD = """# Python reference

`make docs` writes this page from the docstrings. A scenario's keys are in the
[scenario reference](scenario.md), and whole programs in [examples](../examples/README.md)."""


def page() -> str:
    exported = {name: getattr(feederfleet, name) for name in sorted(feederfleet.__all__)}
    functions = {name: item for name, item in exported.items() if inspect.isfunction(item)}
    sections = {
        "Functions": functions,
        "Classes": {name: item for name, item in exported.items() if name not in functions},
        "Results": {kind.__name__: kind for kind in (Result, *KINDS.values(), Checked)},
        "`feederfleet.gym`": {
            name: getattr(feederfleet.gym, name) for name in feederfleet.gym.__all__
        },
    }
    blocks = [HEAD, prose(feederfleet).partition("\n\n")[2]]
    for title, items in sections.items():
        blocks.append(f"## {title}")
        for name, item in items.items():
            blocks += entry(name, item)
    return "\n\n".join(blocks) + "\n"


def entry(name: str, item: Any) -> Iterator[str]:
    yield f"### `{name}`"
    made_by_users = inspect.isfunction(item) or name.endswith(("Simulation", "Env", "Reward"))
    if made_by_users:
        yield f"`{call(name, item)}`"
    yield prose(item)
    if rows := [f"| `{label}` | {' '.join(doc.split())} |" for label, doc in members(item) if doc]:
        yield "\n".join(["| member | |", "|---|---|", *rows])


def prose(item: Any) -> str:
    """The docstrings, with doctests as code. A result's is that of the class that stores it."""
    owner = item.__mro__[1] if item in KINDS.values() else item
    text = inspect.cleandoc(owner.__doc__)

    def as_code(found: re.Match) -> str:
        code = re.sub(r"(?m)^(>>>|\.\.\.) ", "", found[0]).rstrip()
        code = re.sub(r"(?m)^((from|import) .*\n)(?!from|import)", r"\1\n", code)  # as ruff has it
        return f"```python\n{code}\n```\n"

    return re.sub(r"(?m)(^(>>>|\.\.\.) .*\n?)+", as_code, text).rstrip()


def members(item: Any) -> Iterator[tuple[str, str]]:
    if not inspect.isclass(item):
        return
    shared = Result.__mro__ if item in KINDS.values() else ()
    seen = set(INTERNAL)
    for owner in item.__mro__:
        if not owner.__module__.startswith("feederfleet") or owner in shared:
            continue
        for name, member in vars(owner).items():
            member = getattr(member, "__func__", member)
            if name.startswith("_") or name in seen:
                continue
            seen.add(name)
            if inspect.isfunction(member):
                yield call(name, member), member.__doc__ or ""
            elif isinstance(member, property | cached_property | Table):
                yield name, member.__doc__ or ""
        if item is not feederfleet.Scenario:
            # Python keeps no docstring of an attribute.
            pattern = r'(?m)^ +(?:self\.)?([a-z]\w*)(?::| =).*\n +"""((?s:.*?))"""'
            found = re.findall(pattern, inspect.getsource(owner))
            yield from (each for each in found if not isinstance(vars(owner).get(each[0]), Table))


def call(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return f"{name}{inspect.Signature(parameters)}"


if __name__ == "__main__":
    print(page(), end="")
