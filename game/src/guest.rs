//! Both halves of the throttle for a game that is not ours.
