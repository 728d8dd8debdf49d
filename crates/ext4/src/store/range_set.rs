use std::ops::Range;

/// A set of block numbers, kept as runs, that knows how many it holds.
#[derive(Default)]
pub(crate) struct RangeSet {
    runs: rangemap::RangeSet<u64>,
    total: u64,
}

impl RangeSet {
    pub(crate) fn total(&self) -> u64 {
        self.total
    }

    pub(crate) fn run_count(&self) -> usize {
        self.runs.len()
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        self.runs.iter().cloned()
    }

    /// The first run that holds `block` or comes after it.
    pub(crate) fn first_from(&self, block: u64) -> Option<Range<u64>> {
        self.runs.overlapping(block..u64::MAX).next().cloned()
    }

    pub(crate) fn overlaps(&self, range: &Range<u64>) -> bool {
        self.runs.overlaps(range)
    }

    pub(crate) fn insert(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.total += range.end - range.start - self.count_in(&range);
            self.runs.insert(range);
        }
    }

    pub(crate) fn remove(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.total -= self.count_in(&range);
            self.runs.remove(range);
        }
    }

    fn count_in(&self, range: &Range<u64>) -> u64 {
        let runs = self.runs.overlapping(range);
        runs.map(|run| run.end.min(range.end) - run.start.max(range.start)).sum()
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
