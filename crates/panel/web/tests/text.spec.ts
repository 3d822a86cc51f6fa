import { expect, tab, test, visit } from "./kit.ts";

const MARKUP = "<img src=x onerror=alert(1)><b>bold</b> [link](javascript:alert(1)) ![](x.png)";

test("p10_an_agents_words_and_file_names_stay_text", async ({ page, world }) => {
  await world.commit({ "old name.txt": "kept\n", "gone.txt": "-- a/x\n" });
  const script = String.raw`printf '%s\n' '${MARKUP}' | tee '<img src=x onerror=alert(1)>.html'
    printf 'left\342\200\256right\330\234\343\205\244\363\240\201\201\r\n++ b/fake\ndiff --git a/y b/y' > "$(printf 'caf\303\251 "q"\nb.md')"
    printf '\0\1' > 'a b'; mv 'old name.txt' 'new b name.txt'; rm gone.txt; ln -s /etc/passwd link`;
  await world.errand("do", "shell", script);
  await visit(page, world, "task/t1");
  const expectText = async (where: string) => {
    await expect(page.locator(where).filter({ hasText: MARKUP }).first()).toBeVisible();
    await expect(page.locator("main :is(img, a:not([href^='#/'])), main b:text-is('bold')")).toHaveCount(0);
  };

  await expectText(".card .prose");
  await tab(page, "Diff").click();
  await expectText(".added");
  await expect(page.locator(".file h2")).toHaveText([
    "<img src=x onerror=alert(1)>.htmlnew+1 −0",
    "a bnewbinary",
    'café "q"‹U+000A›b.mdnew+3 −0',
    "gone.txtdeleted+0 −1",
    "linknew link+1 −0",
    "new b name.txtrenamed from old name.txt+0 −0",
  ]);
  await expect(page.locator(".file").nth(2).locator(".added")).toHaveText([
    "left‹U+202E›right‹U+061C›‹U+3164›‹U+E0041›␍",
    "++ b/fake",
    "diff --git a/y b/y",
  ]);
  // A comment would quote a line to the shell, which would run it.
  await expect(page.locator("button.numbers")).toHaveCount(0);
  await tab(page, "Log").click();
  await expectText(".answer");
  await tab(page, "Terminal").click();
  await expectText(".xterm-rows");
  await page.getByRole("link", { name: "Search" }).click();
  await page.getByLabel("Words to find").fill("bold");
  await expect(page.locator(".hit").first()).toContainText("<b>bold</b>");
});

test("p10_the_policy_lets_no_string_become_markup", async ({ context, world }) => {
  const page = await context.newPage();
  const write = () => page.evaluate(() => document.createElement("p").insertAdjacentHTML("beforeend", "<b>"));
  await write();
  await page.goto((await world.panel()).link);
  await expect(write()).rejects.toThrow("TrustedHTML");
});
