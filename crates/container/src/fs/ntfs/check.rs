//! Reads every directory and every cluster of every file.

use std::collections::HashSet;

use super::{Adaptor, ROOT};
use crate::block::BlockDevice;
use crate::fs::{Error, FileKind, Filesystem, NodeId, Problem, Report, Result};
use crate::stream::CHUNK;

const MOST_PROBLEMS: usize = 10_000;
const LONGEST_PATH: usize = 4096;

pub(super) fn check(ntfs: &Adaptor, progress: &mut dyn FnMut(u64, u64)) -> Report {
    let used = ntfs
        .statistics()
        .map_or(0, |all| (all.blocks - all.free_blocks) * u64::from(all.block_size));
    let (mut report, mut seen) = (Report::default(), HashSet::new());
    let (mut waiting, mut buffer, mut done) =
        (vec![(ROOT, ROOT, String::new())], vec![0; CHUNK], 0);
    while let Some((parent, id, path)) = waiting.pop() {
        let mut visit = |id: NodeId| -> Result<()> {
            let node = ntfs.child(parent, id)?;
            if node.metadata.kind == FileKind::Directory {
                if !seen.insert(id) {
                    return Err(Error::Corrupt("a directory has two names".into()));
                }
                report.directories += 1;
                let above = if path.len() > LONGEST_PATH { "..." } else { &path };
                let listing = ntfs.listing(id)?;
                waiting.extend(
                    listing.0.iter().map(|(name, child)| (id, *child, format!("{above}/{name}"))),
                );
                return Ok(());
            }
            report.files += 1;
            for (start, length) in node.extents() {
                let end = start.saturating_add(length);
                for offset in (start..end).step_by(CHUNK) {
                    let piece = (end - offset).min(CHUNK as u64);
                    ntfs.device.read_at(offset, &mut buffer[..piece as usize])?;
                    done = used.min(done + piece);
                    progress(done, used);
                }
            }
            Ok(())
        };
        if let Err(error) = visit(id)
            && report.problems.len() < MOST_PROBLEMS
        {
            let path = if path.is_empty() { "/".into() } else { path };
            report.problems.push(Problem::new(Some(path.into()), error.to_string()));
        }
    }
    progress(used, used);
    report
}
