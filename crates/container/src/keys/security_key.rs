//! FIDO2 security keys, through libfido2's own programs. Building therefore needs no library.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::io::FdFlags;

use super::{Error, Result};
use crate::text::{escape, shown};
use crate::volume::{Fido2Token, Passphrase};

/// 32 zeros in Base64, for the challenge and the user. No signature is ever checked, and the key
/// stores no credential.
const ZEROS: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";
/// The length of 32 bytes in Base64.
const SHORTEST_SECRET: usize = ZEROS.len();
const LONGEST_OUTPUT: usize = 64 << 10;
/// CTAP's limit, in bytes.
const LONGEST_PIN: usize = 63;

const NO_CREDENTIAL: &str = "it does not have this container's credential";
/// libfido2's errors that a person can mend.
const REASONS: [(&str, &str); 7] = [
    ("FIDO_ERR_NO_CREDENTIALS", NO_CREDENTIAL),
    (
        "FIDO_ERR_PIN_AUTH_BLOCKED",
        "it has had too many wrong PINs: unplug it, and plug it in again",
    ),
    ("FIDO_ERR_PIN_BLOCKED", "its PIN is blocked"),
    ("FIDO_ERR_PIN_REQUIRED", "it wants a PIN"),
    ("ACTION_TIMEOUT", "it was not touched in time"),
    ("FIDO_ERR_OPERATION_DENIED", "it was not touched in time, or the request was declined"),
    ("fido_dev_open", "it is missing, is no FIDO2 key, or may not be used by you"),
];

/// A FIDO2 security key. Using one takes `fido2-token`, `fido2-cred` and `fido2-assert` on `PATH`,
/// and util-linux's `setsid`. No call prompts.
#[derive(Clone, Debug)]
pub struct SecurityKey {
    device: PathBuf,
}

impl SecurityKey {
    /// The key at a device such as `/dev/hidraw0`.
    pub fn at(device: impl Into<PathBuf>) -> Self {
        Self { device: device.into() }
    }

    /// Those that are plugged in.
    ///
    /// # Errors
    /// [`Error::NoFido2Tools`], or their failure.
    pub fn all() -> Result<Vec<Self>> {
        let list = run(tool("fido2-token").arg("-L"), None, "the security keys")?;
        let list = String::from_utf8_lossy(list.expose());
        Ok(list.lines().filter_map(|line| Some(Self::at(line.split_once(": ")?.0))).collect())
    }

    /// Where it is.
    pub fn device(&self) -> &Path {
        &self.device
    }

    /// Whether a PIN has been set on it.
    ///
    /// # Errors
    /// If it cannot be reached, or lacks the extension `hmac-secret`.
    pub fn has_pin(&self) -> Result<bool> {
        let info =
            run(tool("fido2-token").args(["-I", "--"]).arg(&self.device), None, &self.name())?;
        let info = String::from_utf8_lossy(info.expose());
        let lists = |heading, item| {
            let list = info.lines().find_map(|line| line.strip_prefix(heading));
            list.is_some_and(|list| list.split(", ").any(|listed| listed == item))
        };
        if !lists("extension strings: ", "hmac-secret") {
            return Err(failed(&self.name(), "it lacks the extension hmac-secret"));
        }
        Ok(lists("options: ", "clientPin"))
    }

    /// Makes a credential, which takes a touch, and the PIN if one is set.
    ///
    /// # Errors
    /// [`Error::WrongPin`], or [`Error::SecurityKey`].
    pub fn enrol(&self, pin: Option<&Passphrase>, needs_pin: bool) -> Result<Fido2Token> {
        let request = [ZEROS, Fido2Token::RELYING_PARTY, "sectorlock", ZEROS];
        let answer = self.request(tool("fido2-cred").args(["-M", "-h"]), &request, pin)?;
        let credential = String::from_utf8_lossy(line(&answer, 4));
        Ok(Fido2Token::new(&credential, needs_pin).map_err(crate::Error::from)?)
    }

    /// False if it says that the credential is not its own. That takes no touch, and spares it the
    /// PIN of another key, which would count as a wrong one.
    ///
    /// # Errors
    /// [`Error::NoFido2Tools`], or if it cannot be reached.
    pub fn may_hold(&self, token: &Fido2Token) -> Result<bool> {
        self.has_pin()?;
        // Such a credential may be hidden from a user who is not verified yet.
        if token.needs_verification {
            return Ok(true);
        }
        let request = [ZEROS, &token.relying_party, &token.credential];
        let asked =
            self.request(tool("fido2-assert").args(["-G", "-t", "up=false"]), &request, None);
        Ok(!matches!(asked, Err(Error::SecurityKey { reason, .. }) if reason == NO_CREDENTIAL))
    }

    /// Has it work out the passphrase of `token`'s key slot. `pin` is used if the token needs it.
    ///
    /// # Errors
    /// [`Error::WrongPin`], or [`Error::SecurityKey`].
    pub fn passphrase(&self, token: &Fido2Token, pin: Option<&Passphrase>) -> Result<Passphrase> {
        let mut command = tool("fido2-assert");
        command.args(["-G", "-h"]);
        let options = [
            ("pin=true", token.needs_pin),
            ("up=false", !token.needs_touch),
            ("uv=true", token.needs_verification),
        ];
        for (option, _) in options.into_iter().filter(|&(_, is_wanted)| is_wanted) {
            command.args(["-t", option]);
        }
        let request = [ZEROS, &token.relying_party, &token.credential, &token.salt];
        match line(&self.request(&mut command, &request, pin)?, 4) {
            secret if secret.len() >= SHORTEST_SECRET => Ok(Passphrase::new(secret)),
            _ => Err(failed(&self.name(), "it gave no secret")),
        }
    }

    /// The lines go through a pipe of their own, since standard input is for the PIN.
    fn request(
        &self,
        command: &mut Command,
        lines: &[&str],
        pin: Option<&Passphrase>,
    ) -> Result<Passphrase> {
        let (name, text) = (self.name(), lines.join("\n") + "\n");
        if text.len() > 8 << 10 || text.lines().count() != lines.len() {
            return Err(failed(&name, "the token is invalid"));
        }
        let pipe = filled_pipe(text.as_bytes()).map_err(|error| failed(&name, error))?;
        rustix::io::fcntl_setfd(&pipe, FdFlags::empty()).map_err(|error| failed(&name, error))?;
        command.args(["-i", &format!("/dev/fd/{}", pipe.as_raw_fd()), "--"]).arg(&self.device);
        run(command, pin, &name)
    }

    fn name(&self) -> String {
        format!("the security key {}", shown(&self.device))
    }
}

/// Without a terminal, the program reads a PIN from its standard input.
fn tool(name: &str) -> Command {
    let mut command = Command::new("setsid");
    command.arg(name);
    command
}

fn filled_pipe(contents: &[u8]) -> io::Result<io::PipeReader> {
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(contents).map(|()| reader)
}

/// Gives the output, in memory that is wiped.
fn run(command: &mut Command, pin: Option<&Passphrase>, subject: &str) -> Result<Passphrase> {
    /// What `setsid` exits with if there is no such program.
    const NOT_FOUND: i32 = 127;
    let pin = pin.map_or(&[][..], Passphrase::expose);
    if pin.len() > LONGEST_PIN {
        return Err(Error::WrongPin);
    }
    let mut run = || {
        command.stdin(filled_pipe(pin)?).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let output = child.stdout.take().expect("its output is piped");
        let output = Passphrase::read_from(output, LONGEST_OUTPUT);
        io::Result::Ok((child.wait_with_output()?, output?))
    };
    let (ended, output) = run().map_err(|error| failed(subject, format!("setsid: {error}")))?;
    let complaint = String::from_utf8_lossy(&ended.stderr);
    let has = |text| complaint.contains(text);
    match ended.status.code() {
        Some(0) => Ok(output),
        Some(NOT_FOUND) => Err(Error::NoFido2Tools),
        _ if has("FIDO_ERR_PIN_INVALID") || has("invalid PIN length") => Err(Error::WrongPin),
        _ => Err(match REASONS.into_iter().find(|(error, _)| has(error)) {
            Some((_, reason)) => failed(subject, reason),
            None => {
                let last = complaint.lines().next_back().map(escape);
                failed(subject, last.unwrap_or(ended.status.to_string()))
            }
        }),
    }
}

fn line(output: &Passphrase, index: usize) -> &[u8] {
    output.expose().split(|&byte| byte == b'\n').nth(index).unwrap_or_default()
}

fn failed(subject: &str, reason: impl ToString) -> Error {
    Error::SecurityKey { subject: subject.to_owned(), reason: reason.to_string() }
}
