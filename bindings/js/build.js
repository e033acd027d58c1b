// Builds dist/: each half's WebAssembly, the JavaScript and its types.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

const TARGET = "wasm32-unknown-unknown";

process.chdir(import.meta.dirname);
rmSync("dist", { recursive: true, force: true });
mkdirSync("dist");
const metadata = execFileSync("cargo", ["metadata", "--no-deps", "--format-version=1"], { encoding: "utf8" });
const built = join(JSON.parse(metadata).target_directory, TARGET, "wasm/slackline_js.wasm");
for (const half of ["client", "server"]) {
  const flags = ["--locked", "--profile=wasm", `--target=${TARGET}`, `--features=${half}`];
  execFileSync("cargo", ["build", ...flags], { stdio: "inherit" });
  writeFileSync(`dist/${half}-wasm.js`, `export const WASM = "${readFileSync(built, "base64")}";\n`);
}
const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
execFileSync(process.execPath, [tsc], { stdio: "inherit" });
for (const licence of ["LICENSE-MIT", "LICENSE-APACHE"]) copyFileSync(`../../${licence}`, `dist/${licence}`);
