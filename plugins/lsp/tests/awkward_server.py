"""A server that misbehaves on cue. It finds an error on each line that holds BAD."""

import json
import sys


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    sys.stdout.buffer.flush()


def publish(uri, version, text):
    found = [
        {
            "range": {"start": {"line": number, "character": 0}},
            "message": line,
            "severity": 1 if "BAD" in line else 4,
        }
        for number, line in enumerate(text.splitlines())
    ]
    params = {"uri": uri, "version": version, "diagnostics": found}
    send(method="textDocument/publishDiagnostics", params=params)


print("chatter " * 200_000, file=sys.stderr)
while header := sys.stdin.buffer.readline():
    while sys.stdin.buffer.readline().strip():
        pass
    message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    method, params = message.get("method", ""), message.get("params")
    if method == "initialize":
        with open("starts", "a") as starts:
            print("started", file=starts)
        send(id=message["id"], result={"capabilities": {}})
        send(id=1, method="workspace/diagnostic/refresh")
    elif method.endswith(("didOpen", "didChange")):
        document = params["textDocument"]
        text = params.get("contentChanges", [document])[0]["text"]
        if "CRASH" in text:
            sys.exit(3)
        if "FLOOD" in text:
            print("Content-Length: 9999999999\r\n\r", flush=True)
        publish(document["uri"], document["version"] - 1, "BAD and stale")
        publish(document["uri"] + "-other", 1, "BAD elsewhere")
        if "SILENCE" not in text:
            publish(document["uri"], document["version"], text)
