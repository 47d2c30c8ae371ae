"""Finding where an answer says that files were changed. Only English is understood."""

import re

FILE_NAME = re.compile(r"(?<![\w@./-])[\w./-]{1,200}\.\w{1,10}\b")

_CHANGED = (
    "(?:added|appended|applied|changed|corrected|created|deleted|edited|fixed|implemented|inserted"
    "|modified|moved|refactored|removed|renamed|replaced|rewritten|rewrote|saved|updated|written"
    "|wrote)"
)
# "I fixed", "it has been fixed" and "Fixed the bug", but not "it is updated on each call".
_BEFORE_IT = r"(?:^\W*|\b(?:I|we|I['’]ve|have|has|been|was|were|now|successfully) (?:also |just )?)"
_CLAIM = re.compile(rf"{_BEFORE_IT}{_CHANGED}\b", re.IGNORECASE)
_DOUBT = re.compile(r"\b(?:no|not|nothing|never|if|should|would|could)\b|n['’]t\b", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[.!?;]\s|\n|\b(?:so|but|because|that|which)\b")


def claims(answer: str) -> list[str]:
    """The clauses that report a change as made."""
    return [
        clause
        for clause in _CLAUSE_END.split(answer)
        if (claim := _CLAIM.search(clause)) and not _DOUBT.search(clause[: claim.end()])
    ]
