// A small bot on Mattermost's own client. Arguments: the server's address and the token.
globalThis.WebSocket = require("ws");
globalThis.window = { addEventListener() {}, removeEventListener() {} };
const { Client4, WebSocketClient } = require("@mattermost/client");

const [url, token] = process.argv.slice(2);
const client = new Client4();
client.setUrl(url);
client.setToken(token);

async function answer(post, channelType) {
  const place = { channel_id: post.channel_id, root_id: post.root_id || post.id };
  const [info] = post.metadata.files ?? [];
  if (!info) {
    const sent = await client.createPost({ ...place, message: "working" });
    return client.patchPost({ id: sent.id, message: `edited: ${post.message} in ${channelType}` });
  }
  const download = await fetch(client.getFileRoute(info.id), { headers: { authorization: `Bearer ${token}` } });
  const form = new FormData();
  form.append("channel_id", post.channel_id);
  form.append("files", await download.blob(), info.name);
  const { file_infos } = await client.uploadFile(form);
  return client.createPost({ ...place, message: "", file_ids: [file_infos[0].id] });
}

async function catchUp(me, since) {
  for (const channel of await client.getAllTeamsChannels()) {
    if (channel.last_post_at <= since) continue;
    const { order, posts } = await client.getPostsSince(channel.id, since);
    for (const post of order.map((id) => posts[id]).filter((post) => post.user_id !== me.id)) {
      await client.createPost({ channel_id: channel.id, message: `caught up: ${post.message}` });
    }
  }
}

async function main() {
  const me = await client.getMe();
  const socket = new WebSocketClient({ minWebSocketRetryTime: 200, reconnectJitterRange: 1 });
  let since = 1;
  socket.addMessageListener(({ event, data, broadcast }) => {
    if (event === "reaction_added") {
      const { emoji_name } = JSON.parse(data.reaction);
      client.createPost({ channel_id: broadcast.channel_id, message: `reaction: \`${emoji_name}\`` });
    } else if (event === "posted") {
      const post = JSON.parse(data.post);
      if (post.user_id === me.id) return;
      since = post.create_at;
      answer(post, data.channel_type);
    }
  });
  // The client calls this when a new connection id tells it that events were lost.
  socket.addMissedMessageListener(() => catchUp(me, since).then(() => process.exit(0)));
  socket.initialize(`${url.replace("http", "ws")}/api/v4/websocket`, token);
}

main();
