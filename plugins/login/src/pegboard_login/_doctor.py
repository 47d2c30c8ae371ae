"""The section of `pegboard doctor` that says where each key comes from."""

from pegboard import ConfigError, Finding, Session
from pegboard_llm import KeyStore
from pegboard_login._login import takers


async def check_keys(session: Session) -> list[Finding]:
    """Nothing is sent to a provider, and no `key_command` is run."""
    keys, findings = session.board.service(KeyStore), []
    assert keys is not None  # This plugin supplies one.
    for name, provider in takers(session).items():
        stored, source = keys.stored_keys(name), provider.key_source
        in_use = provider.address if stored.get(provider.address) == source else None
        if source:
            finding = Finding(name, True, f"from {source}, for {provider.address or 'any address'}")
            try:
                if in_use:
                    await keys.read_key(name, in_use)
            except ConfigError as error:
                finding = Finding(name, False, finding.detail, str(error))
            findings.append(finding)
        for address in sorted(stored.keys() - {in_use}):
            findings.append(Finding(name, True, f"not in use: in {stored[address]}, for {address}"))
    return findings or [Finding("none", True, "A hosted model needs one: pegboard login PROVIDER")]
