"""The errors that feederfleet raises on purpose."""


class FeederfleetError(Exception):
    """A failure whose message is written for the user."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class InputError(FeederfleetError):
    """Bad input. Each problem names its key or file, and the mend."""


class RefereeError(FeederfleetError):
    """The batch power flow disagrees with pandapower, so the result can't be trusted."""
