//! A group of rows that is decoded whole, and stays in memory only while a lease on it lasts.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::Instant;

use super::source::Lease;
use crate::profile::{Activity, Recorder};
use crate::{FileError, Result};

/// The rows, once decoded. A lease shares the slot, and the thread that decodes ahead only its inside,
/// so a group ends with its last lease however late that thread lets go.
type Slot<T> = Arc<OnceLock<Result<T, FileError>>>;

/// The latest of some groups that was read without a lease, so that plain reads in order work too.
pub(super) type Latest<T> = Arc<Mutex<Option<Arc<Slot<T>>>>>;

pub(super) struct Group<T> {
    decode: Arc<dyn Fn() -> Result<T, FileError> + Send + Sync>,
    slot: Mutex<Weak<Slot<T>>>,
    latest: Latest<T>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Send + Sync + 'static> Group<T> {
    pub(super) fn new(
        latest: &Latest<T>,
        decode: impl Fn() -> Result<T, FileError> + Send + Sync + 'static,
    ) -> Self {
        // Other threads have no profiler, so it is that of the thread which chose the columns.
        let recorder = Recorder::current();
        let timed = move || {
            let (started, decoded) = (Instant::now(), decode());
            recorder.record(Activity::Kernel, "row group", started.elapsed());
            decoded
        };
        Self { decode: Arc::new(timed), slot: Mutex::default(), latest: latest.clone() }
    }

    /// Keeps the group, and has it decoded in the background if nothing kept it so far.
    pub(super) fn hold(&self) -> Lease {
        let (slot, is_new) = self.slot();
        if is_new {
            let (rows, decode) = (Arc::downgrade(&*slot), self.decode.clone());
            // Decoding never waits for rayon, so a reader that gets there first cannot be held up.
            rayon::spawn_fifo(move || {
                _ = rows.upgrade().inspect(|rows| _ = rows.get_or_init(&*decode))
            });
        }
        slot
    }

    /// What `read` makes of the decoded rows.
    pub(super) fn with<U>(&self, read: impl FnOnce(&T) -> Result<U>) -> Result<U> {
        let (slot, is_new) = self.slot();
        if is_new {
            *lock(&self.latest) = Some(slot.clone());
        }
        read(slot.get_or_init(&*self.decode).as_ref().map_err(FileError::clone)?)
    }

    /// The same, if the group is kept anyway and can be decoded.
    pub(super) fn if_held<U>(&self, read: impl FnOnce(&T) -> U) -> Option<U> {
        let slot = lock(&self.slot).upgrade()?;
        slot.get_or_init(&*self.decode).as_ref().ok().map(read)
    }

    fn slot(&self) -> (Arc<Slot<T>>, bool) {
        let mut known = lock(&self.slot);
        let held = known.upgrade();
        let (is_new, slot) = (held.is_none(), held.unwrap_or_default());
        *known = Arc::downgrade(&slot);
        (slot, is_new)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[test]
    fn a_group_ends_with_its_lease_while_it_is_being_decoded() {
        let ((start, started), (finish, finished)) = (channel(), channel::<()>());
        let finished = Mutex::new(finished);
        let group = Group::new(&Latest::default(), move || {
            start.send(()).expect("the test waits for this");
            Ok(lock(&finished).recv())
        });
        let lease = group.hold();
        started.recv().expect("decoding starts");
        drop(lease);
        let (_, is_new) = group.slot();
        drop(finish);
        assert!(is_new);
    }
}
