// It answers 400 for a session that it does not know. With LOST set, it says that instead.
const { ServerResponse } = require("http");
const writeHead = ServerResponse.prototype.writeHead;
ServerResponse.prototype.writeHead = function (status, ...rest) {
  return writeHead.call(this, status === 400 ? Number(process.env.LOST ?? 400) : status, ...rest);
};

// The reference server would listen on every interface. Keep it to the loopback, and tell the port.
const { Server } = require("net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => {
    require("fs").writeFileSync("port", String(this.address().port));
  });
};
