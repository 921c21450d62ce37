"""Validation errors in the user's words: the key, what is wrong with it, and the mend."""

import difflib
import typing
from collections.abc import Iterator

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo


def nested_model(field: FieldInfo) -> type[BaseModel] | None:
    """The settings that a field holds, alone or as a list."""
    for kind in (field.annotation, *typing.get_args(field.annotation)):
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return kind
    return None


def dotted_keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        if inner := nested_model(field):
            yield from dotted_keys(inner, f"{prefix}{name}.")


def explain(error: ValidationError, model: type[BaseModel]) -> list[str]:
    """One sentence for each faulty key."""
    known = list(dotted_keys(model))
    problems: dict[str, str] = {}
    for fault in error.errors():
        key = _key(fault["loc"], known, keep_last=fault["type"] == "extra_forbidden")
        if fault["type"] == "extra_forbidden":
            what = f"there is no such key; {_suggestion(key, known)}"
        elif fault["type"] == "missing":
            what = "this key is missing; add it"
        elif fault["type"] == "value_error":
            what = str(fault["ctx"]["error"])
        elif fault["type"] == "model_type":
            what = f"this is a section, so write [{key}] with its keys below"
        else:
            rule = fault["msg"].removeprefix("Input ").removeprefix("Datetimes provided to dates ")
            what = f"{fault['input']!r:.60} won't do: it {rule[0].lower()}{rule[1:]}"
            what += ", written as in 2026-01-12" if fault["type"].startswith("date_from") else ""
        problems.setdefault(
            key, f"{key or 'scenario'}: {what.rstrip('.')}" + "." * (what[-1] != "?")
        )
    return list(problems.values())


def _key(location: tuple[int | str, ...], known: list[str], keep_last: bool) -> str:
    """The dotted key, without the names that pydantic gives to the members of a union."""
    shown = plain = ""
    for position, part in enumerate(location, 1):
        if isinstance(part, int):
            shown += f"[{part + 1}]"
        elif f"{plain}.{part}".lstrip(".") in known or (keep_last and position == len(location)):
            shown, plain = f"{shown}.{part}", f"{plain}.{part}"
        else:
            break
    return shown.lstrip(".")


def _suggestion(key: str, known: list[str]) -> str:
    section, _, name = key.lower().rpartition(".")
    section = section.partition("[")[0]
    elsewhere = [each for each in known if each.rpartition(".")[2] == name]
    siblings = {
        each.rpartition(".")[2]: each for each in known if each.rpartition(".")[0] == section
    }
    close = [siblings[match] for match in difflib.get_close_matches(name, siblings, n=1)]
    if guesses := (close if name in siblings else elsewhere[:1] or close):
        return f"did you mean {guesses[0]}?"
    return f"use one of {', '.join(siblings)}"
