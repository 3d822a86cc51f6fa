import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { World } from "./world.ts";

export { expect };

export const test = base.extend<{ world: World }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  world: async ({}, use) => {
    await using world = new World();
    await world.commit({ "notes.txt": "one\ntwo\n" });
    await use(world);
  },
  // In every test, the page throws nothing, breaks no rule of its policy, and asks only loopback for anything.
  page: async ({ page }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /Content.Security.Policy|Trusted/.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => request.url().startsWith("http://127.0.0.1:") || faults.push(request.url()));
    await use(page);
    expect(faults).toEqual([]);
  },
});

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const tab = (page: Page, name: string) => page.getByLabel("Views").getByRole("link", { name });
export const row = (page: Page, id: string) => page.locator(`.row[href="#/task/${id}"]`);

/** Opens the panel, signed in, at `#/${path}`. */
export async function visit(page: Page, world: World, path = "", flags?: string[]) {
  const panel = await world.panel(flags);
  await page.goto(panel.link);
  await page.getByRole("link", { name: "New task" }).waitFor();
  await page.goto(`${panel.origin}/#/${path}`);
  return panel;
}

export async function expectAccessible(page: Page) {
  // The page has no frames, so axe needs no second page to gather them in.
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
  expect(
    violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
  ).toEqual([]);
}
