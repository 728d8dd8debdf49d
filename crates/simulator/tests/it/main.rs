//! Power cuts beneath the cipher.

mod authenticated;
mod growth;
mod key_changes;
mod luks;
mod missing_flush;
mod outside_recovery;
mod power_cuts;
