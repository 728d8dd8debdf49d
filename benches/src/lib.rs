//! What the benchmarks share: peers, an interleaved timer and a bar chart.
#![deny(unsafe_code)]

mod chart;
mod engine;
mod job;
mod limit;
pub mod peers;
mod race;
mod report;

pub use chart::BarChart;
pub use engine::ThreadEngine;
pub use job::Job;
pub use limit::{aes_limit, widest_aes_bits};
pub use race::{Buffer, Entrant, Race, best_rates};
pub use report::{asked_for, cpu_name, heading, size_name};
