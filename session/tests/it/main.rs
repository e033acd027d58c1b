//! Both halves of a session, joined by a scripted link in virtual time.

mod causes;
mod codec;
mod ends;
mod engines;
mod mistakes;
mod observed;
mod pair;
mod policies;
