import { rename, writeFile } from "node:fs/promises";

/** Writes a file whole or not at all. Only its owner can read it, since it names players. */
export async function save(path: string, contents: string | Uint8Array): Promise<void> {
  await writeFile(`${path}.partial`, contents, { mode: 0o600, flush: true });
  await rename(`${path}.partial`, path);
}
