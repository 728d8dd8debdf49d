//! A command whose arguments have been parsed, and which is ready to run.

use std::fmt::Debug;

use crate::failure::Result;
use crate::flags::Flags;
use crate::flags::open::{Opens, Purpose};
use crate::open::Opening;

/// Its `Debug` form shows all that it was told, so that tests can see what each flag changed.
pub(crate) trait Request: Debug {
    fn run(self: Box<Self>) -> Result<()>;
}

pub(crate) type Parsed = Result<Box<dyn Request>>;

struct Call<T, F>(T, F);

impl<T: Debug, F> Debug for Call<T, F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: Debug, F: FnOnce(T) -> Result<()>> Request for Call<T, F> {
    fn run(self: Box<Self>) -> Result<()> {
        (self.1)(self.0)
    }
}

pub(crate) fn request<T: Debug + 'static>(
    parsed: T,
    run: impl FnOnce(T) -> Result<()> + 'static,
) -> Parsed {
    Ok(Box::new(Call(parsed, run)))
}

impl<C: clap::Args + Debug + 'static> Opens<C> {
    /// For a command that uses all of its own flags, whatever the others are.
    pub(crate) fn request(
        self,
        flags: &mut Flags,
        purpose: Purpose,
        run: fn(C, &Opening) -> Result<()>,
    ) -> Parsed {
        let open = self.open.parse(flags, purpose)?;
        request((self.command, open), move |(command, open)| run(command, &open))
    }
}
