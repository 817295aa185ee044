// Writes the API's TypeScript types from schemas/. src/web/core/types.d.ts names the ones that the page uses.

import { readdir, readFile, writeFile } from "node:fs/promises";
import { compile } from "json-schema-to-typescript";

const schemas = new URL("../../schemas/", import.meta.url);
const options = { additionalProperties: false, bannerComment: "", format: false };
const modules = [];

for (const file of await readdir(schemas)) {
  const schema = JSON.parse(await readFile(new URL(file, schemas), "utf8"));
  // Every schema's root gets the same name, so that renaming a Rust type changes nothing in the page.
  const types = await compile({ ...schema, title: "Root" }, "Root", options);
  modules.push(`declare module "schemas/${file.replace(/\.json$/, "")}" {\n${types}\n}\n`);
}

await writeFile(new URL("schemas.d.ts", import.meta.url), modules.join("\n"));
