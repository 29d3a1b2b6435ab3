import base64
import json

import google_auth_httplib2
import httplib2
from given import BASE, CALLBACKS, CALLS, INPUT, OPTIONS, WORDS
from google.oauth2 import credentials, id_token, service_account
from googleapiclient import discovery, discovery_cache
from googleapiclient.http import MediaInMemoryUpload

DOCUMENTS = {name: json.loads(discovery_cache.get_static_doc(name, "v1")) for name in ("chat", "pubsub")}
TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}


def check(api, value, schema, path="body"):
    """Holds a value against a schema of a discovery document: names, types and enums."""
    schema = DOCUMENTS[api]["schemas"][schema["$ref"]] if "$ref" in schema else schema
    assert isinstance(value, TYPES[schema["type"]]) and value in schema.get("enum", [value]), path
    if isinstance(value, list):
        for item in value:
            check(api, item, schema["items"], f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            field = schema.get("additionalProperties") or schema["properties"].get(key)
            assert field, f"{path}.{key} is unknown"
            check(api, item, field, f"{path}.{key}")


def converse():
    transport = google_auth_httplib2.Request(httplib2.Http())
    keys = f"{BASE}/service_accounts/v1/jwk/chat@system.gserviceaccount.com"
    token = CALLBACKS[0]["headers"]["authorization"].split()[1]
    assert id_token.verify_token(token, transport, INPUT["audience"], keys)["iss"] == keys.rsplit("/", 1)[1]

    scopes = [f"https://www.googleapis.com/auth/{scope}" for scope in ("chat.bot", "pubsub")]
    account = service_account.Credentials.from_service_account_file(OPTIONS["credentials_file"], scopes=scopes)
    account.refresh(transport)
    signed_in = credentials.Credentials(account.token)
    chat, pubsub = (
        discovery.build_from_document(DOCUMENTS[name] | {"rootUrl": f"{BASE}/"}, credentials=signed_in)
        for name in ("chat", "pubsub")
    )

    subscriptions, name = pubsub.projects().subscriptions(), OPTIONS["subscription"]
    pulled = subscriptions.pull(subscription=name, body={"maxMessages": 10}).execute()
    check("pubsub", pulled, {"$ref": "PullResponse"})
    events = [json.loads(base64.b64decode(it["message"]["data"])) for it in pulled["receivedMessages"]]
    for event in events:
        check("chat", event, {"$ref": "DeprecatedEvent"})
    subscriptions.acknowledge(subscription=name, body={"ackIds": [it["ackId"] for it in pulled["receivedMessages"]]}).execute()
    assert subscriptions.pull(subscription=name, body={"maxMessages": 10, "returnImmediately": True}).execute() == {}

    text, _, _, file, press, mention = events
    assert text["message"]["text"] == WORDS and press["common"]["parameters"] == {"button": "tap"}
    resource = file["message"]["attachment"][0]["attachmentDataRef"]["resourceName"]
    assert chat.media().download_media(resourceName=resource).execute() == b"words"

    messages, space = chat.spaces().messages(), mention["space"]["name"]
    body = {"text": "sent", "thread": mention["message"]["thread"]}
    create = messages.create(parent=space, body=body, requestId="once", messageReplyOption="REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD")
    sent = create.execute()
    assert create.execute()["name"] == sent["name"]
    messages.patch(name=sent["name"], updateMask="text", body={"text": "edited"}).execute()
    upload = chat.media().upload(parent=space, body={"filename": "notes.txt"}, media_body=MediaInMemoryUpload(b"words", "text/plain"))
    messages.create(parent=space, body={"attachment": [upload.execute()]}).execute()


def validate():
    requests = {"pull": "PullRequest", "acknowledge": "AcknowledgeRequest"}
    for call in CALLS:
        request = requests.get(call["path"].rpartition(":")[2])
        check("pubsub" if request else "chat", call["body"], {"$ref": request or "Message"})
    assert {"cardsV2", "attachment", "ackIds"} <= {key for call in CALLS for key in call["body"]}


validate() if CALLS else converse()
