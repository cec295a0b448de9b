//! Mapped files. The kernel can drop their pages, so only those count that the tree keeps reading
//! or has locked.
//!
//! A page's referenced bit is set when it is touched. Clearing the bits starts a *window*, and a page
//! that was resident before the window and is referenced in it has been read again. Loaders often
//! prefetch a file before they copy it, so one such reading is let pass, except in a server that is
//! ready. A page that has counted goes on counting until its file is unmapped.

use std::collections::HashMap;

use stagefit_units::Bytes;

use super::LITTLE;
use super::smaps::{self, Object, Pages, Walk};
use crate::supervisor::process::{self, Snapshot};

/// A file of which less is read than this does not hold a window open.
const TRICKLE: Bytes = Bytes::mib(1);

/// What is known of one file.
#[derive(Clone, Copy, Debug, Default)]
struct Usage {
    /// As the last walk found them.
    pages: Pages,
    resident_before_window: Bytes,
    reread_in_last_window: Bytes,
    /// The pages that may only have been prefetched so far.
    perhaps_unread: Bytes,
    /// Whether the last walk came in the middle of a pass over the file.
    is_in_a_pass: bool,
    in_use: Bytes,
}

impl Usage {
    fn update(&mut self, pages: Pages) {
        let reread_before = self.reread();
        self.pages = pages;
        let reread = self.reread();
        let is_whole = pages.referenced >= pages.resident.scale(0.95);
        self.is_in_a_pass = reread > reread_before + TRICKLE && !is_whole;

        let beyond_first_reading = reread.saturating_sub(self.perhaps_unread);
        let in_both_windows = reread.min(self.reread_in_last_window);
        let in_use = self.in_use.max(beyond_first_reading).max(in_both_windows);
        self.in_use = in_use.min(pages.resident);
    }

    fn begin_window(&mut self, is_serving: bool) {
        let unread = self.perhaps_unread.saturating_sub(self.reread()) + self.growth();
        self.perhaps_unread = if is_serving { Bytes::ZERO } else { unread };
        self.reread_in_last_window = self.reread();
        self.resident_before_window = self.pages.resident;
        self.pages.referenced = Bytes::ZERO;
    }

    fn growth(&self) -> Bytes {
        self.pages.resident.saturating_sub(self.resident_before_window)
    }

    fn reread(&self) -> Bytes {
        self.pages.referenced.saturating_sub(self.growth())
    }

    fn counted(&self) -> Bytes {
        self.in_use.max(self.pages.locked)
    }

    /// Touched, and not yet known to be in use: only another window can tell.
    fn undecided(&self) -> Bytes {
        self.pages.referenced.saturating_sub(self.counted())
    }
}

#[derive(Default)]
pub(super) struct MappedFiles {
    files: HashMap<Object, Usage>,
    /// Each process's resident file pages at the last walk, and those of them that count.
    at_walk: HashMap<i32, (Bytes, Bytes)>,
    counted: Bytes,
    locked: Bytes,
    undecided: Bytes,
}

impl MappedFiles {
    /// The bytes that count, and the locked part of them.
    pub(super) fn estimate(&self, processes: &[Snapshot]) -> (Bytes, Bytes) {
        let counted = self.counted.min(processes.iter().map(|process| self.of(process)).sum());
        (counted, self.locked.min(counted))
    }

    /// What has been touched lately, and may turn out to count.
    pub(super) fn doubt(&self, processes: &[Snapshot]) -> Bytes {
        let growth =
            |process: &Snapshot| process.resident.file.saturating_sub(self.then(process).0);
        self.undecided + processes.iter().map(growth).sum()
    }

    /// Whether it takes another walk to tell if the pages that were touched are in use.
    pub(super) fn is_undecided(&self) -> bool {
        self.undecided > LITTLE
    }

    /// All that is mapped, and may turn out to count.
    pub(super) fn uncounted(&self, processes: &[Snapshot]) -> Bytes {
        processes.iter().map(|it| it.resident.file.saturating_sub(self.of(it))).sum()
    }

    /// What counts of a process's files, including those that it shares with others.
    pub(super) fn of(&self, process: &Snapshot) -> Bytes {
        self.then(process).1.min(process.resident.file)
    }

    pub(super) fn learn(
        &mut self,
        processes: &[Snapshot],
        walks: &[Option<Walk>],
        is_serving: bool,
    ) {
        let united = smaps::unite(walks.iter().flatten().map(|walk| &walk.files));
        self.files.retain(|file, _| united.contains_key(file));
        for (file, pages) in united {
            self.files.entry(file).or_default().update(pages);
        }
        let of_process = |(process, walk): (&Snapshot, &Option<Walk>)| {
            let files = walk.as_ref()?.files.iter();
            let counted = files.map(|(file, pages)| self.files[file].counted().min(pages.resident));
            Some((process.pid, (process.resident.file, counted.sum())))
        };
        self.at_walk = processes.iter().zip(walks).filter_map(of_process).collect();
        self.counted = self.files.values().map(Usage::counted).sum();
        self.locked = self.files.values().map(|usage| usage.pages.locked).sum();
        self.undecided = self.files.values().map(Usage::undecided).sum();

        let is_in_a_pass = self.files.values().any(|usage| usage.is_in_a_pass);
        if is_serving || (self.is_undecided() && !is_in_a_pass) {
            for process in processes {
                process::clear_referenced_files(process.pid);
            }
            for usage in self.files.values_mut() {
                usage.begin_window(is_serving);
            }
        }
    }

    fn then(&self, process: &Snapshot) -> (Bytes, Bytes) {
        self.at_walk.get(&process.pid).copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The MiB that count after walks that each found some resident, and some referenced.
    fn counted(walks: &[(u64, u64)], is_serving: bool) -> u64 {
        let mut usage = Usage::default();
        for &(resident, referenced) in walks {
            let [resident, referenced] = [resident, referenced].map(Bytes::mib);
            usage.update(Pages { resident, referenced, ..Pages::default() });
            if is_serving || (usage.undecided() > LITTLE && !usage.is_in_a_pass) {
                usage.begin_window(is_serving);
            }
        }
        usage.counted().0 >> 20
    }

    #[test]
    fn a_file_that_is_read_once_does_not_count_even_if_it_was_prefetched() {
        assert_eq!(counted(&[(100, 100), (250, 150), (400, 150), (400, 0)], false), 0);
        assert_eq!(counted(&[(400, 400), (400, 150), (400, 300), (400, 400), (400, 0)], false), 0);
    }

    #[test]
    fn what_is_read_again_and_again_counts_however_slowly_or_partly() {
        assert_eq!(counted(&[(400, 400); 3], false), 400);
        let slow_pass = [(400, 150), (400, 300), (400, 400)];
        assert_eq!(counted(&[&[(400, 400)], &slow_pass[..], &slow_pass].concat(), false), 400);
        assert_eq!(counted(&[(400, 400), (400, 90), (400, 90), (400, 90)], false), 90);
    }

    #[test]
    fn one_reading_counts_in_a_server_and_stays_while_it_idles() {
        assert_eq!(counted(&[(400, 400), (400, 400), (400, 0)], true), 400);
        assert_eq!(counted(&[(400, 400), (400, 0)], true), 0);
    }
}
