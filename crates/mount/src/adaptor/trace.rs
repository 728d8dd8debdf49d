//! A `tracing` span for each request. It holds numbers only, so no name or content reaches a log.

use fuser::Errno;

/// Enters the span of a request about `$node`, with any further numbers as fields.
macro_rules! enter {
    ($name:literal, $request:ident, $node:expr $(, $($field:tt)+)?) => {
        tracing::debug_span!(
            $name, id = $request.request_id().0, pid = $request.pid(), inode = $node.0
            $(, $($field)+)?
        )
        .entered()
    };
}

pub(super) use enter;

/// Records that the current request is answered with `errno`.
pub(super) fn failed(errno: Errno) -> Errno {
    tracing::debug!(errno = errno.code(), "failed");
    errno
}
