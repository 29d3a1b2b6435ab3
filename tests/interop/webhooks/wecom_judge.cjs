const assert = require("node:assert");
const { WSClient, WecomCrypto } = require("@wecom/aibot-node-sdk");

const { options, words, callbacks, url_check: urlCheck } = JSON.parse(process.argv[2]);

function openCallbacks() {
  const crypto = new WecomCrypto(options.callback_token, options.callback_aes_key, options.corp_id);
  const open = (callback) => {
    const query = Object.fromEntries(new URLSearchParams(callback.query));
    const sealed = query.echostr ?? callback.body.match(/<Encrypt><!\[CDATA\[(.*?)\]\]>/)[1];
    assert(crypto.verifySignature(query.msg_signature, query.timestamp, query.nonce, sealed));
    return crypto.decrypt(sealed);
  };
  assert.equal(open(urlCheck), "echo");
  assert(open(callbacks[0]).replaceAll("]]><![CDATA[", "").includes(words));
}

function converse() {
  const quiet = () => {};
  const client = new WSClient({
    botId: options.bot_id,
    secret: options.bot_secret,
    wsUrl: options.api_base.replace("http", "ws"),
    heartbeatInterval: 1000,
    logger: { debug: quiet, info: quiet, warn: quiet, error: console.error },
  });
  client.on("message.text", async (frame) => {
    await client.replyStream(frame, "stream", "thinking", false);
    await client.replyStream(frame, "stream", `heard ${frame.body.text.content}`, true);
    const card = { card_type: "button_interaction", task_id: "task", main_title: { title: "Choose" }, button_list: [{ text: "Go", key: "tap" }] };
    await client.sendMessage(frame.body.chatid, { msgtype: "template_card", template_card: card });
  });
  client.on("event.template_card_event", async (frame) => {
    const { task_id, event_key } = frame.body.event.template_card_event;
    const card_action = { type: 1, url: options.api_base };
    await client.updateTemplateCard(frame, { card_type: "text_notice", main_title: { title: "done" }, card_action, task_id });
    await client.sendMessage(frame.body.chatid, { msgtype: "markdown", markdown: { content: `pressed ${event_key}` } });
  });
  client.on("message.file", async ({ body }) => {
    const { buffer, filename } = await client.downloadFile(body.file.url, body.file.aeskey);
    const { media_id } = await client.uploadMedia(buffer, { type: "file", filename });
    await client.sendMediaMessage(body.from.userid, "file", media_id);
  });
  client.on("event.disconnected_event", () => process.exit(0));
  client.connect();
}

callbacks ? openCallbacks() : converse();
