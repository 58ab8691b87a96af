//! Keeping the digits of f32 positions that have travelled across many periodic boxes.
//!
//! Positions are never wrapped, so a body's path stays whole. Far from the origin, the digits that a
//! position loses are in its residual, and forces take both.

use burn::tensor::Tensor;

use super::Bodies;
use crate::backend::upload;
use crate::{Precision, ThrongBackend};

impl<B: ThrongBackend> Bodies<B> {
    /// The longest periodic side of the box, if there is one and the bodies are in f32.
    pub(super) fn single_period(&self) -> Option<f64> {
        let periodic = self.box_sides()?.iter().copied().filter(|side| side.is_finite());
        periodic.reduce(f64::max).filter(|_| self.precision() == Precision::F32)
    }

    /// The size of the positions beyond which the bodies should be compensated, if they are not yet.
    pub(super) fn roaming_limit(&self) -> Option<f64> {
        self.single_period().filter(|_| self.residuals.is_none()).map(|side| 2.0 * side)
    }

    /// Whether a force needs the residuals.
    pub(super) fn has_precise_images(&self) -> bool {
        self.residuals.is_some() && self.single_period().is_some() && !self.is_empty()
    }

    /// The positions as a periodic force should see them: where they have residuals, those of the
    /// images that are nearest to the origin.
    pub(super) fn precise_images(&self) -> Tensor<B, 2> {
        let (true, Some(sides), Some([owed, _])) =
            (self.has_precise_images(), self.box_sides(), self.residuals.clone())
        else {
            return self.positions();
        };
        let row = |part: &dyn Fn(f32) -> f32| {
            let part = |&side: &f64| if side.is_finite() { part(side as f32).into() } else { 0.0 };
            upload(sides.iter().map(part).collect(), [1, sides.len()], &self.placement())
        };
        // A side is cut into three parts of 8 bits, whose products with up to 2¹⁶ boxes are exact.
        let leading = |side: f32, bits: u32| f32::from_bits(side.to_bits() & (!0 << (24 - bits)));
        let boxes = (self.positions().detach() * row(&f32::recip)).round();
        let parts = [
            row(&|side| leading(side, 8)),
            row(&|side| leading(side, 16) - leading(side, 8)),
            row(&|side| side - leading(side, 16)),
        ];
        parts.into_iter().fold(self.positions(), |rest, part| rest - boxes.clone() * part) + owed
    }
}
