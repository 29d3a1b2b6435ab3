from urllib.parse import parse_qsl

import requests
from given import BASE, CALLBACKS, OPTIONS, WORDS
from wechatpy.enterprise import WeChatClient, parse_message
from wechatpy.enterprise.crypto import WeChatCrypto

crypto = WeChatCrypto(OPTIONS["callback_token"], OPTIONS["callback_aes_key"], OPTIONS["corp_id"])


def read(callback):
    query = dict(parse_qsl(callback["query"]))
    return parse_message(crypto.decrypt_message(callback["body"], query["msg_signature"], query["timestamp"], query["nonce"]))


text, image, voice, _ = map(read, CALLBACKS)
assert (text.content, image.type, voice.type) == (WORDS, "image", "voice")

# The client's address for tokens is fixed, so the token is fetched here.
granted = requests.get(f"{BASE}/cgi-bin/gettoken", {"corpid": OPTIONS["corp_id"], "corpsecret": OPTIONS["corp_secret"]})
client = WeChatClient(OPTIONS["corp_id"], OPTIONS["corp_secret"], access_token=granted.json()["access_token"], auto_retry=False)
client.API_BASE_URL = f"{BASE}/cgi-bin/"
client.message.send_text(text.agent, text.source, "plain")
client.message.send_markdown(text.agent, text.source, "**bold**")
client.message.send_file(text.agent, text.source, client.media.upload("file", ("notes.txt", b"words"))["media_id"])
assert client.get("media/get", params={"media_id": image.media_id}).content.startswith(b"\x89PNG")
