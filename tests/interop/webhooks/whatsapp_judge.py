import httpx
from given import BASE, CALLBACKS, OPTIONS, WORDS
from pywa import WhatsApp, types, utils

session = httpx.Client()
client = WhatsApp(
    phone_id=OPTIONS["phone_number_id"],
    token=OPTIONS["access_token"],
    app_secret=OPTIONS["app_secret"],
    verify_token=OPTIONS["verify_token"],
    session=session,
)
session.base_url = BASE
updates = []
client.on_message()(lambda _, update: updates.append(update))
client.on_callback_button()(lambda _, update: updates.append(update))

for callback in CALLBACKS:
    body, signature = callback["body"].encode(), callback["headers"]["x-hub-signature-256"]
    assert utils.webhook_updates_validator(OPTIONS["app_secret"], body, signature)
    client.webhook_update_handler(body)

text, image, voice, file, press, numberless = updates
assert (text.text, text.reply_to_message.id) == (WORDS, "wamid.900")
assert image.image.get_bytes().startswith(b"\x89PNG") and voice.audio.voice
assert client.get_media_bytes(client.get_media_url(file.document.id).url) == b"words"
assert press.data == "tap"

number = text.from_user.wa_id
text.indicate_typing()
client.send_message(to=number, text="choose", buttons=[types.Button(title="Go", callback_data="tap")])
rows = [types.SectionRow(title="First", callback_data="first")]
client.send_message(to=number, text="pick", buttons=types.SectionList("Open", [types.Section("All", rows)]))
client.send_document(to=number, document=b"words", filename="notes.txt", mime_type="text/plain")
assert numberless.from_user.wa_id is None
numberless.reply_text("no number")
