//! What is said on the socket.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use crate::failure::{Exit, Failure, Result};

/// Answered by a [`Report`].
pub(super) const STATUS: &str = "status";
/// Answered by `null` when the kernel holds nothing back, and by a [`Closed`] in the end.
pub(super) const PREPARE: &str = "prepare";
/// Answered by `null` once every change to a name is committed at once.
pub(super) const DIRSYNC: &str = "dirsync";
/// Not answered.
pub(super) const CLOSE: &str = "close";

/// How a mount is doing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    /// Where the container is now.
    pub(crate) file: PathBuf,
    /// Its name in the mount table.
    pub(crate) source: String,
    /// As the caller's namespace numbers it. It comes from the socket and is not sent.
    pub(crate) pid: u32,
    pub(crate) raw: bool,
    /// How it was opened, whatever the kernel has been told since.
    pub(crate) read_only: bool,
    pub(crate) idle_seconds: Option<u64>,
    pub(crate) closing: bool,
    /// Why it has turned read-only.
    pub(crate) failure: Option<String>,
    /// The first write-back that was lost.
    pub(crate) loss: Option<String>,
    pub(crate) problems: Vec<String>,
}

impl Report {
    pub(crate) fn new(file: PathBuf, raw: bool, idle: Option<Duration>) -> Self {
        let source = file.to_string_lossy().into_owned();
        Self { file, source, raw, idle_seconds: idle.map(|idle| idle.as_secs()), ..Self::default() }
    }

    pub(super) fn to_json(&self) -> Value {
        json!({
            "file": hex::encode(self.file.as_os_str().as_bytes()),
            "source": self.source,
            "raw": self.raw,
            "read_only": self.read_only,
            "idle_seconds": self.idle_seconds,
            "closing": self.closing,
            "failure": self.failure,
            "loss": self.loss,
            "problems": self.problems,
        })
    }

    pub(super) fn from_json(value: &Value, pid: u32) -> Option<Self> {
        let Closed { failure, loss, problems } = Closed::from_json(value);
        let file = OsString::from_vec(hex::decode(value["file"].as_str()?).ok()?);
        Some(Self {
            source: value["source"].as_str().map_or(file.to_string_lossy(), Into::into).into(),
            file: file.into(),
            pid,
            raw: value["raw"] == true,
            read_only: value["read_only"] == true,
            idle_seconds: value["idle_seconds"].as_u64(),
            closing: value["closing"] == true,
            failure,
            loss,
            problems,
        })
    }
}

/// How a mount ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct Closed {
    /// Why the last changes are not durable.
    pub(crate) failure: Option<String>,
    pub(crate) loss: Option<String>,
    pub(crate) problems: Vec<String>,
}

impl Closed {
    pub(super) fn to_json(&self) -> Value {
        json!({ "failure": self.failure, "loss": self.loss, "problems": self.problems })
    }

    pub(super) fn from_json(value: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let problems =
            value["problems"].as_array().into_iter().flatten().filter_map(text).collect();
        Self { failure: text(&value["failure"]), loss: text(&value["loss"]), problems }
    }

    pub(crate) fn into_result(self) -> Result<()> {
        let cause = match (self.failure, self.loss) {
            (Some(failure), _) => format!("unmounted, but the last changes may be lost: {failure}"),
            (_, Some(loss)) => format!("unmounted, but data was lost: {loss}"),
            _ => return Ok(()),
        };
        Err(Failure::new(Exit::Io, cause)
            .hint("mend the cause and mount it again; `sectorlock check` examines the container"))
    }
}
