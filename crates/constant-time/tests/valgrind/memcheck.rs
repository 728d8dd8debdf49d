//! Requests to valgrind's memcheck, as `valgrind.h` and `memcheck.h` define them.
#![allow(unsafe_code)]

use std::arch::asm;
use std::process::Command;

const RUNNING_ON_VALGRIND: usize = 0x1001;
const COUNT_ERRORS: usize = 0x1201;
const MEMCHECK: usize = (b'M' as usize) << 24 | (b'C' as usize) << 16;
const MAKE_MEM_UNDEFINED: usize = MEMCHECK + 1;
const GET_VBITS: usize = MEMCHECK + 8;

/// Gives 0 outside valgrind.
///
/// # Safety
/// The arguments must be what the request takes.
unsafe fn request(code: usize, [a, b, c]: [usize; 3]) -> usize {
    let (words, mut answer) = ([code, a, b, c, 0, 0], 0);
    // SAFETY: to a real CPU this is two full rotations and an exchange with no effect.
    unsafe {
        asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") words.as_ptr(),
            inout("rdx") answer,
        );
    }
    answer
}

/// Runs `body` under valgrind, by starting the calling test again there.
pub(crate) fn under_valgrind(body: fn()) {
    // SAFETY: it takes no arguments.
    if unsafe { request(RUNNING_ON_VALGRIND, [0; 3]) } > 0 {
        return body();
    }
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--quiet", "--error-limit=no"]).arg(std::env::current_exe().unwrap());
    valgrind.args(["--include-ignored", "--exact", std::thread::current().name().unwrap()]);
    let output = valgrind.output().expect("valgrind, which scripts/test installs");
    let [report, errors] = [&output.stdout, &output.stderr].map(|s| String::from_utf8_lossy(s));
    assert!(output.status.success() && report.contains(" 1 passed"), "{errors}\n{report}");
}

/// From now on memcheck reports each branch and address that depends on `bytes`.
pub(crate) fn mark_secret(bytes: &mut [u8]) {
    // SAFETY: an address and its length. The bytes keep their values.
    unsafe { request(MAKE_MEM_UNDEFINED, [bytes.as_mut_ptr() as usize, bytes.len(), 0]) };
}

/// Whether memcheck has followed a secret into every one of `bytes`.
pub(crate) fn is_all_secret(bytes: &[u8]) -> bool {
    let mut undefined_bits = vec![0_u8; bytes.len()];
    let arguments = [bytes.as_ptr() as usize, undefined_bits.as_mut_ptr() as usize, bytes.len()];
    // SAFETY: two addresses, and the length of both.
    unsafe { request(GET_VBITS, arguments) };
    !undefined_bits.contains(&0)
}

/// How many errors memcheck finds in `work`.
pub(crate) fn errors_in(work: impl FnOnce()) -> usize {
    // SAFETY: it takes no arguments.
    let count = || unsafe { request(COUNT_ERRORS, [0; 3]) };
    let before = count();
    work();
    count() - before
}
