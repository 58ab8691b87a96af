//! Where a command computes.

use throng::{BackendKind, Precision, ThrongBackend};

pub struct Context<B: ThrongBackend> {
    pub backend: BackendKind,
    pub device: B::Device,
    pub precision: Precision,
}

impl<B: ThrongBackend> Context<B> {
    pub fn on(&self) -> (&B::Device, Precision) {
        (&self.device, self.precision)
    }
}
