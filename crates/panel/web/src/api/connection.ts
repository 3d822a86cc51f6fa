import { Failure } from "./failure.ts";
import { token } from "./gate.ts";
import type { Methods } from "./schema.ts";

export type Call = <M extends keyof Methods>(method: M, params: Methods[M]["params"]) => Promise<Methods[M]["result"]>;

export interface Connection {
  call: Call;
  close(): void;
}

export const disconnected = () =>
  new Failure({
    kind: "disconnected",
    message: "the connection to the server was lost",
    hint: "when it is back, see whether this took effect before you repeat it",
  });

/** JSON-RPC on a WebSocket. Calls may be made at once, and all that are open fail when it closes. */
export function connect(): Connection {
  const socket = new WebSocket(`ws://${location.host}/api`, ["errand", token()]);
  const open = new Map<number, PromiseWithResolvers<never>>();
  const unsent: string[] = [];
  let calls = 0;

  socket.onopen = () => {
    for (const message of unsent.splice(0)) socket.send(message);
  };
  socket.onmessage = (event) => {
    const { id, result, error } = JSON.parse(event.data);
    if (error) open.get(id)?.reject(new Failure(error.data));
    else open.get(id)?.resolve(result as never);
    open.delete(id);
  };
  socket.onclose = () => {
    for (const reply of open.values()) reply.reject(disconnected());
  };

  return {
    close: () => socket.close(),
    call(method, params) {
      if (socket.readyState > WebSocket.OPEN) return Promise.reject(disconnected());
      const reply = Promise.withResolvers<never>();
      open.set(++calls, reply);
      const message = JSON.stringify({ jsonrpc: "2.0", id: calls, method, params });
      if (socket.readyState === WebSocket.OPEN) socket.send(message);
      else unsent.push(message);
      return reply.promise;
    },
  };
}

export const sleep = (milliseconds: number) => new Promise((wake) => setTimeout(wake, milliseconds));
