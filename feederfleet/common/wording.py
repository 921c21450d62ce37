"""Numbers and names in the sentences of notes, verdicts and errors."""

from datetime import datetime


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration_in_words(seconds: float) -> str:
    for noun, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds % length == 0:
            return counted(int(seconds // length), noun)
    return counted(int(seconds), "second")


def called(element: str, name: str | None) -> str:
    """A bus or branch by its owner's name: `line "Mill Lane"`, or `line 0` if it has none."""
    if not name or name == element:
        return element
    return f'{element.split()[0].removesuffix("3w")} "{name}"'


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the letters of a name as they are."""
    return text[:1].upper() + text[1:]


def money_unit(currency: str | None) -> str:
    """Some price files don't say what their currency is."""
    return currency or "currency units"


def moment(time: str) -> str:
    """An ISO time by its own clock, as "Saturday 23 Nov at 19:30"."""
    stamp = datetime.fromisoformat(time)
    return f"{stamp:%A} {stamp.day} {stamp:%b at %H:%M}"


def significant(value: float) -> str:
    """Three digits or so, for a number of unknown size."""
    size = abs(value)
    if 0 < size < 0.01:
        return f"{value:.2g}"
    return f"{value:z,.{0 if size >= 100 else 1 if size >= 10 else 2 if size >= 1 else 3}f}"
