//! The weights, the optimizer and the place in the epoch, in one file so that they always agree.

use std::io::{ErrorKind, Write};
use std::path::Path;

use throng::batch::State;
use throng::burn::module::Module;
use throng::burn::optim::Optimizer;
use throng::burn::record::{FullPrecisionSettings, NamedMpkBytesRecorder, Recorder};
use throng::burn::tensor::backend::AutodiffBackend;

use crate::Result;
use crate::model::Mlp;

type Bytes = NamedMpkBytesRecorder<FullPrecisionSettings>;

pub fn save<B: AutodiffBackend>(
    path: &Path,
    model: &Mlp<B>,
    optimizer: &impl Optimizer<Mlp<B>, B>,
    state: &State,
) -> Result<()> {
    let run = (model.clone().into_record(), optimizer.to_record(), serde_json::to_string(state)?);
    // The file is replaced by a rename, so an interruption leaves the last one whole.
    let mut file = tempfile::NamedTempFile::new_in(path.with_file_name("."))?;
    file.write_all(&Recorder::<B>::record(&Bytes::new(), run, ())?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

pub fn load<B: AutodiffBackend, O: Optimizer<Mlp<B>, B>>(
    path: &Path,
    model: Mlp<B>,
    optimizer: O,
    device: &B::Device,
) -> Result<(Mlp<B>, O, State)> {
    let run = Recorder::<B>::load(&Bytes::new(), std::fs::read(path)?, device);
    let (weights, moments, state): (_, _, String) =
        run.map_err(|_| format!("{} is not a checkpoint of this example", path.display()))?;
    Ok((model.load_record(weights), optimizer.load_record(moments), serde_json::from_str(&state)?))
}

pub fn remove(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}
