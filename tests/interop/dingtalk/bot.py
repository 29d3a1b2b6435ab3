"""A bot on DingTalk's own Stream SDK. Arguments: endpoint, client id, secret, a streaming template."""

import asyncio
import os
import sys

endpoint, client_id, secret, template = sys.argv[1:]
os.environ["DINGTALK_OPENAPI_ENDPOINT"] = endpoint

import dingtalk_stream as sdk
import requests

# The SDK has no setting for the host of uploads, and finds its own address by a socket to the internet.
post = requests.post
requests.post = lambda url, **more: post(url.replace("https://oapi.dingtalk.com", endpoint), **more)
sdk.DingTalkStreamClient.get_host_ip = lambda self: "127.0.0.1"
client = sdk.DingTalkStreamClient(sdk.Credential(client_id, secret))
cards = {}


class Messages(sdk.ChatbotHandler):
    async def process(self, callback):
        message = sdk.ChatbotMessage.from_dict(callback.data)
        text = "".join(message.get_text_list() or []).strip()
        for code in message.get_image_list() or []:
            image = (await asyncio.to_thread(requests.get, self.get_image_download_url(code))).content
            self.reply_text(f"{text}: {len(image)} bytes as {client.upload_to_dingtalk(image)}", message)
        if text == "ask":
            card = self.reply_markdown_button(message, "**Sure?**", [{"text": "Yes", "id": "yes", "request": True}])
            cards[card.card_instance_id] = card
        elif text == "stream":
            replier = sdk.AICardReplier(client, message)
            card = replier.create_and_deliver_card(template, {"content": ""})
            for content, finished in [("growing", False), ("grown", True)]:
                replier.streaming(card, "content", content, append=False, finished=finished, failed=False)
        elif message.message_type == "text":
            self.reply_markdown("title", f"**{message.sender_staff_id}** {message.conversation_type} {text}", message)
        return sdk.AckMessage.STATUS_OK, "OK"


class Clicks(sdk.CallbackHandler):
    async def process(self, callback):
        click = sdk.CardCallbackMessage.from_dict(callback.data)
        chosen = click.content["cardPrivateData"]["actionIds"][0]
        cards[click.card_instance_id].update(f"chosen: {chosen} by {click.user_id}", [])
        return sdk.AckMessage.STATUS_OK, {}


client.register_callback_handler(sdk.ChatbotMessage.TOPIC, Messages())
client.register_callback_handler(sdk.CallbackHandler.TOPIC_CARD_CALLBACK, Clicks())
client.start_forever()
