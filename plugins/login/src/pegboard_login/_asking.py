"""Reading a secret from the terminal, with or without a REPL around it."""

from collections.abc import Callable
from dataclasses import dataclass

from pegboard import printable


@dataclass(frozen=True)
class Console:
    say: Callable[[str], object]

    async def secret(self, lead: str, label: str) -> str | None:
        """It is masked, and no event, log or history gets it. None if the user gave up."""
        from prompt_toolkit import PromptSession
        from prompt_toolkit.application import in_terminal

        try:
            async with in_terminal():
                # Not with `say`: a REPL prints only as it redraws, which would be too late.
                print(printable(f"\n{lead}"), flush=True)
                typed: str = await PromptSession().prompt_async(label, is_password=True)
        except (KeyboardInterrupt, EOFError):
            return None
        return typed.strip()
