// Puts TLS, with HTTP/2 on offer, and a CONNECT proxy before a port. Arguments: folder, that port, the proxy's.
const fs = require("node:fs");
const http = require("node:http");
const net = require("node:net");
const tls = require("node:tls");

const [folder, backend, port] = process.argv.slice(2);
const [key, cert] = ["key.pem", "cert.pem"].map((name) => fs.readFileSync(`${folder}/${name}`));

const front = tls.createServer({ key, cert, ALPNProtocols: ["h2", "http/1.1"] }, (socket) => {
  if (socket.alpnProtocol === "h2") return socket.destroy();
  const plain = net.connect(backend, "127.0.0.1").on("error", () => socket.destroy());
  socket.on("error", () => plain.destroy()).pipe(plain).pipe(socket);
});

// Every name leads to the front, so no lookup or connection leaves this machine.
const proxy = http.createServer().on("connect", (request, socket) => {
  socket.on("error", () => {});
  if (request.headers["proxy-authorization"] !== `Basic ${btoa("ann:proxy-password")}`) {
    return socket.end("HTTP/1.1 407 Who\r\n\r\n");
  }
  socket.write("HTTP/1.1 200 Go\r\n\r\n");
  front.emit("connection", socket);
});
proxy.listen(port, "127.0.0.1");
