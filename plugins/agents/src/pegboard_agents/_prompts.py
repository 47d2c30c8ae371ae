from pathlib import Path


def prompt(name: str, **fields: object) -> str:
    path = Path(__file__).with_name("prompts") / f"{name}.md"
    return path.read_text(encoding="utf-8").format(**fields).strip()
