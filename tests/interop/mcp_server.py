"""An MCP server on standard I/O whose tool `pick` asks the user for a size and returns the response."""

import json
import sys

SCHEMA = {
    "type": "object",
    "properties": {"size": {"type": "string", "enum": ["small", "large"]}},
    "required": ["size"],
}


def send_message(**fields: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **fields}), flush=True)


def serve_requests() -> None:
    call_id = None
    for line in sys.stdin:
        message = json.loads(line)
        method, request_id = message.get("method"), message.get("id")
        if method == "initialize":
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "shop", "version": "1"},
            }
            send_message(id=request_id, result=result)
        elif method == "tools/list":
            tool = {"name": "pick", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
            send_message(id=request_id, result={"tools": [tool]})
        elif method == "tools/call":
            call_id = request_id
            params = {"message": "Which size?", "requestedSchema": SCHEMA}
            send_message(id="form", method="elicitation/create", params=params)
        elif request_id == "form":
            size = message.get("result", {}).get("content", {}).get("size")
            send_message(id=call_id, result={"content": [{"type": "text", "text": f"received {size}"}]})
        elif request_id is not None:
            send_message(id=request_id, error={"code": -32601, "message": f"{method} is not supported"})


if __name__ == "__main__":
    serve_requests()
