import assert from "node:assert/strict";
import { test } from "node:test";
import { Stack, until } from "../stack.js";
import { csv, launch, tab, visit } from "./browser.js";

test("an operator records a live player, sees their ticks, and replays them", async (t) => {
  const [stack, browser, token] = [new Stack(), await launch(), "0123456789abcdef"];
  try {
    await stack.open();
    const address = await stack.dashboard({ SLACKLINE_ADMIN_TOKEN: token });
    await stack.game();
    await t.test("in the browser", async (t) => {
      const page = await tab(t, browser, address, { expected: /status of 401/ });
      // The page fills in by itself once rows arrive.
      await page.goto("/fleet");
      await page.waitForSelector("#tile-players .figure:text-is('12')");

      await visit(page, "/player?player=bot-3");
      const record = async (typed) => {
        await page.fill("[name=token]", typed);
        await page.getByRole("button", { name: "Record this player" }).click();
      };
      await record("a guess");
      await page.waitForSelector("#recording [role=alert]:has-text('admin token')");
      await record(token);
      await page.waitForSelector("#recording .badge:text-is('On')");

      await until("8 s of recording", () => stack.sql("SELECT sum(ticks) FROM recordings") > 500);
      assert.equal(stack.sql("SELECT bool_and(player = pseudonym('bot-3')) FROM recordings"), "t");
      await visit(page, "/player?player=bot-3");
      const ticks = await csv(page, "tick-signal");
      assert.equal(ticks[1].time_s, "0.016");
      assert.ok(ticks.filter((tick) => tick.signal_ms !== "").length > 500);

      await page.fill("[name=policy]", "hindsight");
      await page.keyboard.press("Enter");
      await page.waitForSelector("#scores");
      const scores = await csv(page, "scores");
      assert.deepEqual([scores.length, scores[0].policy], [2, "hindsight"]);

      await visit(page, "/experiment");
      assert.match(await page.textContent("#audit"), /apply/);
    });
  } finally {
    await Promise.all([browser.close(), stack.close()]);
  }
});
