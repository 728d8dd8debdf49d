//! Passes optional flags on to builders.

pub(crate) trait Given: Sized {
    /// Applies `set` if the flag was given, so that the library's default stands otherwise.
    fn given<T>(self, flag: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match flag {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

impl<Builder> Given for Builder {}
