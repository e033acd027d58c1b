//! The throttle through its public interface.

mod buffer;
mod by_hand;
mod clocks;
mod forecast;
mod hints;
mod link;
mod pacing;
mod periods;
mod policies;
mod rates;
mod specs;
