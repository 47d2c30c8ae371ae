"""The service through which agents and front ends hand rules to the plugins that enforce them."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class Rules(Protocol):
    """Several plugins may supply this, each for some kinds of rule, so ask `board.services`.

    Rules travel as a layer of config, which a sub-agent inherits. Whoever has a rule that no
    service takes must refuse to go on.
    """

    def rule_key(self, kind: str) -> str | None:
        """The dotted config key from which it enforces this kind of rule, or None if it does not.

        A kind is `unwritable_types`, or `allow`, `ask` or `deny` with `.tools`, `.read`, `.write`,
        `.execute` or `.domains`. The value is a list of strings. Read it from each of
        `session.board.layers` for every call: a change of agent changes the layers, and no layer
        may remove another's denial.
        """
