// The reference server would listen on every interface. Keep it to the loopback, and tell the port.
const { Server } = require("net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, Number(port), "127.0.0.1", () => {
    require("fs").writeFileSync("port", String(this.address().port));
  });
};
