//! The file of bodies that a command starts from, and the one that it ends with.

use std::path::Path;

use clap::Args;
use throng::ThrongBackend;
use throng::sim::{Bodies, BodiesReader};

use crate::context::Context;
use crate::law::Law;
use crate::outcome::Outcome;

/// How to read the file.
#[derive(Args)]
pub struct Reading {
    /// Name the file's columns, such as id,mass,x,y,z,vx,vy,vz; _ skips one
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Pass over this many lines at the top of the file
    #[arg(long, value_name = "LINES")]
    skip: Option<usize>,
}

impl Reading {
    /// Reads a file of bodies, and shows what had to be assumed.
    pub fn read<B: ThrongBackend>(
        &self,
        path: &Path,
        law: &Law,
        context: &Context<B>,
    ) -> Outcome<Bodies<B>> {
        let reader = BodiesReader::new()
            .with_gravitational_constant(law.gravitational_constant())
            .with_skip(self.skip.unwrap_or(0));
        let file = self.columns.iter().fold(reader, BodiesReader::with_columns).read(path)?;
        file.notices().iter().for_each(|notice| eprintln!("note: {notice}"));
        Ok(file.into_bodies(context.on())?)
    }
}

/// Fails if `--final` cannot write the format that `path` names.
pub fn check_final(path: &Path) -> Outcome {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if ["xyz", "extxyz", "npy", "npz", "pvd", "png", "gif", "svg", "gz"]
        .iter()
        .any(|other| extension == *other)
    {
        return Err("--final writes CSV or HDF5, so its name should end in .csv or .hdf5; --trajectory writes the other formats".into());
    }
    Ok(())
}

/// Whether `--final` writes HDF5 to `path`.
pub fn is_hdf5(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["hdf5", "h5", "hdf"].iter().any(|hdf5| extension == *hdf5)
}

pub fn write_final<B: ThrongBackend>(bodies: &Bodies<B>, path: &Path) -> throng::Result<()> {
    if is_hdf5(path) { bodies.write_hdf5(path) } else { bodies.write_csv(path) }
}
