"""Vendors' streams that a `Reply` cannot describe, as steps for a `WireServer`."""

import json

PAGE = "https://docs.test/page"


def frames(*events):
    return (f"data: {json.dumps(event)}\n\n".encode() for event in events)


def messages_stream(*blocks, stop="end_turn", details=None, usage=None):
    starts = (
        {"type": "content_block_start", "index": index, "content_block": block}
        for index, block in enumerate(blocks)
    )
    end = {"delta": {"stop_reason": stop, "stop_details": details}, "usage": usage}
    return frames(*starts, {"type": "message_delta", **end}, {"type": "message_stop"})


def responses_stream(*items, **more):
    return frames({"type": "response.completed", "response": {"output": items, **more}})


def custom_call(name, text):
    return {"type": "custom_tool_call", "id": "ctc_1", "call_id": "c1", "name": name, "input": text}


def output_message(text, **more):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    return item | {"content": content, **more}


def anthropic_search():
    hit = {"type": "web_search_result", "title": "Page", "url": PAGE, "encrypted_content": "x"}
    return messages_stream(
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [hit]},
        {"type": "text", "text": "It says so."},
        usage={"input_tokens": 1000, "server_tool_use": {"web_search_requests": 1}},
    )


def openai_search():
    search = {"type": "web_search_call", "id": "ws", "action": {"type": "search", "query": "q"}}
    reading = {"type": "web_search_call", "id": "ws2", "action": {"type": "open_page"}}
    said = output_message(f"Page: {PAGE}\nIt says so.")
    return responses_stream(search, reading, said, usage={"input_tokens": 1000})
