"""Redact results.

This sees the final result of every call: a command's output, an error, a refusal, and what other
plugins added. If it fails, the result is withheld. `Redactor` knows the usual shapes of keys, and
the values of the secret variables that it is given.
"""

from pegboard import Redactor


def pegboard_rewrite_result(session, result):
    return Redactor(session.board.environ)(result.text)
