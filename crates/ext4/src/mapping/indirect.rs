//! The block map of ext2 and ext3: twelve direct pointers, then trees of one, two and three levels.

use super::{Backing, END, Run};
use crate::ondisk::inode::Inode;
use crate::ondisk::{read_u32, write_u32};
use crate::store::cache::{Block, Role};
use crate::store::state::State;
use crate::{Error, Result};

const DIRECT: u64 = 12;
const POINTER: usize = 4;

/// How many blocks a map can hold.
pub(super) fn capacity(block_size: u64) -> u64 {
    DIRECT + (1..=3).map(|levels| span(block_size, levels)).sum::<u64>()
}

/// How many blocks lie under a pointer with `levels` of map blocks below it.
fn span(block_size: u64, levels: u32) -> u64 {
    (block_size / POINTER as u64).pow(levels)
}

/// For a block past the direct ones: the levels of its tree, and its offset in that tree.
fn tree_of(block_size: u64, logical: u64) -> Option<(u32, u64)> {
    let mut offset = logical - DIRECT;
    for levels in 1..=3 {
        match offset.checked_sub(span(block_size, levels)) {
            Some(rest) => offset = rest,
            None => return Some((levels, offset)),
        }
    }
    None
}

/// Where the inode keeps the pointer to the tree of `levels`.
fn root_of(levels: u32) -> usize {
    (DIRECT as usize + levels as usize - 1) * POINTER
}

/// The run that the first of `pointers` begins.
fn run_of(pointers: &[u8], logical: u64) -> Run {
    let mut blocks = pointers.chunks_exact(POINTER).map(|bytes| u64::from(read_u32(bytes, 0)));
    let first = blocks.next().unwrap_or(0);
    let continues =
        |(block, step): &(u64, u64)| *block == if first == 0 { 0 } else { first + step };
    let length = 1 + blocks.zip(1..).take_while(continues).count() as u64;
    Run {
        logical,
        length,
        backing: if first == 0 { Backing::Hole } else { Backing::Written(first) },
    }
}

/// Points as many of `pointers` as it has blocks at `run`, and gives where it stopped.
fn point(pointers: &mut [u8], run: Run) -> u64 {
    let run = run.until(run.logical + (pointers.len() / POINTER) as u64);
    for step in 0..run.length {
        let block = run.blocks().map_or(0, |blocks| blocks.start + step);
        write_u32(pointers, step as usize * POINTER, block as u32);
    }
    run.end()
}

impl State {
    pub(super) fn find_indirect(&mut self, inode: &Inode, logical: u64) -> Result<Run> {
        if logical < DIRECT {
            return Ok(run_of(&inode.map()[logical as usize * POINTER..root_of(1)], logical));
        }
        let block_size = self.layout.block_size;
        let Some((mut levels, mut offset)) = tree_of(block_size, logical) else {
            return Ok(Run::new(logical..END, Backing::Hole));
        };
        let mut pointer = read_u32(inode.map(), root_of(levels));
        while pointer != 0 {
            let block = self.indirect_block(inode, pointer)?;
            levels -= 1;
            let at = (offset / span(block_size, levels)) as usize * POINTER;
            if levels == 0 {
                return Ok(run_of(&block[at..], logical));
            }
            (pointer, offset) = (read_u32(&block, at), offset % span(block_size, levels));
        }
        Ok(Run { logical, length: span(block_size, levels) - offset, backing: Backing::Hole })
    }

    /// Maps the start of `run`, and gives where it stopped.
    pub(super) fn assign_indirect(&mut self, inode: &mut Inode, run: Run) -> Result<u64> {
        if run.blocks().is_some_and(|blocks| blocks.end > 1 << 32) {
            return Err(Error::NoSpace);
        }
        if run.logical < DIRECT {
            return Ok(point(
                &mut inode.map_mut()[run.logical as usize * POINTER..root_of(1)],
                run,
            ));
        }
        let Some((levels, offset)) = tree_of(self.layout.block_size, run.logical) else {
            return if run.backing == Backing::Hole {
                Ok(run.end())
            } else {
                Err(Error::FileTooLarge)
            };
        };
        let root = read_u32(inode.map(), root_of(levels));
        let (root, end) = self.assign_under(inode, root, levels, offset, run)?;
        write_u32(inode.map_mut(), root_of(levels), root);
        Ok(end)
    }

    /// Gives the subtree's new pointer, which is 0 once it is empty, and where it stopped.
    fn assign_under(
        &mut self,
        inode: &mut Inode,
        mut pointer: u32,
        levels: u32,
        offset: u64,
        run: Run,
    ) -> Result<(u32, u64)> {
        if pointer == 0 {
            if run.backing == Backing::Hole {
                return Ok((0, run.end()));
            }
            pointer = self.take_map_block(inode)?.try_into().map_err(|_| Error::NoSpace)?;
            self.cache.replace(pointer.into(), Role::Plain);
        }
        let below = span(self.layout.block_size, levels - 1);
        let at = (offset / below) as usize * POINTER;
        let child = read_u32(&self.indirect_block(inode, pointer)?, at);
        let end = if levels > 1 {
            let (new, end) = self.assign_under(inode, child, levels - 1, offset % below, run)?;
            if new != child {
                write_u32(self.cache.edit(pointer.into(), Role::Plain)?, at, new);
            }
            end
        } else if child == 0 && run.backing == Backing::Hole {
            run.end()
        } else {
            point(&mut self.cache.edit(pointer.into(), Role::Plain)?[at..], run)
        };
        if run.backing == Backing::Hole && self.cache.read(pointer.into())?.iter().all(|&b| b == 0)
        {
            self.free_map_block(inode, pointer.into())?;
            return Ok((0, end));
        }
        Ok((pointer, end))
    }

    pub(super) fn visit_indirect_blocks(
        &mut self,
        inode: &Inode,
        visit: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        let mut pending: Vec<_> =
            (1..=3).map(|levels| (read_u32(inode.map(), root_of(levels)), levels)).collect();
        while let Some((pointer, levels)) = pending.pop() {
            if pointer != 0 && levels > 0 {
                let block = self.indirect_block(inode, pointer)?;
                visit(pointer.into())?;
                let children = block.chunks_exact(POINTER).filter(|_| levels > 1);
                pending.extend(children.map(|child| (read_u32(child, 0), levels - 1)));
            }
        }
        Ok(())
    }

    fn indirect_block(&mut self, inode: &Inode, pointer: u32) -> Result<Block> {
        let block = u64::from(pointer);
        self.check_owned(inode, block..block + 1)?;
        self.cache.read(block)
    }
}
