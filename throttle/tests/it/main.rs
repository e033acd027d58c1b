//! The throttle through its public interface.

mod buffer;
mod clocks;
mod forecast;
mod link;
mod periods;
mod policies;
mod specs;
