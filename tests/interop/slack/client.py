"""Drives the Slack simulator with Slack's own SDK, or validates recorded blocks with its models."""

import json
import queue
import sys

from slack_sdk import WebClient
from slack_sdk.models.blocks import Block
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse


def converse(options):
    web = WebClient(options["bot_token"], base_url=options["api_base"])
    socket = SocketModeClient(options["app_token"], web_client=web)
    requests = queue.Queue()

    def acknowledge(client, request):
        client.send_socket_mode_response(SocketModeResponse(request.envelope_id))
        if not request.payload.get("event", {}).get("bot_id"):
            requests.put(request)

    socket.socket_mode_request_listeners.append(acknowledge)
    me = web.auth_test()["user_id"]
    socket.connect()

    event = requests.get(timeout=60).payload["event"]
    place = {"channel": event["channel"], "thread_ts": event["ts"]}
    web.reactions_add(channel=event["channel"], timestamp=event["ts"], name="eyes")
    button = {"type": "button", "text": {"type": "plain_text", "text": "Go"}, "action_id": "go", "value": "v"}
    blocks = [{"type": "actions", "elements": [button]}]
    posted = web.chat_postMessage(**place, text=f"*heard* {event['text']}", blocks=blocks)

    tap = requests.get(timeout=60)
    assert tap.type == "interactive" and tap.payload["container"]["message_ts"] == posted["ts"]
    web.chat_update(channel=event["channel"], ts=posted["ts"], text=f"tapped {tap.payload['actions'][0]['value']}", blocks=[])
    replies = web.conversations_replies(channel=event["channel"], ts=event["ts"])["messages"]
    assert [reply["user"] for reply in replies] == [event["user"], me], replies
    assert len(web.conversations_history(channel=event["channel"])["messages"]) == 1
    web.files_upload_v2(**place, filename="notes.txt", content="words")
    socket.close()


def validate(blocks):
    for block in blocks:
        parsed = Block.parse(block)
        parsed.validate_json()
        assert parsed.to_dict() == block, (parsed.to_dict(), block)


{"converse": converse, "validate": validate}[sys.argv[1]](json.loads(sys.argv[2]))
