"""Streams captured from a real llama.cpp server."""

import json
from pathlib import Path

from pegboard import Usage
from pegboard_openai._chat import ChatReader
from pegboard_openai._framing import ServerEvents

STREAMS = Path(__file__).with_name("streams")


def test_a_captured_chat_stream_parses():
    reader = ChatReader()
    *events, last = ServerEvents().feed((STREAMS / "chat-toolcall.sse").read_bytes())
    for data in events:
        reader.feed(json.loads(data))
    (call,) = reader.reply().blocks
    assert (call.name, call.arguments, last) == ("read", {"path": "a.txt"}, b"[DONE]")
    assert reader.reply().usage == Usage(fresh=159, cache_read=32, output=20)


def test_the_command_answers_a_call_over_http(cli, server):
    from pegboard.testing import call

    cli.write("a.txt", "hello\n")
    server.script += [call("read", path="a.txt"), "It says hello."]
    done = cli("exec", "Read a.txt")
    assert (done.returncode, done.stdout) == (0, "It says hello.\n")
    assert [each["role"] for each in server.requests[-1]["messages"][-2:]] == ["assistant", "tool"]
