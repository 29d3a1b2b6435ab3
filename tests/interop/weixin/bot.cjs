// Signs in and echoes with the modules of Tencent's own client. Arguments: URL, scratch folder, its folder.
const fs = require("node:fs");
const { register } = require("node:module");
const path = require("node:path");

const [base, scratch, installed] = process.argv.slice(2);
process.env.OPENCLAW_STATE_DIR = scratch;

// The client is a plugin, and these stand in for the little that it takes from its host.
const host = `export const resolvePreferredOpenClawTmpDir = () => ${JSON.stringify(scratch)};
  export const withFileLock = (file, options, work) => work();
  export const normalizeAccountId = (id) => id;`;
const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
register(
  asModule(`export const resolve = (name, context, next) =>
    name.startsWith("openclaw/") ? { url: "${asModule(host)}", shortCircuit: true } : next(name, context);`),
);
// Its login has no setting for the host.
const realFetch = fetch;
globalThis.fetch = (url, init) => realFetch(String(url).replace("https://ilinkai.weixin.qq.com", base), init);

const load = (file) => import(path.join(installed, "node_modules/@tencent-weixin/openclaw-weixin/dist/src", file));

async function main() {
  const files = ["api/api", "auth/login-qr", "messaging/send", "cdn/upload", "media/media-download"];
  const sdk = Object.assign({}, ...(await Promise.all(files.map((file) => load(`${file}.js`)))));
  const { sessionKey } = await sdk.startWeixinLoginWithQr({ apiBaseUrl: base });
  const login = await sdk.waitForWeixinLogin({ sessionKey, apiBaseUrl: base });
  const account = { baseUrl: login.baseUrl, token: login.botToken };
  const cdnBaseUrl = `${base}/c2c`;
  await sdk.notifyStart(account);

  async function echo({ from_user_id: to, context_token: contextToken, message_id, item_list: [item] }) {
    const opts = { ...account, contextToken };
    const { typing_ticket } = await sdk.getConfig({ ...opts, ilinkUserId: to });
    await sdk.sendTyping({ ...account, body: { ilink_user_id: to, typing_ticket, status: 1 } });
    if (item.text_item) {
      return sdk.sendMessageWeixin({ to, opts, text: `${item.text_item.text} ${message_id} ${login.userId}` });
    }
    const filePath = path.join(scratch, "received");
    const saveMedia = async (bytes) => (fs.writeFileSync(filePath, bytes), { path: filePath });
    await sdk.downloadMediaFromItem(item, { cdnBaseUrl, saveMedia, log() {}, errLog: console.error, label: "" });
    const fileName = item.file_item?.file_name;
    const [upload, send] = fileName
      ? [sdk.uploadFileAttachmentToWeixin, sdk.sendFileMessageWeixin]
      : [sdk.uploadFileToWeixin, sdk.sendImageMessageWeixin];
    const uploaded = await upload({ filePath, fileName, toUserId: to, opts, cdnBaseUrl });
    await send({ to, text: "", fileName, uploaded, opts });
  }

  for (let cursor = ""; ; ) {
    const updates = await sdk.getUpdates({ ...account, get_updates_buf: cursor });
    if (updates.errcode) return console.log(`poll: ${updates.errcode}`);
    cursor = updates.get_updates_buf || cursor;
    for (const message of updates.msgs) await echo(message).catch((error) => console.log(error.message));
  }
}

main();
