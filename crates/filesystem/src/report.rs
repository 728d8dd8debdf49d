use crate::{Damage, Error};

/// What a check of a whole filesystem found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Empty for a sound filesystem. At most 10,000, and then one that says there are more.
    pub problems: Vec<Problem>,
    /// How many nodes other than directories were reached.
    pub files: u64,
    /// How many directories were reached, the root included.
    pub directories: u64,
}

impl Report {
    const MOST_PROBLEMS: usize = 10_000;

    /// Lists a problem, unless the list is full.
    pub fn add(&mut self, problem: Problem) {
        match self.problems.len() {
            ..Self::MOST_PROBLEMS => self.problems.push(problem),
            Self::MOST_PROBLEMS => self.problems.push(Problem::new(None, "and more".into())),
            _ => {}
        }
    }

    /// Whether further problems go unlisted.
    pub fn is_full(&self) -> bool {
        self.problems.len() > Self::MOST_PROBLEMS
    }
}

/// One damaged thing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Problem {
    /// The path of the file concerned, from `/`, if it concerns one.
    pub path: Option<Vec<u8>>,
    /// What is wrong.
    pub description: String,
    /// The same as a type, if it is damage to the filesystem's structures.
    pub damage: Option<Damage>,
    /// The byte offsets on the device of sectors that could not be read.
    pub sectors: Vec<u64>,
}

impl Problem {
    /// A problem with no unreadable sectors.
    pub fn new(path: Option<Vec<u8>>, description: String) -> Self {
        Self { path, description, damage: None, sectors: Vec::new() }
    }

    /// The problem that `error` stands for.
    pub fn from_error(path: Option<Vec<u8>>, error: Error) -> Self {
        let Error::Corrupt(damage) = error else { return Self::new(path, error.to_string()) };
        Self { description: damage.to_string(), damage: Some(damage), path, sectors: Vec::new() }
    }
}
