//! Power cuts beneath the cipher.

mod luks;
mod missing_flush;
mod outside_recovery;
mod power_cuts;
