from dataclasses import dataclass, field
from typing import Literal

Action = Literal["newline", "queue", "withdraw", "expand", "editor", "image"]

DEFAULT_KEYS: dict[Action, str] = {
    "newline": "c-j",
    "queue": "c-q",
    "withdraw": "escape up",
    "expand": "c-o",
    "editor": "c-g",
    "image": "c-v",
}


@dataclass(frozen=True)
class Settings:
    editing: Literal["emacs", "vi"] = "emacs"
    keys: dict[Action, str] = field(default_factory=dict)
    """Other keys for actions, by prompt-toolkit's names, as in `c-x c-e`."""
    history: bool = True
    notify: Literal["bell", "desktop", "off"] = "bell"
    notify_after: float = 20
    """Seconds that a turn must have run for its end, or its question, to be announced."""
