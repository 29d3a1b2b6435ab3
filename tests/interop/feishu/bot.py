"""A bot on Feishu's own SDK, connected by the long connection. Arguments: domain, app id, secret."""

import io
import json
import sys

import lark_oapi as lark
from lark_oapi.api.cardkit import v1 as cardkit
from lark_oapi.api.im import v1 as im
from lark_oapi.event.callback.model.p2_card_action_trigger import (
    P2CardActionTriggerResponse,
)

domain, app_id, secret = sys.argv[1:]
client = lark.Client.builder().app_id(app_id).app_secret(secret).domain(domain).build()
# By message ID. Feishu reverts a patch made before the click is acknowledged, so a reply to the card applies it.
pending_card_updates: dict[str, str] = {}


def built(kind, **fields):
    builder = kind.builder()
    for name, value in fields.items():
        builder = getattr(builder, name)(value)
    return builder.build()


def call(method, name, path=(), **body):
    module, path = cardkit if "Card" in name else im, dict(path)
    if body:
        path["request_body"] = built(getattr(module, f"{name}RequestBody"), **body)
    response = method(built(getattr(module, f"{name}Request"), **path))
    assert response.success(), (name, response.code, response.msg)
    return response


def send(chat, kind, content, **more):
    body = dict(receive_id=chat, msg_type=kind, content=json.dumps(content), **more)
    return call(client.im.v1.message.create, "CreateMessage", {"receive_id_type": "chat_id"}, **body).data


def card(text, *more, **config):
    elements = [{"tag": "markdown", "element_id": "text", "content": text}, *more]
    return {"schema": "2.0", "config": {"update_multi": True, **config}, "body": {"elements": elements}}


def stream(chat):
    cards = client.cardkit.v1
    made = call(cards.card.create, "CreateCard", type="card_json", data=json.dumps(card("…", streaming_mode=True)))
    path = {"card_id": made.data.card_id}
    send(chat, "interactive", {"type": "card", "data": path})
    call(cards.card_element.content, "ContentCardElement", {**path, "element_id": "text"}, content="growing", sequence=1)
    call(cards.card.settings, "SettingsCard", path, settings='{"config":{"streaming_mode":false}}', sequence=2)
    whole = built(cardkit.Card, type="card_json", data=json.dumps(card("grown")))
    call(cards.card.update, "UpdateCard", path, card=whole, sequence=3)


def echo_file(message, content):
    is_image = message.message_type == "image"
    key = content["image_key" if is_image else "file_key"]
    path = {"message_id": message.message_id, "file_key": key, "type": "image" if is_image else "file"}
    data = io.BytesIO(call(client.im.v1.message_resource.get, "GetMessageResource", path).file.read())
    if is_image:
        made = call(client.im.v1.image.create, "CreateImage", image_type="message", image=data)
        return send(message.chat_id, "image", {"image_key": made.data.image_key})
    made = call(client.im.v1.file.create, "CreateFile", file_type="stream", file_name=content["file_name"], file=data)
    send(message.chat_id, "file", {"file_key": made.data.file_key})


def on_message(data):
    message, messages = data.event.message, client.im.v1.message
    content, this = json.loads(message.content), {"message_id": message.message_id}
    if message.message_type != "text":
        return echo_file(message, content)
    if card_update := pending_card_updates.pop(message.parent_id, None):
        call(messages.patch, "PatchMessage", {"message_id": message.parent_id}, content=card_update)
    if content["text"] == "ask":
        button = {"tag": "button", "text": {"tag": "plain_text", "content": "Yes"}, "value": {"data": "yes"}}
        return send(message.chat_id, "interactive", card("**Sure?**", button))
    if content["text"] == "stream":
        return stream(message.chat_id)
    reactions = client.im.v1.message_reaction
    made = call(reactions.create, "CreateMessageReaction", this, reaction_type=built(im.Emoji, emoji_type="OnIt"))
    call(reactions.delete, "DeleteMessageReaction", {**this, "reaction_id": made.data.reaction_id})
    heard = [data.event.sender.sender_id.open_id, message.chat_type, content["text"]]
    heard += [mention.id.open_id for mention in message.mentions or []]
    if message.parent_id and not message.thread_id:
        quoted = call(messages.get, "GetMessage", {"message_id": message.parent_id}).data.items[0]
        heard += [quoted.sender.sender_type, quoted.msg_type]
    reply = {"msg_type": "text", "content": json.dumps({"text": " ".join(heard)}), "uuid": message.message_id}
    for _ in range(2):
        call(messages.reply, "ReplyMessage", this, reply_in_thread=bool(message.thread_id), **reply)


def on_click(data):
    chosen = json.dumps(card(f"chosen: {data.event.action.value['data']} by {data.event.operator.open_id}"))
    pending_card_updates[data.event.context.open_message_id] = chosen
    return P2CardActionTriggerResponse({"toast": {"type": "info", "content": "thanks"}})


handler = lark.EventDispatcherHandler.builder("", "").register_p2_im_message_receive_v1(on_message)
handler = handler.register_p2_card_action_trigger(on_click).build()
lark.ws.Client(app_id, secret, event_handler=handler, domain=domain).start()
