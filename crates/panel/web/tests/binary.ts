import { resolve } from "node:path";

export const repository = resolve(import.meta.dirname, "../../../..");

/** The `errand` under test: ERRAND_BIN, or the debug build. */
export const binary = resolve(
  process.env.ERRAND_BIN ?? resolve(repository, process.env.CARGO_TARGET_DIR ?? "target", "debug/errand"),
);
