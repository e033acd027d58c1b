//! The replay model: a client, a link and the server's throttle in virtual time.
