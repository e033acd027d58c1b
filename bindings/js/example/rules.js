// The game itself, which the server simulates and the page predicts.

/** @typedef {{ x: number, y: number, rise: number }} Body */

/** Bits of a command's first held byte. Its first byte that acts once is 1 for a jump. */
export const [LEFT, RIGHT] = [1, 2];

/**
 * Where a body is one quantum later.
 * @param {Body} body
 * @param {import("slackline/client").Command} command
 * @returns {Body}
 */
export function move({ x, y, rise }, { held, once }) {
  const run = (held[0] & RIGHT ? 4 : 0) - (held[0] & LEFT ? 4 : 0);
  if (once?.[0] && y === 0) rise = 12;
  y = Math.max(0, y + rise);
  return { x: Math.min(Math.max(x + run, 0), 620), y, rise: y > 0 ? rise - 1 : 0 };
}
