//! Every kind of kernel, as a value that keys the cache of compiled code.

use std::sync::Arc;

use cubecl::ir::{Arithmetic, StorageType};
use cubecl::prelude::{
    CompiledKernel, CubeDim, CubeKernel, KernelDefinition, KernelId, KernelMetadata, KernelTask,
};
use cubecl::{CompilationError, Compiler, CubeTask, ExecutionMode};

use super::code::{Code, GROUP, WORD};
use super::draws::write_integers;
use super::mesh::MeshKernel;
use super::pair_kernel::PairKernel;
use super::ranking::write_merge;
use super::rows::RowKernel;
use super::steps::{ListedKernel, MakingKernel, StepKernel, write_gather};
use super::take::write_take;
use super::tree::TreeKernel;
use crate::Precision;

/// Each kernel's first three words are the launch's first group, and its first and last step.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Pairs(PairKernel),
    Rows(Arc<RowKernel>),
    Integers {
        ranged: bool,
    },
    /// Adds up the sums over the segments of the sources.
    Segments,
    /// Merges the rankings of the segments of the sources, two by two.
    Rankings,
    /// Each thread's largest absolute value among its share of a tensor.
    Magnitudes,
    /// The stages of an integrator.
    Steps(Arc<StepKernel>),
    /// Copies rows between tensors and the buffers of a run.
    Gather,
    /// Gathers the rows of batches, this many words at a time.
    Take {
        words: usize,
    },
    /// One part of making a run's lists of neighbours.
    Making(MakingKernel),
    /// A force over those lists.
    Listed(ListedKernel),
    /// The sum over an Ewald mesh.
    Mesh(MeshKernel),
    /// One part of building or walking a tree.
    Tree(TreeKernel),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Kernel(pub Kind, pub Precision);

impl KernelMetadata for Kernel {
    fn id(&self) -> KernelId {
        KernelId::new::<Self>().cube_dim(CubeDim::new_1d(GROUP)).info(self.clone())
    }

    fn address_type(&self) -> StorageType {
        StorageType::Scalar(WORD)
    }
}

impl CubeKernel for Kernel {
    fn define(&self) -> KernelDefinition {
        let mut code = Code::new(self.1);
        match &self.0 {
            Kind::Pairs(kernel) => kernel.write(&mut code),
            Kind::Rows(kernel) => kernel.write(&mut code),
            Kind::Integers { ranged } => write_integers(&mut code, *ranged),
            Kind::Steps(kernel) => kernel.write(&mut code),
            Kind::Making(kernel) => kernel.write(&mut code),
            Kind::Listed(kernel) => kernel.write(&mut code),
            Kind::Gather => write_gather(&mut code),
            Kind::Take { words } => write_take(&mut code, *words),
            Kind::Mesh(kernel) => kernel.write(&mut code),
            Kind::Tree(kernel) => kernel.write(&mut code),
            Kind::Segments => write_segments(&mut code),
            Kind::Rankings => write_merge(&mut code),
            Kind::Magnitudes => write_magnitudes(&mut code),
        }
        code.finish("throng")
    }
}

/// CUDA's own `rsqrt` spends three instructions in four on subnormal numbers, and CubeCL cannot ask
/// for the one that takes them as 0, as the CPU's lanes and Vulkan do.
const CUDA_RSQRT: &str = r#"__device__ __forceinline__ float flushing_rsqrt(float x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
"#;

impl<C: Compiler> CubeTask<C> for Kernel {
    fn compile(
        &self,
        compiler: &mut C,
        options: &C::CompilationOptions,
        mode: ExecutionMode,
        address_type: StorageType,
    ) -> Result<CompiledKernel<C>, CompilationError> {
        let mut compiled =
            KernelTask::new(self.clone()).compile(compiler, options, mode, address_type)?;
        if self.1 == Precision::F32 && compiled.source.contains("<cuda_runtime.h>") {
            compiled.source =
                CUDA_RSQRT.to_owned() + &compiled.source.replace(" rsqrt(", " flushing_rsqrt(");
        }
        Ok(compiled)
    }
}

fn write_segments(code: &mut Code) {
    let ([first_group, _, _, length, segments], [group, lane]) = (code.words(), code.position());
    let (parts, totals) = (code.input(code.float), code.output(code.float));
    let group = code.add(group, first_group);
    let place = code.mul_add(group, GROUP, lane);
    let real = code.lower(place, length);
    code.when(real, |code| {
        let total = code.cell(code.number(0.0));
        code.repeat(0, segments, |code, segment| {
            let index = code.mul_add(segment, length, place);
            let part = code.load(parts, index);
            code.increase(total, part);
        });
        code.store(totals, place, total);
    });
}

fn write_magnitudes(code: &mut Code) {
    let ([first_group, _, _, threads, rounds, last], [group, lane]) =
        (code.words(), code.position());
    let ([rows, columns], strides) = (code.words(), code.words::<3>());
    let (values, results, infinity) =
        (code.input(code.float), code.output(code.float), code.scalars(code.float, 1)[0]);
    let group = code.add(group, first_group);
    let (thread, most) = (code.mul_add(group, GROUP, lane), code.cell(code.number(0.0)));
    code.repeat(0, rounds, |code, round| {
        let element = code.mul_add(round, threads, thread);
        let element = code.min(element, last);
        let (column, rest) = (code.rem(element, columns), code.div(element, columns));
        let (row, system) = (code.rem(rest, rows), code.div(rest, rows));
        let index = code.mul(column, strides[2]);
        let index = code.mul_add(row, strides[1], index);
        let index = code.mul_add(system, strides[0], index);
        let value = code.load(values, index);
        let (number, size) = (code.is_number(value, infinity), code.unary(Arithmetic::Abs, value));
        let size = code.select(number, size, infinity);
        let larger = code.max(most, size);
        code.set(most, larger);
    });
    code.store(results, thread, most);
}
