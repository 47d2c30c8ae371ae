import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard import Call, calls_in_text

READ = '{"name": "read", "arguments": {"path": "a.py"}}'
TOOLS = {"read", "write"}


@pytest.mark.parametrize(
    ("text", "prose"),
    [
        (f"<tool_call>\n{READ}\n</tool_call>", ""),
        (f"Let me look.\n<tools>{READ}</tools>\nOne moment.", "Let me look.\n\nOne moment."),
        (f"<tool_call>{READ}", ""),
        (f"<tool_call>{READ}}}</tool_call>", ""),
        (f" [{READ}]\n", ""),
        (READ, ""),
        ('<tool_call>{"name": "read", "parameters": {"path": "a.py"}}</tool_call>', ""),
        ('<tool_call>{"name": "read", "arguments": "{\\"path\\": \\"a.py\\"}"}</tool_call>', ""),
        ('<tool_call>{"name": "read", "path": "a.py"}</tool_call>', ""),
        ('<tools>{"name": "read", "arguments": {"path": "a.py", "path": "a.py"}}</tools>', ""),
    ],
)
def test_a_call_written_as_text_is_found(text, prose):
    assert calls_in_text(text, TOOLS) == (prose, [Call("read", {"path": "a.py"})])


@pytest.mark.parametrize(
    "text",
    [
        f"The file holds:\n```\n<tool_call>{READ}</tool_call>\n```\n",
        f"~~~xml\n<tool_call>{READ}</tool_call>",
        f"> <tool_call>{READ}</tool_call>",
        f"Write `<tool_call>{READ}</tool_call>` to read.",
        f"<tool_response><tool_call>{READ}</tool_call></tool_response>",
        f"Well. <think><tool_call>{READ}</tool_call> but no.</think>",
        f"It looks like {READ}",
        '{"name": "widget", "arguments": {}}',
        "[1, 2]",
        "The <tools> tag lists them.",
    ],
)
def test_quoted_text_and_ordinary_json_are_not_calls(text):
    assert calls_in_text(text, TOOLS) == (text, [])


@pytest.mark.parametrize(
    "body",
    [
        '{"name": "write", "arguments": {"content": "say "hi""}}',
        '{"name": "write", "arguments": {"content": "cut sho',
        '{"name": "write", "arguments": {"path": "a", "path": "b"}}',
    ],
)
def test_a_broken_call_is_kept_with_its_problem_so_that_the_model_is_told(body):
    _, (call,) = calls_in_text(f"<tool_call>{body}</tool_call>", TOOLS)
    assert (call.name, call.arguments) == ("write", {})
    assert "JSON" in call.problem


awkward = st.lists(st.sampled_from(["```", "\n", "</tool_call>", "<tools>{", '"', "> ", "a", "`"]))


@given(st.lists(awkward.map("".join), min_size=1, max_size=3))
def test_any_content_survives_inside_a_call(contents):
    calls = [Call("write", {"content": content}) for content in contents]
    bodies = [json.dumps({"name": call.name, "arguments": call.arguments}) for call in calls]
    text = "\n".join(f"<tool_call>\n{body}\n</tool_call>" for body in bodies)
    assert calls_in_text(text, TOOLS) == ("", calls)
