
export default function (pi) {
  let last;
  // As an argument, a prompt that starts with `/` or `@` would be a command or a file.
  pi.registerCommand("errand-prompt", {
    description: "Take the prompt from errand",
    handler: async () => {
      if (prompt) pi.sendUserMessage(prompt);
      prompt = undefined;
    },
  });
  pi.on("before_agent_start", async (event, { sessionManager }) => {
    await tell("UserPromptSubmit", { session_id: sessionManager.getSessionId(), prompt: event.prompt });
  });
  pi.on("tool_call", async ({ toolName, input }) => {
    await tell("PreToolUse", { tool_name: toolName, tool_input: input });
  });
  // A retry or a queued message may follow agent_end. Only agent_settled is final.
  pi.on("agent_end", ({ messages }) => {
    last = messages.findLast((message) => message.role === "assistant");
  });
  pi.on("agent_settled", async () => {
    if (last?.stopReason === "stop") await tell("Stop", { last_assistant_message: textOf(last.content) });
    else if (last && last.stopReason !== "aborted") {
      await tell("StopFailure", { error: last.errorMessage ?? `the model stopped for the reason ${last.stopReason}` });
    }
  });
}
