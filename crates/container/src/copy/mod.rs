//! Copies between a container and the host's files.

mod decrypt;
mod get;
mod import;
mod omissions;
mod put;
mod source;
mod twins;

pub(crate) use source::Source;
