//! wgpu and CUDA.

use burn_cubecl::{BoolElement, CubeBackend, CubeRuntime, FloatElement, IntElement};
use burn_fusion::{Fusion, FusionBackend};

use super::ThrongBackend;

impl<R: CubeRuntime, F: FloatElement, I: IntElement, BT: BoolElement> ThrongBackend
    for CubeBackend<R, F, I, BT>
{
}

impl<B: ThrongBackend + FusionBackend> ThrongBackend for Fusion<B> {}
