//! The messages on the socket. A mount of an older version leaves out the fields that it lacks.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::table::Entry;
use crate::{Error, Status};

/// Answered by a [`Report`].
pub(super) const STATUS: &str = "status";
/// Answered by `null` when the kernel holds nothing back, and by a [`Closed`] in the end.
pub(super) const PREPARE: &str = "prepare";
/// Answered by `null` once every change to a name is committed at once.
pub(super) const DIRSYNC: &str = "dirsync";
/// Followed by a [`Resize`](super::Resize) in JSON, and answered when that is done.
pub(super) const RESIZE: &str = "resize";
/// Not answered.
pub(super) const CLOSE: &str = "close";

/// How a mount is doing.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Report {
    /// Where the container is now.
    #[serde(with = "hex_path")]
    pub file: PathBuf,
    /// Its name in the mount table.
    pub source: Option<String>,
    /// As the caller's namespace numbers it. It comes from the socket and is not sent.
    #[serde(skip)]
    pub pid: u32,
    /// It shows the payload as one file.
    pub raw: bool,
    /// How it was opened, whatever the kernel has been told since.
    pub read_only: bool,
    /// How long it may go unused before it unmounts.
    pub idle_seconds: Option<u64>,
    /// It has stopped serving.
    pub closing: bool,
    /// Why it has turned read-only.
    pub failure: Option<String>,
    /// The first write-back that was lost.
    pub loss: Option<String>,
    /// The errors that it has met and survived.
    pub problems: Vec<String>,
}

impl Report {
    pub(super) fn is_of(&self, entry: &Entry) -> bool {
        self.source.as_ref().map_or(entry.is_of(&self.file), |source| *source == entry.source)
    }
}

/// How a mount ended.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Closed {
    /// Why the last changes are not durable.
    pub failure: Option<String>,
    /// The first write-back that was lost.
    pub loss: Option<String>,
    /// The errors that it met and survived.
    pub problems: Vec<String>,
}

impl From<Status> for Closed {
    fn from(status: Status) -> Self {
        Self { failure: status.failure, loss: status.loss, problems: status.problems }
    }
}

impl Closed {
    /// Whether all that was written is durable.
    ///
    /// # Errors
    /// [`Error::NotDurable`] or [`Error::DataLost`].
    pub fn into_result(self) -> Result<(), Error> {
        self.failure.map(Error::NotDurable).or(self.loss.map(Error::DataLost)).map_or(Ok(()), Err)
    }
}

/// A path need not be UTF-8, and a JSON string must be.
mod hex_path {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(super) fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&hex::encode(path.as_os_str().as_bytes()))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        let bytes = hex::decode(String::deserialize(from)?).map_err(de::Error::custom)?;
        Ok(OsString::from_vec(bytes).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_answers_of_the_first_release_are_understood() {
        let line = r#"{"closing":false,"failure":null,"file":"2f76ff","idle_seconds":60,
            "problems":["bad"],"raw":true,"read_only":false}"#;
        let report: Report = serde_json::from_str(line).unwrap();
        assert_eq!(report.file.as_os_str().as_encoded_bytes(), b"/v\xff");
        assert_eq!((report.idle_seconds, report.raw, report.source), (Some(60), true, None));

        let closed: Closed = serde_json::from_str(r#"{"failure":"full","problems":[]}"#).unwrap();
        assert!(matches!(closed.into_result(), Err(Error::NotDurable(cause)) if cause == "full"));
    }
}
