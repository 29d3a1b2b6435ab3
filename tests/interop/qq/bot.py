"""A bot on aiocqhttp that the peer dials in to. Arguments: port, token."""

import sys

from aiocqhttp import ActionFailed, CQHttp, Message, MessageSegment

port, token = sys.argv[1:]
bot = CQHttp(access_token=token, message_class=Message)
bot.server_app.add_websocket("/onebot/v11/ws", view_func=bot._handle_wsr, endpoint="onebot")


@bot.on_message
async def on_message(event):
    heard = [str(event.user_id), event.message_type]
    for segment in event.message:
        if segment.type == "reply":
            quoted = await bot.get_msg(message_id=int(segment.data["id"]))
            heard.append(f"quotes {quoted['sender']['user_id']}")
        else:
            heard.append(f"{segment.type}={segment.data.get('url') or next(iter(segment.data.values()))}")
    try:
        await bot.no_such_action()
    except ActionFailed as failure:
        heard.append(str(failure.retcode))
    answer = [MessageSegment.text(" ".join(heard))]
    if event.group_id:
        await bot.send_group_msg(group_id=event.group_id, message=answer)
    else:
        await bot.send_private_msg(user_id=event.user_id, message=answer)


bot.run(host="127.0.0.1", port=int(port), use_reloader=False)
