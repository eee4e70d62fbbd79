// Loaded into the suite: its servers keep idle sockets open. On a small machine the suite can stand still for over five
// seconds while it starts its clients, and Node would then close a socket as idle that has a request waiting on it.
import { Server } from 'node:http';

const { listen } = Server.prototype;
Server.prototype.listen = function (...args) {
  this.keepAliveTimeout = 0;
  return listen.apply(this, args);
};
