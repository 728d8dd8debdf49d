//! Opens a filesystem that was not closed, and takes back a rename that was under way.

use crate::check::{Checker, Found};
use crate::ondisk::put;
use crate::ondisk::slot::Short;
use crate::rename::UNREADABLE;
use crate::state::State;
use crate::store::Stage;
use crate::{Defect, Error, Problem, Result, Structure};

impl State {
    /// Any damage but a leak is an error. The mending then stays in memory, as it does when the
    /// filesystem is read-only.
    pub(crate) fn recover(&mut self) -> Result<()> {
        let mut checker = Checker::run(self, None);
        let marked = std::mem::take(&mut checker.in_transit);
        let mut has_undeleted = false;
        for found in &marked {
            if checker.is_lost(found)? {
                checker.state.undelete(found)?;
                has_undeleted = true;
            } else if checker.state.read_only.is_none() {
                let parent = checker.state.directory(found.parent)?;
                checker.state.erase(&parent, &found.record)?;
            }
        }
        let mut report = checker.report;
        if self.read_only.is_some() {
            return Ok(());
        } else if has_undeleted {
            report = Checker::run(self, None).report;
        }
        if let Some(Problem { path, description, damage, .. }) = report.problems.first() {
            let path = String::from_utf8_lossy(path.as_deref().unwrap_or_default());
            let (structure, defect) = (damage.as_ref())
                .map_or((Structure::Directory, Defect::Unreadable), |d| (d.structure, d.defect));
            return Err(structure.damaged(defect, format!("{path:?}: {description}")));
        }
        if marked.is_empty() { Ok(()) } else { self.begin().and_then(|()| self.commit()) }
    }

    fn undelete(&mut self, Found { parent, record, .. }: &Found) -> Result<()> {
        let (short, _) = Short(self.slot_at(record.place)?).undeleted().ok_or(Error::NotFound)?;
        self.store.edit(Stage::Publish, record.place, |slot| put(slot, 0, &short.0))?;
        self.indexes.remove(parent);
        if record.entry.is_directory() {
            let id = self.identify(*parent, record)?;
            let (dir, parent) = (self.directory(id)?, self.directory(*parent)?);
            let dots = self.dot_dot(&dir)?.with_contents(parent.as_parent(), 0);
            self.edit_slot(Stage::Link, &dir, 1, |slot| put(slot, 0, &dots.0))?;
        }
        Ok(())
    }
}

impl Checker<'_> {
    /// Whether a marked entry's clusters are unchanged and in no other file, and its name is free.
    /// Another system may have used the volume since the crash.
    fn is_lost(&mut self, Found { parent, record, .. }: &Found) -> Result<bool> {
        let state = &mut *self.state;
        let recorded = Short(state.slot_at(record.place)?).undeleted().map(|(_, print)| print);
        let now = state.fingerprint(&record.entry);
        let may_match = recorded.is_some_and(|was| was == now || [was, now].contains(&UNREADABLE));
        if !may_match || !record.entry.has_clusters() {
            return Ok(false);
        }
        let parent = state.directory(*parent)?;
        for name in record.alias.iter().chain([&record.name]) {
            if state.find(&parent, name)?.is_some() {
                return Ok(false);
            }
        }
        match state.chain(&record.entry).and_then(|chain| self.claim(&chain)) {
            Err(Error::Corrupt(_)) => Ok(false),
            claimed => claimed.map(|()| true),
        }
    }
}
