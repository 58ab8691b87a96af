//! Memory for decoded rows, which passes from one row group to the next.
//!
//! Clearing new pages costs about a twentieth of an epoch, and so does shuffling rows in small ones.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use memmap2::MmapMut;

use super::Storage;

/// Rows start at a line of the cache, so that a shuffle fetches fewer lines.
const LINE: usize = 64;
const LARGE_PAGE: usize = 2 << 20;
/// The most bytes that wait to be used again.
const MAX_SPARE: usize = 32 << 20;

type Shelf = Mutex<Vec<MmapMut>>;

/// Large buffers that are no longer in use. Clones share them, and the last one frees them.
#[derive(Clone, Debug, Default)]
pub struct Spares(Arc<Shelf>);

/// Bytes that are aligned for any number.
#[derive(Debug)]
pub struct Buffer {
    memory: Memory,
    start: usize,
    len: usize,
}

#[derive(Debug)]
enum Memory {
    Heap(Vec<u8>),
    Pages(MmapMut, Weak<Shelf>),
}

fn lock(shelf: &Shelf) -> MutexGuard<'_, Vec<MmapMut>> {
    shelf.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Spares {
    /// `len` bytes, which may hold what an earlier buffer did, unless there is no memory for them.
    pub fn buffer(&self, len: usize) -> Option<Buffer> {
        if len < 2 * LARGE_PAGE {
            let bytes = bytemuck::try_zeroed_vec::<u8>(len + LINE).ok()?;
            let start = bytes.as_ptr().addr().wrapping_neg() % LINE;
            return Some(Buffer { memory: Memory::Heap(bytes), start, len });
        }
        let size = len.checked_next_multiple_of(LARGE_PAGE)?;
        let spare = lock(&self.0).extract_if(.., |pages| pages.len() == size).next();
        let pages = spare.or_else(|| {
            let pages = MmapMut::map_anon(size).ok()?;
            // Only pages that will be full are large. Advice that is not taken costs only time.
            #[cfg(target_os = "linux")]
            let _ = pages.advise_range(memmap2::Advice::HugePage, 0, len - len % LARGE_PAGE);
            Some(pages)
        })?;
        Some(Buffer { memory: Memory::Pages(pages, Arc::downgrade(&self.0)), start: 0, len })
    }
}

impl Buffer {
    /// The bytes, to write to.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.memory {
            Memory::Heap(bytes) => &mut bytes[self.start..][..self.len],
            Memory::Pages(pages, _) => &mut pages[..self.len],
        }
    }
}

impl Storage for Buffer {
    fn bytes(&self) -> &[u8] {
        match &self.memory {
            Memory::Heap(bytes) => &bytes[self.start..][..self.len],
            Memory::Pages(pages, _) => &pages[..self.len],
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Memory::Pages(pages, shelf) =
            std::mem::replace(&mut self.memory, Memory::Heap(vec![]))
            && let Some(shelf) = shelf.upgrade().filter(|_| pages.len() <= MAX_SPARE)
        {
            let mut shelf = lock(&shelf);
            shelf.push(pages);
            while shelf.iter().map(|pages| pages.len()).sum::<usize>() > MAX_SPARE {
                shelf.remove(0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_aligned_and_as_long_as_asked() {
        for len in [0, 1, 4000, 2 * LARGE_PAGE - 1, 2 * LARGE_PAGE, 5_000_001] {
            let mut buffer = Spares::default().buffer(len).unwrap();
            assert_eq!((buffer.bytes_mut().len(), buffer.bytes().len()), (len, len));
            assert_eq!(buffer.bytes().as_ptr().addr() % LINE, 0);
        }
        assert!(Spares::default().buffer(usize::MAX).is_none());
    }

    #[test]
    fn large_buffers_are_used_again_up_to_the_limit() {
        let (spares, len) = (Spares::default(), MAX_SPARE / 4);
        let take = || Vec::from_iter((0..6).map(|_| spares.buffer(len).unwrap()));
        take().iter_mut().for_each(|buffer| buffer.bytes_mut()[0] = 1);
        drop(spares.buffer(MAX_SPARE + 1));
        assert_eq!(spares.buffer(MAX_SPARE + 1).unwrap().bytes()[0], 0);
        assert_eq!(
            Vec::from_iter(take().iter().map(|buffer| buffer.bytes()[0])),
            [1, 1, 1, 1, 0, 0]
        );
    }
}
