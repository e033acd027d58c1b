//! The throttle through its public interface.

mod buffer;
mod clocks;
mod link;
mod periods;
mod policies;
mod specs;
