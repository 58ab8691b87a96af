//! The multipole method for backends without loops or kernels of their own: the rows visit the host.

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use throng_math::lanes::Isa;
use throng_math::pairs::RowSlices;
use throng_math::pairs::cpu::{Expansion, Form};

use super::{PairJob, RowTensors, read, upload};
use crate::profile::{Activity, Recorder};
use crate::{Error, Precision, Result};

pub(super) fn expansion_error(reason: String) -> Error {
    Error::Invalid(format!("the multipole method cannot make this sum: {reason}"))
}

/// Each target's sum: `[1, targets, outputs]`.
pub(super) fn on_host<B: Backend>(
    job: &PairJob,
    tables: [RowTensors<B>; 2],
    expansion: &Expansion,
) -> Result<Tensor<B, 3>> {
    let (device, shape) = (tables[0].positions.device(), [1, tables[0].rows(), job.outputs()]);
    let [targets, sources] = tables.map(|RowTensors { positions, values }| {
        Ok::<_, Error>([read(positions)?, values.map_or(Ok(Vec::new()), read)?])
    });
    let host = [targets?, sources?];
    let sums = Recorder::current().time(Activity::Kernel, job.title("multipole, host"), || {
        match job.precision {
            Precision::F32 => sum::<f32>(job, host, expansion),
            Precision::F64 => sum::<f64>(job, host, expansion),
        }
    })?;
    Ok(upload(sums, shape, &(&device, job.precision).into()))
}

fn sum<E: Form>(
    job: &PairJob,
    host: [[Vec<f64>; 2]; 2],
    expansion: &Expansion,
) -> Result<Vec<f64>> {
    let host =
        host.map(|side| side.map(|part| part.into_iter().map(E::narrow).collect::<Vec<_>>()));
    let tables = host.each_ref().map(|[positions, values]| RowSlices {
        positions,
        values,
        rows: positions.len() / job.layout.dimension,
    });
    let problem = E::choose(job.problem(Isa::chosen().map_err(Error::Invalid)?, 1), false);
    let sums = E::sum_expanded(&problem, tables, expansion).map_err(expansion_error)?;
    Ok(sums.into_iter().map(Into::into).collect())
}
