// A scratch home, project, server and panel, for the tests and the benchmark.

import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { binary, repository } from "./binary.ts";

export { chromium, type Page } from "@playwright/test";

const onPath = (name: string) =>
  (process.env.PATH ?? "")
    .split(":")
    .map((folder) => `${folder}/${name}`)
    .find(existsSync);

export const launchOptions = {
  executablePath: process.env.CHROMIUM ?? onPath("chromium"),
  args: ["--disable-gpu", "--disable-quic"],
};

export const KEY = "sk-test-5be1c07a94d3f268";

export interface Panel {
  pid: number;
  link: string;
  origin: string;
  /** Presses Enter. */
  newLink(): Promise<string>;
  stop(): Promise<void>;
}

async function end(child: ChildProcess) {
  if (child.exitCode === null && child.signalCode === null && child.kill()) await once(child, "exit");
}

export class World {
  readonly root = realpathSync(mkdtempSync(`${tmpdir()}/errand-panel-`));
  readonly project = `${this.root}/home/courier`;
  readonly env: Record<string, string> = {
    HOME: `${this.root}/home`,
    ERRAND_HOME: `${this.root}/state`,
    LANG: "C.UTF-8",
    PATH: [`${this.root}/bin`, dirname(binary), `${repository}/tests/kit/node_modules/.bin`, "/usr/bin:/bin"].join(":"),
  };
  readonly #children: ChildProcess[] = [];

  /** The project becomes a repository with one commit of these files. */
  async commit(files: Record<string, string>) {
    this.write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    mkdirSync(this.project, { recursive: true });
    for (const [path, content] of Object.entries(files)) this.write(path, content);
    await this.sh("git init -q && git add -A && git commit -qm first --allow-empty");
  }

  /** The path is relative to the project. */
  write(path: string, content: string, mode = 0o644) {
    mkdirSync(dirname(resolve(this.project, path)), { recursive: true });
    writeFileSync(resolve(this.project, path), content, { mode });
  }

  read(path: string) {
    return readFileSync(resolve(this.project, path), "utf8");
  }

  configure(settings: string) {
    this.write("../../state/config.toml", settings);
  }

  async run(program: string, ...args: string[]) {
    const running = promisify(execFile)(program, args, { cwd: this.project, env: this.env, maxBuffer: 1 << 28 });
    running.child.stdin?.end();
    return (await running).stdout.trim();
  }

  sh = (script: string) => this.run("/bin/sh", "-ec", script);
  errand = (...args: string[]) => this.run(binary, ...args);
  get = async (id: string) => JSON.parse(await this.errand("get", id, "--json"));

  /** Starts a program that stays, and gives a way to read its lines. */
  #start(program: string, args: string[]) {
    const child = spawn(program, args, { cwd: this.project, env: this.env });
    this.#children.push(child);
    let complaints = "";
    child.stderr.on("data", (text) => (complaints += text));
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const line = async () => (await lines.next()).value ?? Promise.reject(new Error(`${program}: ${complaints}`));
    return { child, line };
  }

  /** The scripted model server of `tests/kit`, for the real agents. */
  async model() {
    const { line } = this.#start("python3", ["-B", `${repository}/tests/kit/mock_model.py`, "--require-key", KEY]);
    Object.assign(this.env, { ANTHROPIC_BASE_URL: `http://127.0.0.1:${await line()}`, ANTHROPIC_API_KEY: KEY });
  }

  async panel(flags = ["--no-open"]): Promise<Panel> {
    const { child, line } = this.#start(binary, ["panel", ...flags]);
    const link = await line();
    const newLink = () => {
      child.stdin.write("\n");
      return line();
    };
    return { pid: Number(child.pid), link, origin: new URL(link).origin, newLink, stop: () => end(child) };
  }

  async [Symbol.asyncDispose]() {
    await Promise.all(this.#children.map(end));
    await this.errand("server", "stop", "--kill");
    await this.sh(`chmod -R u+rwX '${this.root}'`);
    rmSync(this.root, { recursive: true });
  }
}
