//! The game server on UDP, its HTTP routes, and bots.
