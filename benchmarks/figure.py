"""A Figure holds one benchmark result and the target that it should meet."""

from typing import NamedTuple


class Figure(NamedTuple):
    what: str
    value: float
    target: float
    at_least: bool = False

    def met(self) -> bool:
        return self.value >= self.target if self.at_least else self.value <= self.target
