// Runs every server scenario of the official conformance suite, and prints each check as `STATUS SCENARIO CHECK`.
// The suite cannot send a token, so it calls a relay that adds one and changes nothing else.
// Usage: node mcp_conformance.mjs PACKAGE URL TOKEN FOLDER

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";

const [suite, url, token, folder] = process.argv.slice(2);
const relay = createServer((incoming, outgoing) => {
  const headers = [...incoming.rawHeaders, "authorization", `Bearer ${token}`];
  const onward = request(url, { method: incoming.method, headers, agent: false }, (response) => {
    response.pipe(outgoing.writeHead(response.statusCode, response.rawHeaders));
  });
  onward.on("error", () => outgoing.destroy());
  outgoing.on("close", () => onward.destroy());
  incoming.pipe(onward);
});
await once(relay.listen(0, "127.0.0.1"), "listening");

const program = `${import.meta.dirname}/node_modules/${suite}/dist/index.js`;
const flags = ["--url", `http://127.0.0.1:${relay.address().port}/mcp`, "--suite", "all", "--output-dir", folder];
await once(spawn(process.execPath, [program, "server", ...flags], { stdio: ["ignore", "ignore", "inherit"] }), "exit");

for (const run of readdirSync(folder).sort()) {
  const scenario = run.replace(/^server-/, "").replace(/-\d{4}-\d\d-\d\dT.*/, "");
  for (const check of JSON.parse(readFileSync(`${folder}/${run}/checks.json`, "utf8"))) {
    console.log(check.status, scenario, check.id, JSON.stringify(check.errorMessage ?? ""));
  }
}
process.exit();
