// A WebSocket that comes back by itself. It rests while the page is hidden, which is also how the
// daemon knows to send a notification instead.

import { get, token } from "./api.js";

/** The daemon speaks at least every 20 seconds. */
const SILENCE = 45_000;
const LONGEST_PAUSE = 10_000;

/**
 * @template Message
 * @param {() => string} address Asked again for each connection.
 * @param {{signal?: AbortSignal, link: (up: boolean) => void, message: (message: Message) => void}} options
 * @returns {(message: object) => void} Sends, if it is connected.
 */
export function connect(address, { signal, link, message }) {
  /** @type {WebSocket | null} */
  let socket = null;
  let timer = 0;
  let pause = 0;

  function hangUp() {
    clearTimeout(timer);
    if (socket) socket.onopen = socket.onmessage = socket.onclose = null;
    socket?.close();
    socket = null;
  }

  function dial() {
    hangUp();
    if (document.hidden) return;
    const url = new URL(address(), location.href);
    url.protocol = url.protocol.replace("http", "ws");
    socket = new WebSocket(url, ["tetherline", `bearer.${token()}`]);
    socket.onopen = () => link(true);
    socket.onclose = lost;
    socket.onmessage = (event) => {
      pause = 0;
      expectWord();
      message(JSON.parse(event.data));
    };
    expectWord();
  }

  function expectWord() {
    clearTimeout(timer);
    timer = setTimeout(lost, SILENCE);
  }

  function lost() {
    hangUp();
    link(false);
    // A socket is not told why it was refused. This call unpairs a revoked device.
    get("api/devices").catch(() => {});
    pause = Math.min(pause * 2 || 250, LONGEST_PAUSE);
    timer = setTimeout(dial, pause);
  }

  document.addEventListener("visibilitychange", dial, { signal });
  addEventListener("online", dial, { signal });
  addEventListener("offline", lost, { signal });
  signal?.addEventListener("abort", hangUp);
  dial();
  return (outgoing) => {
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(outgoing));
  };
}
