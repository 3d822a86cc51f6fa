// The start of each plugin: it passes an event on to errand, in the shape of Claude Code's hooks.
import { spawn } from "node:child_process";

// The agent's own commands must not inherit it.
let prompt = process.env.ERRAND_PROMPT;
delete process.env.ERRAND_PROMPT;

const tell = (hook_event_name, fields) =>
  new Promise((resolve) => {
    const hook = spawn(process.env.ERRAND_PROGRAM, ["__hook"], { stdio: ["pipe", "ignore", "ignore"] });
    hook.on("close", resolve).on("error", resolve);
    hook.stdin.on("error", resolve).end(JSON.stringify({ hook_event_name, ...fields }));
  });

const textOf = (parts) =>
  parts
    .filter((part) => part.type === "text" && !part.synthetic)
    .map((part) => part.text)
    .join("");
