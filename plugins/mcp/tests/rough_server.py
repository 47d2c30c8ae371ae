"""A server of the older protocol with the faults of real ones, which an SDK would not allow.

Its argument is JSON: the `tools` to list, and a `gate`, a file that must exist before it answers.
"""

import json
import os
import sys
import time

options = json.loads(sys.argv[1])
print("Welcome! This is not JSON.", flush=True)
print("noise\n" * 200_000, file=sys.stderr, flush=True)
while not os.path.exists(options.get("gate", ".")):
    time.sleep(0.01)

for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params", {})
    reply = {"error": {"code": -32601, "message": "No such method"}}
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "rough", "version": "1"}}
        reply = {"result": {"protocolVersion": "2025-06-18", **about}}
    elif method == "tools/list":
        start, tools = int(params.get("cursor", 0)), options["tools"]
        more = {"nextCursor": str(start + 50)} if tools[start + 50 :] else {}
        reply = {"result": {"tools": tools[start : start + 50], **more}}
        if any(each.get("name") == "bad page" for each in reply["result"]["tools"]):
            reply = {"error": {"code": -32603, "message": "Out of paper"}}
    elif method == "tools/call":
        with open("calls", "a") as calls:
            print(params["name"], file=calls)
        if params["name"] == "crash":
            sys.exit("Out of cheese")
        if params["name"] == "hang":
            continue
        text = json.dumps([params["name"], params.get("arguments"), os.getpid()])
        reply = {"result": {"content": [{"type": "text", "text": text}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
