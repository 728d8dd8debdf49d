//! Files that are open with `O_DIRECT`, which takes only whole sectors in aligned memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// No disk asks for more than this, of offsets or of memory.
const ALIGNMENT: usize = 4096;
/// How much is copied at a time.
const PIECE: usize = 1 << 20;

/// The file's sector size, if it is open for direct I/O.
#[cfg(target_os = "linux")]
pub(crate) fn sector_size(file: &File) -> io::Result<Option<usize>> {
    use rustix::fs::{AtFlags, OFlags, StatxFlags, fcntl_getfl, statx};

    Ok(fcntl_getfl(file)?.contains(OFlags::DIRECT).then(|| {
        // Linux tells it since 6.1.
        let told = statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN);
        let told = told.map_or(0, |found| found.stx_dio_offset_align as usize);
        if told > 0 { told } else { ALIGNMENT }
    }))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn sector_size(_: &File) -> io::Result<Option<usize>> {
    Ok(None)
}

pub(crate) fn read(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    if buffer.as_ptr().addr().is_multiple_of(ALIGNMENT) {
        return file.read_exact_at(buffer, offset);
    }
    let mut memory = vec![0; buffer.len().min(PIECE) + ALIGNMENT];
    for (offset, piece) in (offset..).step_by(PIECE).zip(buffer.chunks_mut(PIECE)) {
        let aligned = aligned(&mut memory, piece.len());
        file.read_exact_at(aligned, offset)?;
        piece.copy_from_slice(aligned);
    }
    Ok(())
}

pub(crate) fn write(file: &File, offset: u64, data: &[u8]) -> io::Result<()> {
    if data.as_ptr().addr().is_multiple_of(ALIGNMENT) {
        return file.write_all_at(data, offset);
    }
    let mut memory = vec![0; data.len().min(PIECE) + ALIGNMENT];
    for (offset, piece) in (offset..).step_by(PIECE).zip(data.chunks(PIECE)) {
        let aligned = aligned(&mut memory, piece.len());
        aligned.copy_from_slice(piece);
        file.write_all_at(aligned, offset)?;
    }
    Ok(())
}

fn aligned(memory: &mut [u8], length: usize) -> &mut [u8] {
    let padding = memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
    &mut memory[padding..][..length]
}
