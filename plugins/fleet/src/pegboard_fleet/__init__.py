"""One signed policy for many computers. The core calls `_policy` before it loads any plugin."""

__all__: list[str] = []
