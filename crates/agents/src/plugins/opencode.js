
import { writeSync } from "node:fs";

export const Errand = async ({ client }) => {
  // An OpenCode that the agent starts inherits this plugin, and is none of errand's business.
  if (prompt === undefined) return {};
  const subagents = new Set();
  let working;
  const report = (state) => writeSync(1, `\x1b]7501;state=${state}:app=opencode\x1b\\`);
  const fail = async (error) => {
    await tell("StopFailure", { error: error?.data?.message ?? error?.message ?? error?.name ?? "unknown error" });
    report("error");
  };

  // session.idle can come twice for one turn.
  const finish = async (id, error) => {
    if (!working) return;
    working = false;
    const last = (await client.session.messages({ path: { id }, query: { limit: 1 } })).data?.at(-1);
    error ??= last?.info.error;
    if (error?.name === "MessageAbortedError") return report("idle");
    if (error) return fail(error);
    if (last?.info.finish === "length") return fail({ message: "the model ran out of output tokens" });
    if (last?.info.role !== "assistant" || last.info.finish === "tool-calls") return report("idle");
    await tell("Stop", { last_assistant_message: textOf(last.parts) });
    report("done");
  };

  // With --session it ignores --prompt. The call waits for the plugins, so this must not wait for the call.
  const id = process.env.ERRAND_RESUME;
  if (id) {
    const resume = () => client.session.promptAsync({ path: { id }, body: { parts: [{ type: "text", text: prompt }] } });
    setTimeout(() => resume().then(({ error }) => error && fail(error), fail));
  }

  let trouble;
  return {
    "shell.env": async (_input, { env }) => {
      env.npm_config_offline = "false";
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      if (subagents.has(sessionID)) return;
      // The input box changes a prompt, and so does the mark that keeps one from being a command.
      const typed = parts.find((part) => part.type === "text" && !part.synthetic);
      if (prompt && typed) typed.text = prompt;
      [prompt, working, trouble] = ["", true, undefined];
      await tell("UserPromptSubmit", { session_id: sessionID, prompt: typed?.text });
      report("working");
    },
    "tool.execute.before": async ({ tool }, { args }) => {
      await tell("PreToolUse", { tool_name: tool, tool_input: args });
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id);
      else if (type === "permission.asked") report("blocked:kind=permission");
      else if (type === "question.asked") report("blocked:kind=question");
      else if (/^(permission|question)\.(replied|rejected)$/.test(type)) report("working");
      else if (subagents.has(properties?.sessionID)) return;
      // It gets over a full context by itself.
      else if (type === "session.error" && properties.error?.name !== "ContextOverflowError") trouble = properties.error;
      else if (type === "session.idle") await finish(properties.sessionID, trouble);
    },
  };
};
