"""Taking what looks like a secret out of text that is to be shared or remembered."""

import re
from collections.abc import Mapping

MARK = "[redacted]"
SHORTEST_VALUE = 8

_NAME = r"(?:secret|passw(?:or)?d|passphrase|token|credentials?|(?:api|access|private|_)[_-]?key)"

# A group named `kept` is what leads up to the secret. No pattern looks far ahead and then fails,
# so the time taken grows only with the text.
_PATTERNS = [
    r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,40}-----|\Z)",
    r"\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|pypi-)[\w-]{16,}",
    r"\b(?:(?:hf|npm|gsk)_[A-Za-z0-9]{30,}|AIza[\w-]{30,}|A[KS]IA[A-Z0-9]{16})",
    r"(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    r"(?i)(?P<kept>\bbearer\s|\bauthorization[\"']?:\s{0,4}[\"']?(?:basic|token)\s)[\w.~+/=-]{8,}",
    r"(?P<kept>://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)",
    rf"(?i)(?P<kept>{_NAME}(?:[_-]\w{{1,30}})?[\"']?[ \t]{{0,20}}[:=][ \t]{{0,20}}|--{_NAME} )"
    r"""(?:"[^"\n]{1,500}"|'[^'\n]{1,500}'|\S+)""",
]


class Redactor:
    """Finds well-known shapes, values of telling names, and the secrets in `environ`."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        values = (value for name, value in environ.items() if re.search(_NAME, name, re.IGNORECASE))
        self._values = sorted(
            (v for v in values if len(v) >= SHORTEST_VALUE), key=len, reverse=True
        )
        self._patterns = [re.compile(pattern) for pattern in _PATTERNS]

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MARK)
        for pattern in self._patterns:
            text = pattern.sub(lambda found: found.groupdict().get("kept", "") + MARK, text)
        return text
