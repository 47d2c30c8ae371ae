import pytest

from pegboard_llm import nearest_model
from pegboard_llm._listing import checked
from pegboard_llm._table import _rows, _table


@pytest.mark.parametrize(
    ("model", "nearest"),
    [
        ("claude-sonnet-6", "claude-sonnet-5-6"),
        ("claude-opus-5-2", "claude-opus-5"),
        ("claude-opus-4-20250514", "claude-opus-4"),
        ("anthropic/claude-sonnet-5.5:batch", "claude-sonnet-5-5"),
        ("bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5"),
        ("vertex_ai/claude-opus-4-5@20251101", "claude-opus-4-5"),
        ("ft:gpt-4.1-mini-2025-04-14:team::id", "gpt-4.1"),
        ("GPT-6.2-astra-law", "gpt-6.2-astra"),
        ("gpt-7", "gpt-6.3-astra"),
        ("gemini-flash-latest", "gemini-3.8-flash"),
        ("claude-3-haiku-20240307", None),  # A newer model's limits would be too high.
        ("gpt-oss:20b", None),
        ("deepseek-v4-pro", None),  # Its window here is whatever this host gave it.
        ("", None),
    ],
)
def test_a_model_is_taken_for_its_nearest_relative(model, nearest):
    assert nearest_model(model, _rows("gateway")) == nearest


def test_no_fact_in_the_table_is_passed_over():
    for rows in _table().values():
        for row in rows:
            assert checked(row).keys() == row.keys() - {"names"}
            assert list(checked(row)["efforts"]) == row["efforts"]
