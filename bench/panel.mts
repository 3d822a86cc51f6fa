#!/usr/bin/env node
// Measures the web panel in headless Chromium, with real `shell` tasks. Run `npm ci` in crates/panel/web first.
//
//   ERRAND_BIN=target/release/errand node bench/panel.mts [--tasks 1000] [--lines 20000] [--rounds 15] [--idle 10]

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { chromium, launchOptions, type Page, World } from "../crates/panel/web/tests/world.ts";

const option = (usual: number) => ({ type: "string", default: String(usual) }) as const;
const { values } = parseArgs({
  options: { tasks: option(1000), lines: option(20_000), rounds: option(15), idle: option(10) },
});
const [tasks, lines, rounds, idle] = [+values.tasks, +values.lines, +values.rounds, +values.idle];

function report(what: string, samples: number[]) {
  const at = (share: number) => samples.toSorted((a, b) => a - b)[Math.floor((samples.length - 1) * share)]?.toFixed(1);
  console.log(`${what}: median ${at(0.5)} ms, p95 ${at(0.95)} ms, worst ${at(1)} ms (n=${samples.length})`);
}

async function sample(measure: (round: number) => Promise<number>) {
  const samples = [];
  for (let round = 0; round < rounds; round++) samples.push(await measure(round));
  return samples;
}

/** Runs in the page. Gives the time of day at which a frame with such an element has been drawn. */
function drawn([selector, text]: readonly [string, string]) {
  return new Promise<number>((resolve) => {
    const look = () => {
      if (![...document.querySelectorAll(selector)].some((element) => element.textContent.includes(text))) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.timeOrigin + performance.now())));
    };
    const observer = new MutationObserver(look);
    observer.observe(document, { subtree: true, childList: true, characterData: true });
    look();
  });
}

/** From the start of the navigation. Nothing is cached. */
async function load(page: Page, url: string, selector: string) {
  await page.goto("about:blank");
  await page.goto(url, { waitUntil: "commit" });
  return (await page.evaluate(drawn, [selector, ""] as const)) - (await page.evaluate(() => performance.timeOrigin));
}

/** Runs in the page. Scrolls the whole diff, and gives the time between frames. */
async function scroll(pixels: number) {
  const body = document.querySelector(".body") as HTMLElement;
  const frames = [];
  for (
    let last = await new Promise(requestAnimationFrame);
    body.scrollTop + body.clientHeight < body.scrollHeight - 1;
  ) {
    body.scrollTop += pixels;
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
  return frames;
}

/** In milliseconds, over all of a process's threads. */
function cpuTime(pid: number) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)?.split(" ").slice(11) ?? [];
  return (Number(user) + Number(system)) * 10;
}

await using world = new World();
await world.commit({ "notes.txt": "one\n" });
const source = (n: number) =>
  `    let value_${n} = cache.get("key ${n}").map(|entry| entry.len() * ${n}); // line ${n}\n`;
world.write("large.txt", Array.from({ length: lines }, (_, n) => source(n)).join(""));
await world.errand("do", "shell", "cp large.txt large.rs");
await world.sh("rm large.txt");
for (let made = 1; made < tasks; made++) await world.errand("do", "shell", `echo task ${made} >> notes.txt`);

const panel = await world.panel();
await using browser = await chromium.launch(launchOptions);
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
await load(page, panel.link, ".row");

report(`list of ${tasks} tasks drawn`, await sample(() => load(page, panel.origin, ".row")));
const change = async (round: number) => {
  const name = `renamed-${round}-now`;
  const shown = page.evaluate(drawn, [".row", name] as const);
  await sleep(200);
  const began = performance.timeOrigin + performance.now();
  await world.errand("rename", `t${tasks}`, name);
  return (await shown) - began;
};
report("change drawn, from the start of the command", await sample(change));

const devtools = await page.context().newCDPSession(page);
await devtools.send("Performance.enable");
const { server_pid } = JSON.parse(await world.errand("server", "status", "--json"));
const spent = async () => {
  const { metrics } = await devtools.send("Performance.getMetrics");
  return [
    1000 * Number(metrics.find(({ name }) => name === "TaskDuration")?.value),
    cpuTime(panel.pid),
    cpuTime(server_pid),
  ];
};
await sleep(2000);
const before = await spent();
await sleep(idle * 1000);
const [inPage, inPanel, inServer] = (await spent()).map((after, at) => (after - Number(before[at])).toFixed(1));
console.log(`CPU in ${idle} idle seconds: page ${inPage} ms, panel ${inPanel} ms, server ${inServer} ms`);

report(`diff of ${lines} lines drawn`, await sample(() => load(page, `${panel.origin}/#/task/t1/diff`, ".line.added")));
report("frame, scrolling that diff by 200 pixels a frame", await page.evaluate(scroll, 200));
