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
/// Not answered.
pub(super) const CLOSE: &str = "close";

/// How a mount is doing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    pub(crate) file: PathBuf,
    /// As the caller's namespace numbers it. It comes from the socket and is not sent.
    pub(crate) pid: u32,
    pub(crate) raw: bool,
    /// How it was opened, whatever the kernel has been told since.
    pub(crate) read_only: bool,
    pub(crate) idle_seconds: Option<u64>,
    pub(crate) closing: bool,
    /// Why it has turned read-only.
    pub(crate) failure: Option<String>,
    pub(crate) problems: Vec<String>,
}

impl Report {
    pub(crate) fn new(file: PathBuf, raw: bool, idle: Option<Duration>) -> Self {
        Self { file, raw, idle_seconds: idle.map(|idle| idle.as_secs()), ..Self::default() }
    }

    pub(super) fn to_json(&self) -> Value {
        json!({
            "file": hex::encode(self.file.as_os_str().as_bytes()),
            "raw": self.raw,
            "read_only": self.read_only,
            "idle_seconds": self.idle_seconds,
            "closing": self.closing,
            "failure": self.failure,
            "problems": self.problems,
        })
    }

    pub(super) fn from_json(value: &Value, pid: u32) -> Option<Self> {
        let Closed { failure, problems } = Closed::from_json(value);
        Some(Self {
            file: OsString::from_vec(hex::decode(value["file"].as_str()?).ok()?).into(),
            pid,
            raw: value["raw"] == true,
            read_only: value["read_only"] == true,
            idle_seconds: value["idle_seconds"].as_u64(),
            closing: value["closing"] == true,
            failure,
            problems,
        })
    }
}

/// How a mount ended.
#[derive(Clone, Debug)]
pub(crate) struct Closed {
    /// Why the last changes are not durable.
    pub(crate) failure: Option<String>,
    pub(crate) problems: Vec<String>,
}

impl Closed {
    pub(super) fn to_json(&self) -> Value {
        json!({ "failure": self.failure, "problems": self.problems })
    }

    pub(super) fn from_json(value: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let problems =
            value["problems"].as_array().into_iter().flatten().filter_map(text).collect();
        Self { failure: text(&value["failure"]), problems }
    }

    pub(crate) fn into_result(self) -> Result<()> {
        let Some(failure) = self.failure else { return Ok(()) };
        Err(Failure::new(
            Exit::Io,
            format!("unmounted, but the last changes may be lost: {failure}"),
        )
        .hint("mend the cause and mount it again; `sectorlock check` examines the container"))
    }
}
