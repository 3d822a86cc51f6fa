// Writes src/api/schema.ts from `errand schema`. It is not committed, so it cannot go stale.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { compile, type JSONSchema } from "json-schema-to-typescript";
import { binary } from "./tests/binary.ts";

interface OpenRpc {
  methods: { name: string; params: { name: string; required: boolean; schema: JSONSchema }[]; result: JSONSchema }[];
  components: JSONSchema;
}

function object(properties: Record<string, JSONSchema>, required = Object.keys(properties)): JSONSchema {
  return { type: "object", properties, required };
}

const { methods, components }: OpenRpc = JSON.parse(execFileSync(binary, ["schema"], { encoding: "utf8" }));
const table = methods.map(({ name, params, result }) => {
  const properties = Object.fromEntries(params.map((param) => [param.name, param.schema]));
  const required = params.filter((param) => param.required).map((param) => param.name);
  return [name, object({ params: object(properties, required), result: result.schema })];
});
const schema = { ...object(Object.fromEntries(table)), components };
const types = await compile(schema, "Methods", { additionalProperties: false });
writeFileSync(`${import.meta.dirname}/src/api/schema.ts`, types);
