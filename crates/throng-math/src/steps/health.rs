//! The flags that a block of steps raises.

/// What has happened since the buffers were loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Health {
    /// Whether every force was taken at positions that its scales suit.
    pub in_reach: bool,
    /// Whether everything that was stored is finite.
    pub finite: bool,
    /// Whether a watch or a lookout has marked a body.
    pub marked: bool,
}

impl Health {
    /// Nothing has happened.
    pub const GOOD: Self = Self { in_reach: true, finite: true, marked: false };
}
