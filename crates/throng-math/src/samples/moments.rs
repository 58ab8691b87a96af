//! Means and variances that merge without cancellation.

/// The count, the mean and the sum of squared deviations of some samples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Moments {
    pub count: u64,
    pub mean: f64,
    pub squares: f64,
}

impl Moments {
    /// The moments of `values`, merged from short blocks so that round-off does not build up.
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let values: Vec<f64> = values.collect();
        values
            .chunks(256)
            .map(|block| Self::of_block(block.iter().copied()))
            .fold(Self::default(), Self::merge)
    }

    fn of_block(values: impl Iterator<Item = f64> + Clone) -> Self {
        let shift = values.clone().next().unwrap_or(0.0);
        let (count, sum) =
            values.clone().fold((0, 0.0), |(count, sum), value| (count + 1, sum + (value - shift)));
        let mean = shift + sum / count.max(1) as f64;
        Self { count, mean, squares: values.map(|value| (value - mean).powi(2)).sum() }
    }

    /// The moments of both sets together, by the rule of Chan, Golub and LeVeque.
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let count = self.count + other.count;
        let (gap, share) = (other.mean - self.mean, other.count as f64 / count as f64);
        let squares = self.squares + other.squares + gap * gap * self.count as f64 * share;
        Self { count, mean: self.mean + gap * share, squares }
    }
}

/// What a fused loop gives for one output over one chunk, from sums in the working precision.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Partial {
    /// One of the samples. Deviations from it do not cancel, and stay whole where samples are.
    pub shift: f64,
    /// The sum of the deviations.
    pub sum: f64,
    /// The sum of their squares.
    pub squares: f64,
}

impl Partial {
    /// What stands for sums that were not taken, so that the samples are looked at.
    pub const UNKNOWN: Self = Self { shift: f64::NAN, sum: f64::NAN, squares: f64::NAN };

    /// The moments of these `count` samples. `None` if a sample was not finite, or the squares
    /// left the range of f32; then the samples themselves have to be looked at.
    pub fn moments(self, count: u64) -> Option<Moments> {
        let underflow = self.squares < 1e-25 && (self.sum != 0.0 || self.squares != 0.0);
        let offset = self.sum / count as f64;
        let squares = (self.squares - self.sum * offset).max(0.0);
        (self.squares.is_finite() && self.shift.is_finite() && !underflow).then_some(Moments {
            count,
            mean: self.shift + offset,
            squares,
        })
    }
}
