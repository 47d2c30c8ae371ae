"""`--output-schema`: the final answer must be JSON of a given shape."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NoReturn

from pegboard import ConfigError, Message, TurnEnded

MAX_SCHEMA_BYTES = 1 << 20
MAX_MENDS = 3
MAX_PROBLEMS = 5


class Schema:
    def __init__(self, path: Path) -> None:
        from jsonschema import Draft202012Validator, SchemaError, validators
        from referencing import Registry

        try:
            with path.open("rb") as file:
                data = file.read(MAX_SCHEMA_BYTES + 1)
            if len(data) > MAX_SCHEMA_BYTES:
                raise ConfigError(f"{path}: a schema is at most {MAX_SCHEMA_BYTES >> 20} MiB.")
            schema = json.loads(data)
            named = schema if isinstance(schema, dict) else {}
            kind = validators.validator_for(named, Draft202012Validator)
            kind.check_schema(schema)
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}.") from error
        except SchemaError as error:
            problem = f"at {error.json_path}, {error.message[:200]}"
            raise ConfigError(f"{path} is not a JSON Schema: {problem}") from error
        except (ValueError, RecursionError, TypeError, AttributeError) as error:
            raise ConfigError(f"{path} is not a JSON Schema: {error}") from error
        self._validator = kind(schema, registry=Registry())  # An empty registry fetches nothing.
        self._mends = 0
        text = json.dumps(schema, ensure_ascii=False)
        self.demand = f"Your final answer must be only JSON that fits this schema:\n{text}"

    def ask_to_mend(self, messages: Sequence[Message]) -> str | None:
        """What to tell a model that has just answered, unless that will do or hope is gone."""
        latest = takewhile(lambda message: message.role != "tool", reversed(messages))
        said = [message.text for message in latest if message.role == "assistant"][::-1]
        # An answer that reached the output limit came in several messages.
        answers = ("".join(said[start:]) for start in range(max(len(said) - 8, 0), len(said)))
        if self._mends == MAX_MENDS or not all(map(self._problems, answers)):
            return None
        self._mends += 1
        problems = self._problems(said[-1] if said else "")
        return f"That answer does not fit the schema. {problems} Answer again, with only the JSON."

    def judge(self, ended: TurnEnded) -> TurnEnded:
        if ended.status != "done":
            return replace(ended, answer="")
        if problems := self._problems(ended.answer):
            return TurnEnded("failed", reason=f"The answer does not fit the schema. {problems}")
        return replace(ended, answer=_unfenced(ended.answer))

    def _problems(self, answer: str) -> str:
        from referencing.exceptions import Unresolvable

        try:
            value = json.loads(_unfenced(answer), parse_constant=_refuse)
            errors = list(islice(self._validator.iter_errors(value), MAX_PROBLEMS))
        except (ValueError, RecursionError) as error:
            return f"It is not JSON: {error}."
        except Unresolvable as error:
            raise ConfigError(f"The schema refers to {error.ref}, which is not in it.") from error
        return " ".join(f"At {error.json_path}: {error.message[:300]}." for error in errors)


def _unfenced(answer: str) -> str:
    fenced = re.fullmatch(r"```\w*\n(.*)```", answer.strip(), re.DOTALL)
    return (fenced[1] if fenced else answer).strip()


def _refuse(constant: Any) -> NoReturn:
    raise ValueError(f"{constant} is no JSON value")
