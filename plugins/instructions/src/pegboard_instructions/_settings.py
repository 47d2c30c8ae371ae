from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    context_paths: tuple[str, ...] = ()
    """More files for the prompt: paths or globs, from the project's root."""
    base_prompt: str | None = None
    """Takes the place of Pegboard's own prompt."""
    extra_prompt: str = ""
    """Follows the base prompt."""
