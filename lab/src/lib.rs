//! Measures what players feel, with the real client and server in virtual time.
