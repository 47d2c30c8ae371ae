"""The language servers that packs name."""

from collections.abc import Iterator, Mapping
from string import Template

from pegboard import Json, Session
from pegboard_lsp._languages import KNOWN, Language
from pegboard_setup import Pack, not_used, packs

KEYS = ("command", "args", "extensionToLanguage", "initializationOptions", "startupTimeout")
FORM = "it needs a command, a list of args, and extensionToLanguage"


def pack_languages(session: Session) -> Iterator[tuple[str, Language]]:
    for pack in packs(session.board):
        for source, file in pack.tables("lspServers", session.warn):
            for name, entry in file.values.items():
                if not (language := _language(entry, pack)):
                    session.warn(f"{source}: the server {name} is skipped: {FORM}.")
                    continue
                for key in (key for key in entry if key not in KEYS):
                    what = f"{key} of the {name} server in the {pack.name} pack"
                    not_used(session, what, "Pegboard's language servers have no such setting")
                yield name, language


def _language(entry: Json, pack: Pack) -> Language | None:
    match entry:
        case {"command": str(program), "extensionToLanguage": dict(ids)} if ids and program:
            words, options = entry.get("args", []), entry.get("initializationOptions", {})
        case _:
            return None
    if not (isinstance(words, list) and isinstance(options, Mapping)):
        return None
    command = [Template(str(word)).safe_substitute(pack.variables) for word in (program, *words)]
    # If its program is missing, one that we know for that language still serves.
    known = next((k for k in KNOWN.values() if ids.keys() & k.extensions), Language([], []))
    return Language(
        [command, *known.commands],
        list(ids),
        known.markers,
        f"install {program}",
        {**known.options, **options},
        {extension: str(id) for extension, id in ids.items()},
    )
