//! Copies between a container and the host's files.

mod collisions;
mod decrypt;
mod get;
mod import;
mod omissions;
mod put;
mod source;

pub(crate) use source::Source;
