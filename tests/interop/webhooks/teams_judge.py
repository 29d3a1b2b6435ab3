import asyncio
import dataclasses
import json
from urllib.parse import urlencode
from urllib.request import urlopen

from given import BASE, CALLBACKS, CALLS, OPTIONS, WORDS, assert_kept
from microsoft_teams import api
from microsoft_teams.api.auth.cloud_environment import PUBLIC
from microsoft_teams.apps.auth import TokenValidator
from microsoft_teams.cards import AdaptiveCard
from microsoft_teams.common import ClientOptions


def sign_in():
    form = {"grant_type": "client_credentials", "scope": PUBLIC.bot_scope}
    form |= {"client_id": OPTIONS["app_id"], "client_secret": OPTIONS["app_password"]}
    granted = urlopen(f"{BASE}/{OPTIONS['tenant_id']}/oauth2/v2.0/token", urlencode(form).encode())
    return json.load(granted)["access_token"]


async def converse():
    cloud = dataclasses.replace(PUBLIC, openid_metadata_url=f"{BASE}/v1/.well-known/openidconfiguration")
    validator = TokenValidator.for_service(OPTIONS["app_id"], cloud=cloud)
    activities = [api.ActivityTypeAdapter.validate_json(callback["body"]) for callback in CALLBACKS]
    for callback, activity in zip(CALLBACKS, activities):
        await validator.validate_token(callback["headers"]["authorization"].split()[1], activity.service_url)
    text, image, _, file, press, mention = activities
    assert text.text.endswith(WORDS) and text.get_quoted_messages()[0].quoted_reply.preview == "earlier"
    assert image.attachments[1].content_url
    assert api.FileDownloadInfo.model_validate(file.attachments[1].content).download_url
    assert isinstance(press, api.AdaptiveCardInvokeActivity) and press.value.action.data == {"button": "tap"}
    assert mention.is_recipient_mentioned()

    client = api.ApiClient(mention.service_url, ClientOptions(token=sign_in()))
    thread = client.conversations.activities(mention.conversation.id)
    await thread.create(api.TypingActivityInput())
    sent = await thread.create(api.MessageActivityInput(text="sent"))
    await thread.update(sent.id, api.MessageActivityInput(text="edited"))
    await thread.delete((await thread.create(api.MessageActivityInput(text="deleted"))).id)


def validate():
    contents = {"adaptive": AdaptiveCard, "consent": api.FileConsentCard, "info": api.FileInfoCard}
    seen = set()
    for call in CALLS:
        body = call["body"]
        check(api.TypingActivityInput if body["type"] == "typing" else api.MessageActivityInput, body)
        for attachment in body.get("attachments", []):
            if "content" in attachment:
                kind = attachment["contentType"].rsplit(".", 1)[1]
                check(contents[kind], attachment["content"])
                seen.add(kind)
    assert seen == set(contents), seen


def check(model, body):
    assert_kept(body, model.model_validate(body).model_dump(by_alias=True, mode="json", serialize_as_any=True))


validate() if CALLS else asyncio.run(converse())
