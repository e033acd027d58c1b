// For each setting that a lab result stores, a run of `slackline lab` whose figures depend on it.

const DELAY = "screen-to-screen --policy fixed";

/** By setting: a command, and the flags that change the setting. The test makes the files. */
export const CASES = {
  up_ms: [DELAY, "--up 600"],
  down_ms: [DELAY, "--down 70.5"],
  trace: [DELAY, "--trace link.csv"],
  burst_ms: [DELAY, "--burst 120"],
  opponent_ping_ms: [DELAY, "--opponent-ping 150"],
  tick_rate: [DELAY, "--tick-rate 33.3333"],
  snapshot_rate: [DELAY, "--snapshot-rate 9"],
  world_policy: [DELAY, "--world-policy fixed:margin=50"],
  pacing: [DELAY, "--pacing deadline"],
  fps: [DELAY, "--fps 144"],
  frames: [DELAY, "--frames frames.csv"],
  frame_pacing: [`${DELAY} --frames frames.csv`, "--frame-pacing"],
  // More digits than JavaScript's numbers have.
  seed: [DELAY, "--seed 18446744073709551557"],
  repeats: [DELAY, "--repeats 60"],
  max_rewind_ms: ["drop-shot --policy fixed --up 40", "--max-rewind 0"],
  stance_rewind: ["drop-shot --policy fixed --up 40", "--no-stance-rewind"],
  extrapolation: ["smoothness --policy none --burst 200", "--no-extrapolation"],
  head_lead_left_ms: ["line-of-sight --policy fixed", "--head-lead 30,0"],
  head_lead_right_ms: ["line-of-sight --policy fixed", "--head-lead 0,-30"],
};

/** Settings that no flag changes. */
export const CONSTANT = ["simulated", "quantum_ms"];
/** Flags that only say how to read a file, whose content is stored as it was read. */
export const READING = ["--process"];
