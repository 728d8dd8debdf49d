//! Copies between a container and the host's files.

mod collisions;
mod decrypt;
mod get;
mod import;
mod links;
mod omissions;
mod put;
mod replica;
mod source;
mod survey;

pub(crate) use replica::Original;
pub(crate) use source::Source;
