//! Packet captures. All are simulated, with known delays, unless a test says otherwise.

mod fields;
mod files;
mod flows;
mod link;
mod rtp;
mod tshark;
mod write;
