"""The short cut around pydantic must never give another answer than pydantic would."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field, TypeAdapter

from pegboard._agent.arguments import Arguments, _lean
from pegboard._plugins.plain_types import NotPlain, plain_value
from pegboard._plugins.validation import Invalid, validate

HINTS = [
    *(str, int, float, bool, Path, list[Path], list[int], Literal["a", "b"]),
    *(int | None, bool | str, bool | str | None, Literal["a", "b"] | None, Path | None),
    Annotated[float | None, "seconds"],
]


@dataclass(frozen=True)
class Table:
    a: float = 0


ADAPTERS = {
    hint: TypeAdapter(hint)
    for hint in [*HINTS, tuple[str, ...], dict[str, Any], Table, Annotated[int, Field(gt=0)]]
}
scalars = st.sampled_from([None, True, 0, 1, 1.5, "a", "0", "1", "false", "true", ""])


@settings(max_examples=300)
@given(scalars | st.lists(scalars, max_size=2) | st.dictionaries(st.just("a"), scalars))
def test_a_value_that_is_accepted_is_what_pydantic_gives(value):
    for hint, adapter in ADAPTERS.items():
        with suppress(NotPlain):
            assert repr(plain_value(hint, value)) == repr(adapter.validate_python(value))


@pytest.mark.parametrize("hint", HINTS, ids=str)
def test_a_schema_is_what_pydantic_gives(hint):
    def function(first: hint, where: Path = Path(), many: tuple[Path, ...] = (), last: hint = None):
        pass

    arguments = Arguments("tool", function)
    assert arguments._plain_schema() == _lean(arguments._model.model_json_schema())


def test_a_constraint_in_a_default_still_holds():
    @dataclass
    class Settings:
        name: str = ""
        depth: int = Field(1, gt=0)

    assert validate(Settings, {"name": "a"}) == Settings("a", 1)
    with pytest.raises(Invalid, match="greater than 0"):
        validate(Settings, {"depth": 0})
