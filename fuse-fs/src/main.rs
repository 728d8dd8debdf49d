//! The `sectorlock` program.

fn main() {}
