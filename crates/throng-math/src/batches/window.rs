//! Copying a shifted or mirrored part of each image.

/// Which entries of one axis of an image a window shows, in order.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    /// The lowest of them. It is negative where the window starts in the padding.
    pub start: i64,
    /// Whether they come in falling order.
    pub mirrored: bool,
}

impl Line {
    /// The entry at `place` of a window of this `size`, unless it is outside an axis of this `length`.
    pub fn entry(self, place: usize, size: usize, length: usize) -> Option<usize> {
        let entry = self.start + if self.mirrored { size - 1 - place } else { place } as i64;
        usize::try_from(entry).ok().filter(|&entry| entry < length)
    }
}

/// A window on each of some images `[images, outer, height, width, inner]`. No length is 0.
#[derive(Clone, Debug)]
pub struct Window {
    /// The lengths of the last four axes.
    pub shape: [usize; 4],
    /// The height and the width of the window.
    pub size: [usize; 2],
    /// Its place down and across each image.
    pub lines: Vec<[Line; 2]>,
}

impl Window {
    /// What the windows show of `images` of f32, with 0 outside them.
    pub fn singles(&self, images: &[f32]) -> Vec<f32> {
        self.copy(images)
    }

    /// The same in f64.
    pub fn doubles(&self, images: &[f64]) -> Vec<f64> {
        self.copy(images)
    }

    fn copy<E: bytemuck::Pod>(&self, images: &[E]) -> Vec<E> {
        let ([outer, height, width, inner], [rows, columns]) = (self.shape, self.size);
        let (plane, line) = (height * width * inner, columns * inner);
        let mut out = Vec::with_capacity(self.lines.len() * outer * rows * line);
        for (image, &[down, across]) in images.chunks_exact(outer * plane).zip(&self.lines) {
            let is_whole = |line: Line| line.start == 0 && !line.mirrored;
            if is_whole(down) && is_whole(across) && self.size == [height, width] {
                out.extend_from_slice(image);
                continue;
            }
            let inside = |entry: i64| entry.clamp(0, width as i64) as usize;
            let shown = inside(across.start) * inner..inside(across.start + columns as i64) * inner;
            let before = (-across.start).clamp(0, columns as i64) as usize * inner;
            let before = if across.mirrored { line - before - shown.len() } else { before };
            // One image is zeroed at a time, so that it is still in the cache when it is filled.
            let first = out.len();
            out.resize(first + outer * rows * line, E::zeroed());
            for (from, to) in
                image.chunks_exact(plane).zip(out[first..].chunks_exact_mut(rows * line))
            {
                for (row, to) in to.chunks_exact_mut(line).enumerate() {
                    let Some(row) = down.entry(row, rows, height) else { continue };
                    let from = &from[row * width * inner..][shown.clone()];
                    let to = &mut to[before..][..from.len()];
                    match (across.mirrored, inner) {
                        (false, _) => to.copy_from_slice(from),
                        (true, 1) => mirror::<E, 1>(from, to),
                        (true, 3) => mirror::<E, 3>(from, to),
                        (true, _) => (to.chunks_exact_mut(inner).zip(from.rchunks_exact(inner)))
                            .for_each(|(to, from)| to.copy_from_slice(from)),
                    }
                }
            }
        }
        out
    }
}

/// Copies pixels of `N` numbers in the opposite order.
fn mirror<E: Copy, const N: usize>(from: &[E], to: &mut [E]) {
    let (from, to) = (from.as_chunks::<N>().0, to.as_chunks_mut::<N>().0);
    to.iter_mut().zip(from.iter().rev()).for_each(|(to, from)| *to = *from);
}
