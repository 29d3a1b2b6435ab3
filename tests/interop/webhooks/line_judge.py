import uuid

from given import BASE, CALLBACKS, CALLS, INPUT, OPTIONS, WORDS, assert_kept
from linebot.v3 import WebhookParser
from linebot.v3 import messaging as line


def converse():
    parser = WebhookParser(OPTIONS["channel_secret"])
    events = [parser.parse(it["body"], it["headers"]["x-line-signature"])[0] for it in CALLBACKS]
    text, image, voice, file, press, mention = events
    assert (text.message.text, text.message.quoted_message_id) == (WORDS, "900")
    kinds = [type(event.message).__name__ for event in (image, voice, file)]
    assert kinds == ["ImageMessageContent", "AudioMessageContent", "FileMessageContent"], kinds
    assert press.postback.data == "tap"
    assert mention.source.group_id and mention.message.mention.mentionees[0].is_self

    api = line.MessagingApi(line.ApiClient(line.Configuration(access_token=OPTIONS["channel_token"])))
    api.line_base_path = BASE
    assert api.get_bot_info().display_name == "Tether"
    assert api.get_webhook_endpoint().active
    assert api.test_webhook_endpoint(line.TestWebhookEndpointRequest()).success is False
    api.show_loading_animation(line.ShowLoadingAnimationRequest(chat_id=INPUT["user"], loading_seconds=60))

    reply = line.ReplyMessageRequest(reply_token=text.reply_token, messages=[line.TextMessage(text="replied")])
    buttons = line.ButtonsTemplate(text="Go", actions=[line.PostbackAction(label="Go", data="tap")])
    messages = [line.TextMessage(text="pushed"), line.TemplateMessage(alt_text="Go", template=buttons)]
    push, key = line.PushMessageRequest(to=INPUT["user"], messages=messages), str(uuid.uuid4())
    for send, again in [(lambda: api.reply_message(reply), 400), (lambda: api.push_message(push, x_line_retry_key=key), 409)]:
        assert send().sent_messages[0].id
        try:
            send()
            raise AssertionError("a repeat was taken")
        except line.ApiException as refusal:
            assert refusal.status == again


def validate():
    models = {
        "reply": line.ReplyMessageRequest,
        "push": line.PushMessageRequest,
        "start": line.ShowLoadingAnimationRequest,
        "test": line.TestWebhookEndpointRequest,
    }
    names = [call["path"].rsplit("/", 1)[1] for call in CALLS]
    assert {"reply", "push"} <= set(names), names
    for name, call in zip(names, CALLS):
        assert_kept(call["body"], models[name].from_dict(call["body"]).to_dict())


validate() if CALLS else converse()
