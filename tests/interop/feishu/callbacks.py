"""Writes the text that Feishu's own SDK finds in each callback. Arguments: key, token, callbacks, file."""

import json
import sys

import lark_oapi as lark

key, token, callbacks, verdicts = sys.argv[1:]
texts = []


def on_message(data):
    texts[-1] = json.loads(data.event.message.content)["text"]


lark.logger.disabled = True
handler = lark.EventDispatcherHandler.builder(key, token).register_p2_im_message_receive_v1(on_message).build()
for callback in json.loads(callbacks):
    request = lark.RawRequest()
    request.uri, request.headers, request.body = "/", callback["headers"], callback["body"].encode()
    texts.append(None)
    handler.do(request)
with open(verdicts, "w") as file:
    json.dump(texts, file)
