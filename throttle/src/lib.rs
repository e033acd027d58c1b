//! The command clock, input buffer and policies that keep a player's input just in time.
