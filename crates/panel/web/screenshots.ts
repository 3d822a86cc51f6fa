// Makes a few tasks, and pictures every page at two widths, light and dark.
//
//   node screenshots.ts FOLDER      (its readme.png is docs/images/panel.png)

import { chromium, launchOptions, World } from "./tests/world.ts";

const RETRY = `use std::time::Duration;

/// Calls \`attempt\` until it succeeds, waiting longer each time.
pub async fn retry<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let mut wait = Duration::from_millis(100);
    loop {
        match attempt().await {
            Err(error) if error.is_transient() => std::thread::sleep(wait),
            outcome => return outcome,
        }
        wait *= 2;
    }
}
`;
const FIX = "sed -i 's/std::thread::sleep(wait)/tokio::time::sleep(wait).await/' src/retry.rs";
const CAP = "sed -i 's/wait [*]= 2/wait = (wait * 2).min(Duration::from_secs(30))/' src/retry.rs";
const ANSWER = "The back-off blocked the thread, so the paused clock never moved. It now awaits the timer.";
const options = ["Postgres", "SQLite"].map((label) => ({ label, description: label }));
const questions = [{ question: "Which store should the queue use?", header: "Store", multiSelect: false, options }];

await using world = new World();
await world.commit({ "src/retry.rs": RETRY, "README.md": "# Courier\n" });
await world.model();
// Scripted agents, because the model's script would show in a prompt.
const agent = (name: string, script: string) =>
  `[agents.${name}]\ncommand = ${JSON.stringify(["sh", "-c", script, "{prompt}"])}\n`;
world.configure(
  agent("local", `${FIX}; ${CAP}; echo 'Retries wait at most 30 seconds.' >> README.md; echo '${ANSWER}'`) +
    agent("rival", `${CAP}; echo 'I capped the wait at 30 seconds.'`) +
    agent("slow", "git log --color --stat; ls -l --color=always; sleep 600") +
    agent("asker", "errand exec --sandbox none -- docker compose up -d"),
);
const check = ["--check", "grep 'sleep(wait).await' src/retry.rs"];
await world.errand("do", "claude", "Explain how deliveries are retried");
await world.errand("do", "local,rival", "Stop the back-off from blocking", ...check);
await world.errand("do", "local", "Fix the flaky retry test", ...check);
await world.errand("do", "--bg", "slow", "Move the tracker to the new API");
await world.errand("do", "--bg", "--ask", "asker", "Run the integration tests");
await world.errand("run", "--name", "dev", "--", "sh", "-c", "echo listening; sleep 600");
const ask = `Make the queue survive a restart, and ask me before you choose.\nMOCK_CALL AskUserQuestion ${JSON.stringify({ questions })}`;
await world.errand("do", "claude", ask).catch(() => {});

const panel = await world.panel();
await using browser = await chromium.launch(launchOptions);
const page = await browser.newPage();
const picture = async (name: string, path: string) => {
  await page.goto(`${panel.origin}/#/${path}`);
  if (name.endsWith("terminal")) await page.locator(".xterm-rows", { hasText: "README.md" }).waitFor();
  await page.waitForTimeout(700);
  await page.screenshot({ path: `${process.argv[2]}/${name}.png` });
};
await picture("signed-out", "");
await page.goto(panel.link);
await page.locator(".row").first().waitFor();
await page.setViewportSize({ width: 1100, height: 680 });
await page.goto(`${panel.origin}/#/task/t4/diff`);
await page.getByLabel("Comment on line src/retry.rs:11", { exact: true }).click();
await page.keyboard.type("Make this limit a parameter.");
await page.mouse.move(0, 0);
await page
  .locator(".file")
  .last()
  .evaluate((file) => file.scrollIntoView());
await picture("readme", "task/t4/diff");

const tasks = { receipt: "t4", diff: "t4/diff", terminal: "t5", log: "t1/log", race: "t2/race" };
const pages = [
  ...Object.entries(tasks).map(([name, path]) => [name, `task/${path}`]),
  ...Object.entries({ list: "", inbox: "inbox", new: "new", search: "search/the", usage: "usage" }),
];
for (const [width, height] of [
  [1280, 800],
  [390, 800],
] as const) {
  for (const colorScheme of ["light", "dark"] as const) {
    await page.setViewportSize({ width, height });
    await page.emulateMedia({ colorScheme });
    for (const [name, path = ""] of pages) await picture(`${width}-${colorScheme}-${name}`, path);
  }
}
