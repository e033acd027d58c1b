//! The client, for a game with commands and packets of its own.
