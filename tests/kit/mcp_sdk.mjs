// Delegates a task with each official TypeScript SDK, over both transports, and prints one line for each.
// Usage: node mcp_sdk.mjs URL TOKEN

import assert from "node:assert/strict";
import * as current from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OldStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as OldHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, token] = process.argv.slice(2);
const info = { name: "test", version: "1" };
const sdks = {
  "2026-07-28": {
    client: () => new current.Client(info, { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
    call: (client, params, options) => client.callTool(params, options),
    Stdio: StdioClientTransport,
    Http: current.StreamableHTTPClientTransport,
  },
  "2025-11-25": {
    client: () => new OldClient(info),
    call: (client, params, options) => client.callTool(params, undefined, options),
    Stdio: OldStdio,
    Http: OldHttp,
  },
};

for (const [revision, sdk] of Object.entries(sdks)) {
  const transports = {
    stdio: new sdk.Stdio({ command: "errand", args: ["mcp"], env: process.env }),
    http: new sdk.Http(new URL(url), { requestInit: { headers: { authorization: `Bearer ${token}` } } }),
  };
  for (const [kind, transport] of Object.entries(transports)) {
    const client = sdk.client();
    await client.connect(transport);
    const call = async (name, args, options) => {
      const result = await sdk.call(client, { name, arguments: args }, options);
      assert.ok(!result.isError, JSON.stringify(result));
      return result.structuredContent;
    };
    assert.ok((await client.listTools()).tools.some((tool) => tool.name === "delegate"));

    // The first report of progress cancels the wait, and the task goes on.
    const { id } = await call("delegate", { agent: "shell", prompt: "sleep 600", wait: 0 });
    const abort = new AbortController();
    const options = { signal: abort.signal, onprogress: () => abort.abort("enough") };
    await assert.rejects(call("wait", { ids: [id], wait: 600 }, options), /enough/);
    assert.equal((await call("wait", { ids: [id], wait: 0 })).ready, false);
    await call("close", { id });

    const done = await call("delegate", { agent: "shell", prompt: `echo ${revision} ${kind}` });
    console.log(done.answer.trim());
    await client.close();
  }
}
