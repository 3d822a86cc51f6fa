import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type IncomingMessage, request } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, test, visit } from "./kit.ts";

type Headers = Record<string, string>;

const UPGRADE = {
  connection: "Upgrade",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==",
};

/** Unlike `fetch`, this sends any header. With a body it is a POST. */
function status(url: string, headers: Headers, body?: object) {
  return new Promise((resolve, reject) => {
    const answered = (response: IncomingMessage) => {
      resolve(response.statusCode);
      response.socket.destroy();
    };
    const call = request(url, { method: body ? "POST" : "GET", headers, agent: false });
    call.on("response", answered).on("upgrade", answered).on("error", reject).end(JSON.stringify(body));
  });
}

const codeOf = (link: string) => ({ code: link.split("#code=")[1] });

test("p12_every_call_needs_the_token_the_host_and_the_origin", async ({ world }) => {
  const { link, origin } = await world.panel();
  const { port } = new URL(origin);
  const strangers: Headers[] = [
    { host: `rebound.example:${port}`, origin: `http://rebound.example:${port}` },
    { host: `rebound.example:${port}` },
    { origin: "http://127.0.0.1:3000" },
    { origin: `http://localhost:${port}` },
    { origin: `https://127.0.0.1:${port}` },
    { origin: "null" },
  ];
  for (const stranger of strangers) {
    expect(await status(`${origin}/`, stranger)).toBe(403);
    expect(await status(`${origin}/login`, { origin, ...stranger }, codeOf(link))).toBe(403);
  }
  expect(await status(`${origin}/`, {})).toBe(200);
  const login = await fetch(`${origin}/login`, {
    method: "POST",
    headers: { origin },
    body: JSON.stringify(codeOf(link)),
  });
  const { token } = await login.json();
  expect(login.headers.has("set-cookie")).toBe(false);

  const calls: [number, (headers: Headers, token: string) => Promise<unknown>][] = [
    [200, (headers, token) => status(`${origin}/session`, { authorization: `Bearer ${token}`, ...headers }, {})],
    [
      404,
      (headers, token) =>
        status(`${origin}/open`, { authorization: `Bearer ${token}`, ...headers }, { id: "t9", with: "files" }),
    ],
    [
      101,
      (headers, token) =>
        status(`${origin}/api`, { ...UPGRADE, "sec-websocket-protocol": `errand, ${token}`, ...headers }),
    ],
  ];
  for (const [admitted, call] of calls) {
    expect(await call({ origin }, token)).toBe(admitted);
    expect(await call({}, token)).toBe(403);
    for (const wrong of ["", token.slice(1), codeOf(link).code]) expect(await call({ origin }, wrong)).toBe(403);
    for (const stranger of strangers) expect(await call({ origin, ...stranger }, token)).toBe(403);
  }
});

test("p12_a_link_works_once", async ({ page, world }) => {
  world.write("../../bin/xdg-open", `#!/bin/sh\nprintf %s "$1" > "$HOME/new" && mv "$HOME/new" "$HOME/link"`, 0o755);
  const panel = await world.panel([]);
  await expect.poll(() => existsSync(`${world.env.HOME}/link`)).toBe(true);
  expect(world.read("../link")).toBe(panel.link);
  // Any account can read the browser's arguments. Only root can be another account here.
  if (process.getuid?.() === 0) {
    const seen = codeOf(await panel.newLink());
    const login = ["-s", "-H", `Origin: ${panel.origin}`, "--json", JSON.stringify(seen), `${panel.origin}/login`];
    expect(await world.run("setpriv", "--reuid", "nobody", "curl", ...login)).toContain("for the account that started");
    expect(await status(`${panel.origin}/login`, { origin: panel.origin }, seen)).toBe(403);
  }
  expect(await status(`${panel.origin}/login`, { origin: panel.origin }, codeOf(panel.link))).toBe(200);

  await page.goto(panel.link);
  await expect(page.getByRole("alert")).toContainText("this link was used, or has expired");
  await page.goto(await panel.newLink());
  await expect(page.getByText("No tasks yet")).toBeVisible();
  expect(page.url()).toBe(`${panel.origin}/`);
});

test("p12_a_dev_server_on_another_port_can_neither_read_nor_use_the_credential", async ({ page, context, world }) => {
  const { origin } = await visit(page, world);
  const token = await page.evaluate(() => localStorage.token);
  const seen: string[] = [];
  await using server = createServer((request, response) => {
    seen.push(String(request.url), ...request.rawHeaders);
    response.writeHead(200, { "content-type": "text/html", connection: "close" }).end("<p>dev");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const dev = await context.newPage();
  await dev.goto(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);

  expect(await dev.evaluate(() => [localStorage.length, sessionStorage.length, document.cookie])).toEqual([0, 0, ""]);
  expect(seen.join()).not.toContain(token);
  const opens = ([origin, token]: string[]) =>
    new Promise((resolve) => {
      const socket = new WebSocket(`${origin}/api`, ["errand", String(token)]);
      socket.onopen = socket.onerror = ({ type }: Event) => resolve(type === "open");
    });
  expect(await page.evaluate(opens, [origin, token])).toBe(true);
  expect(await dev.evaluate(opens, [origin, token])).toBe(false);

  await dev.setContent(`<iframe src="${origin}/"></iframe>`);
  expect(dev.frames().map((frame) => frame.url())).toEqual([dev.url(), "chrome-error://chromewebdata/"]);
  server.closeAllConnections();
});
