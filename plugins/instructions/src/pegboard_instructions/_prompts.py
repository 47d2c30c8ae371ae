from pathlib import Path


def prompt(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8").strip()
