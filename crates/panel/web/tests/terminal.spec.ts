import { button, expect, expectAccessible, row, test, visit } from "./kit.ts";

const ECHO = `printf '\\033[38;2;255;200;0mready\\033[m\\n'; while read -r line; do echo "got $line at $(stty size)"; done`;

test("a terminal is watched, taken over and given back", async ({ page, context, world }) => {
  await world.errand("run", "--size", "60x10", "--", "sh", "-c", `seq 100; ${ECHO}`);
  const panel = await visit(page, world);
  await page.keyboard.press("j");
  const screen = page.locator(".xterm-rows");
  await expect(screen.getByText("ready")).toHaveCSS("color", "rgb(255, 200, 0)");
  await expectAccessible(page);

  await page.locator(".xterm").click();
  await page.keyboard.type("xyz\n");
  await world.errand("send", "t1", "hello");
  await expect(screen).toContainText("got hello at 10 60");
  await expect(screen).not.toContainText("xyz");
  await button(page, "Older").click();
  await expect(screen).toContainText("85");

  await button(page, "Take over").click();
  await expect(page.locator(".xterm textarea")).toBeFocused();
  await page.keyboard.type("j é 日本\n");
  await expect(screen).toContainText(/got j é 日本 at \d\d 1\d\d/);
  await page.keyboard.press("Control+\\");
  await expect(button(page, "Take over")).toBeFocused();

  await button(page, "Take over").click();
  const second = await context.newPage();
  await second.goto(`${panel.origin}/#/task/t1`);
  await button(second, "Take over").click();
  await expect(page.getByText("Another viewer took over")).toBeVisible();
  await second.keyboard.press("Control+d");
  await expect(page.getByText("Its program has ended")).toBeVisible();
  await expect(screen).toContainText("got j é 日本");
});

test("the page reconnects after the server is killed, and after the panel is started again", async ({
  page,
  context,
  world,
}) => {
  await world.errand("run", "--", "sh", "-c", ECHO);
  const panel = await visit(page, world, "task/t1");
  await expect(page.locator(".xterm-rows")).toContainText("ready");
  process.kill(JSON.parse(await world.errand("server", "status", "--json")).server_pid, "SIGKILL");
  await world.errand("send", "t1", "again");
  await expect(page.locator(".xterm-rows")).toContainText("got again");

  await panel.stop();
  await expect(page.getByRole("alert")).toContainText("the panel does not answer");
  await world.errand("rename", "t1", "meanwhile");
  const again = await world.panel(["--no-open", "--port", new URL(panel.link).port]);
  await expect(page.getByRole("alert")).toContainText("not signed in");
  await (await context.newPage()).goto(again.link);
  await expect(row(page, "t1")).toContainText("meanwhile");
  await expect(page.getByRole("alert")).toBeHidden();
});
