use std::collections::BTreeMap;
use std::ops::Range;

/// A set of block numbers, kept as runs.
#[derive(Default)]
pub(crate) struct RangeSet {
    ends_by_start: BTreeMap<u64, u64>,
    total: u64,
}

impl RangeSet {
    /// How many blocks it holds.
    pub(crate) fn total(&self) -> u64 {
        self.total
    }

    pub(crate) fn runs(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.ends_by_start.iter().map(|(&start, &end)| start..end)
    }

    /// The first run that holds `block` or comes after it.
    pub(crate) fn first_from(&self, block: u64) -> Option<Range<u64>> {
        let around = self.ends_by_start.range(..=block).next_back().filter(|run| *run.1 > block);
        let run = around.or_else(|| self.ends_by_start.range(block..).next());
        run.map(|(&start, &end)| start..end)
    }

    pub(crate) fn overlaps(&self, range: &Range<u64>) -> bool {
        self.ends_by_start.range(..range.end).next_back().is_some_and(|run| *run.1 > range.start)
    }

    pub(crate) fn insert(&mut self, mut range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        while let Some(run) = self.take_last(range.end + 1, |end| end >= range.start) {
            range = range.start.min(run.start)..range.end.max(run.end);
        }
        self.put(range);
    }

    pub(crate) fn remove(&mut self, range: Range<u64>) {
        while let Some(run) = self.take_last(range.end, |end| end > range.start) {
            self.put(range.end..run.end);
            if run.start < range.start {
                return self.put(run.start..range.start);
            }
        }
    }

    /// Takes out the last run that starts before `limit`, if its end is wanted.
    fn take_last(&mut self, limit: u64, wanted: impl Fn(u64) -> bool) -> Option<Range<u64>> {
        let (&start, &end) = self.ends_by_start.range(..limit).next_back()?;
        wanted(end).then(|| {
            self.ends_by_start.remove(&start);
            self.total -= end - start;
            start..end
        })
    }

    fn put(&mut self, run: Range<u64>) {
        if !run.is_empty() {
            self.total += run.end - run.start;
            self.ends_by_start.insert(run.start, run.end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_plain_array() {
        let mut rng = sectorlock_testkit::Rng::with_seed(1);
        let (mut set, mut model) = (RangeSet::default(), [false; 80]);
        for _ in 0..5000 {
            let start = rng.usize(..70);
            let range = start..start + rng.usize(1..10);
            let blocks = range.start as u64..range.end as u64;
            assert_eq!(set.overlaps(&blocks), model[range.clone()].contains(&true));
            let next = (start..80).find(|&block| model[block]).map(|block| block as u64);
            assert_eq!(set.first_from(blocks.start).map(|run| run.start.max(blocks.start)), next);
            let insert = rng.bool();
            model[range].fill(insert);
            if insert {
                set.insert(blocks)
            } else {
                set.remove(blocks)
            }
            assert_eq!(set.total(), model.iter().filter(|&&held| held).count() as u64);
        }
    }
}
