//! Power cuts beneath the cipher.

mod authenticated;
mod key_changes;
mod growth;
mod luks;
mod missing_flush;
mod outside_recovery;
mod power_cuts;
