import { button, expect, expectAccessible, row, tab, test, visit } from "./kit.ts";
import { KEY } from "./world.ts";

test("a new task goes to Claude Code, gets comments on its diff, and is applied", async ({ page, world }) => {
  await world.model();
  const received: string[] = [];
  page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => received.push(String(payload))));
  await visit(page, world);
  await expect(page.getByText("No tasks yet")).toBeVisible();

  await page.keyboard.press("n");
  await page.getByLabel("What should be done?").fill(`MOCK_RUN printf 'def two():\\n    return 2\\n' > two.py`);
  await expect(page.getByLabel("claude")).toBeChecked();
  await page.getByLabel("Check", { exact: true }).fill("test -f two.py");
  await page.getByLabel("Folder").fill("nowhere");
  await button(page, "Start").click();
  await expect(page.getByRole("alert")).toContainText("nowhere");
  await expectAccessible(page);
  await page.getByLabel("Folder").fill("~/courier");
  await page.keyboard.press("Control+Enter");

  await expect(page.getByText("check passed")).toBeVisible();
  await expectAccessible(page);
  await page.getByRole("link", { name: "two.py", exact: true }).click();
  await expect(page.locator(".added .hljs-keyword")).toHaveText(["def", "return"]);
  await button(page, "Comment on line two.py:1").click();
  await page.keyboard.type("Say why.");
  await page.keyboard.press("Escape");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.keyboard.type("MOCK_RUN echo '# even' >> two.py");
  await page.reload();
  await expect(page.getByLabel("Comment on two.py:1", { exact: true })).toHaveValue("Say why.");
  await page.emulateMedia({ colorScheme: "dark" });
  await expectAccessible(page);
  await button(page, "Send 2 comments").click();
  await expect(page.locator(".added").last()).toHaveText("# even");

  await tab(page, "Log").click();
  await expect(page.locator(".log .prompt")).toHaveCount(2);
  await expect(page.locator(".log .prompt").last()).toContainText(
    "two.py:1\n> def two():\nSay why.\n\ntwo.py:2\n> return 2",
  );
  await button(page, "Apply").click();
  await expect(page.getByText("Applied t1 to 1 file.")).toBeVisible();
  expect(world.read("two.py")).toBe("def two():\n    return 2\n# even\n");

  await page.keyboard.press("/");
  await page.getByLabel("Words to find").fill("why");
  await expect(page.locator(".hit mark")).toHaveText(["why"]);
  await page.getByRole("link", { name: "Usage" }).click();
  await expect(page.getByRole("row", { name: /^claude/ })).toContainText("2 of 2");
  await expect(page.getByRole("img", { name: /: 2 done, 0 not done$/ })).toBeVisible();
  await expectAccessible(page);
  // P5: the task had the key, and the page never did.
  expect(received.join()).toContain("two.py");
  expect(received.join()).not.toContain(KEY);
});

test("an agent's question and an approval are settled in the inbox, on a phone", async ({ page, world }) => {
  await world.model();
  await page.setViewportSize({ width: 360, height: 700 });
  await visit(page, world, "inbox");
  await expect(page.getByText("Nothing needs you")).toBeVisible();

  const options = ["Red, or pink", "Blue"].map((label) => ({ label, description: label }));
  const questions = [{ question: "Which colour?", header: "Colour", multiSelect: true, options }];
  await world.errand("do", "--bg", "claude", `MOCK_CALL AskUserQuestion ${JSON.stringify({ questions })}`);
  await page.getByText("Which colour?", { exact: true }).waitFor();
  const wider = "errand exec --sandbox none -- echo let out";
  await world.errand("do", "--bg", "--ask", "shell", `${wider}; ${wider} again || echo refused`);
  await expect(page).toHaveTitle("(2) Errand");
  await expectAccessible(page);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);

  await page.getByLabel("Approval a1").getByRole("button", { name: "Approve once" }).click();
  await page.getByLabel("Approval a2").getByRole("button", { name: "Deny" }).click();
  for (const choice of ["Red, or pink", "Blue", "Red, or pink"]) await button(page, choice).click();
  await button(page, "Answer").click();
  await expect(page.getByText("Nothing needs you")).toBeVisible();
  await page.getByRole("link", { name: "Tasks" }).click();
  await row(page, "t1").click();
  await expect(page.locator(".card .prose")).toContainText('"Which colour?"="Blue"');
  await page.getByRole("link", { name: "‹ Tasks" }).click();
  await row(page, "t2").click();
  await expect(page.locator(".card .prose")).toHaveText(/let out\n.*refused/s);
});

test("a race is shown side by side, and a conflict says what to do", async ({ page, world }) => {
  const agent = (name: string) => `[agents.${name}]\ncommand = ["sh", "-c", "echo ${name} > notes.txt", "{prompt}"]\n`;
  world.configure(agent("hare") + agent("tortoise"));
  await visit(page, world, "new");
  await page.getByLabel("What should be done?").fill("run");
  await page.getByRole("checkbox", { checked: true }).click();
  await page.getByLabel("hare").check();
  await page.getByLabel("tortoise").check();
  await page.getByLabel("Check", { exact: true }).fill("grep tortoise notes.txt");
  await button(page, "Start the race").click();

  const [hare, tortoise] = [page.locator(".entrant").first(), page.locator(".entrant").last()];
  await expect(hare).toContainText("check failed (exit 1)");
  await expect(tortoise).toContainText("check passed");
  await expect(row(page, "t1").locator(".badge")).toHaveText("check failed");
  await expect(row(page, "t2").locator(".badge")).toHaveText("done");
  await expect(page.locator(".entrant .added")).toHaveText(["hare", "tortoise"]);
  expect((await hare.boundingBox())?.y).toBe((await tortoise.boundingBox())?.y);
  await expectAccessible(page);
  await button(page, "Apply t2").click();
  await expect(tortoise).toContainText("Applied t2");
  await button(page, "Apply t1").click();
  await expect(hare.getByRole("alert")).toContainText("nothing was applied");
  expect(world.read("notes.txt")).toBe("tortoise\n");

  await button(page, "Make a branch…").click();
  await page.keyboard.press("Enter");
  await expect(page.getByText(/^Made .*errand\/t1/)).toBeVisible();
  expect(await world.sh("git show errand/t1:notes.txt")).toBe("hare");
});

test("p13_closing_asks_before_it_stops_a_task_or_discards_work", async ({ page, world }) => {
  await world.errand("do", "--bg", "shell", "echo half > half.txt; echo begun; sleep 600");
  await world.errand("wait", "t1", "--output", "begun");
  await visit(page, world, "task/t1");
  await button(page, "Close…").click();
  await expect(page.getByRole("dialog")).toContainText("t1 is still working");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog")).toBeHidden();
  expect((await world.get("t1")).task.phase).toBe("working");

  await button(page, "Close…").click();
  await button(page, "Stop").click();
  await expect(page.getByRole("link", { name: "half.txt", exact: true })).toBeVisible();
  await expect(button(page, "Close…")).toBeEnabled();
  await button(page, "Close…").click();
  await expect(page.getByRole("dialog")).toContainText("work that you have not applied");
  await button(page, "Discard").click();
  await expect(page.getByText("No tasks yet")).toBeVisible();

  // A task that changed nothing still has its answer to lose.
  await world.errand("do", "shell", "echo findings");
  await row(page, "t2").click();
  await expect(page.getByText("No files changed")).toBeVisible();
  await button(page, "Close…").click();
  await expect(page.getByRole("dialog")).toContainText("conversation for good");
  expect(await world.errand("log", "t2")).toContain("findings");
  await button(page, "Remove").click();
  await expect(page.getByText("No tasks yet")).toBeVisible();
});

test("what is typed while a message is on its way is kept", async ({ page, world }) => {
  const typed = Promise.withResolvers<void>();
  await page.routeWebSocket(/api$/, (socket) => {
    const server = socket.connectToServer();
    socket.onMessage(async (call) => {
      if (call.includes("terminal.send")) await typed.promise;
      server.send(call);
    });
  });
  await world.errand("do", "shell", "true");
  await visit(page, world, "task/t1");
  await page.getByLabel("Another command").fill("echo one");
  await page.keyboard.press("Control+Enter");
  await page.keyboard.type("echo two");
  typed.resolve();
  await expect(page.locator(".card .prose")).toHaveText("one");
  await expect(page.getByLabel("Another command")).toHaveValue("echo two");
});

test("a task that ends out of sight is announced", async ({ page, context, world }) => {
  await context.grantPermissions(["notifications"]);
  await page.addInitScript(() => {
    // A headless browser always has the focus, and shows its notifications nowhere.
    document.hasFocus = () => false;
    window.Notification = class extends Notification {
      constructor(title: string, options?: NotificationOptions) {
        super(title, options);
        console.log(`${this.title} | ${this.body}`);
      }
    };
  });
  await visit(page, world);
  await button(page, "Notifications").click();
  await expect(button(page, "Notifications")).toHaveAttribute("aria-pressed", "true");
  const announced = page.waitForEvent("console");
  await world.errand("do", "--bg", "shell", "exit 7");
  expect((await announced).text()).toBe("t1: failed | exit 7");
});

test("a long diff is drawn only where it is looked at", async ({ page, world }) => {
  await world.errand("do", "shell", "seq 20000 > a.js; echo last > z.txt");
  await visit(page, world, "task/t1/diff");
  await expect(page.locator(".added").first()).toHaveText("1");
  await page.getByLabel("Go to a file").selectOption("z.txt");
  await expect(page.getByText("last", { exact: true })).toBeInViewport();
  await expect(page.getByText("20000", { exact: true })).toBeInViewport();
  await expect.poll(() => page.locator(".line").count()).toBeLessThan(300);
});
