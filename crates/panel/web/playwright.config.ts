import { defineConfig } from "@playwright/test";
import { launchOptions } from "./tests/world.ts";

export default defineConfig({
  testDir: "tests",
  forbidOnly: true,
  workers: 1,
  timeout: 180_000,
  expect: { timeout: 60_000 },
  reporter: "list",
  use: { launchOptions, actionTimeout: 60_000, viewport: { width: 1280, height: 800 } },
});
