//! The samples of [`Normal`](super::Normal), with no program to set up first.

use super::Draws;
use super::draws::{Blocks, LaneDraws, lane, round_keys};
use crate::lanes::Register;
use crate::random::Key;
use crate::rows::chunks;

/// Fills `to` with the samples of `key` from `start` on.
pub(crate) fn fill_normals<S: Register>(key: Key, start: u64, to: &mut [S::Element]) {
    let (keys, width, mut stored) =
        (round_keys(key), 4 * S::LANES as u64, [S::Element::default(); 64]);
    for samples in chunks(start..start + to.len() as u64, width) {
        let blocks = Blocks::<S, ()>::new(&keys, None, samples.start / width * (width / 4));
        LaneDraws::new(blocks, &[]).normal().store(&mut stored);
        samples
            .for_each(|sample| to[(sample - start) as usize] = stored[lane::<S>(sample % width)]);
    }
}
