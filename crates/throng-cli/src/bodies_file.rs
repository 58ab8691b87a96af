//! The file of bodies that a command starts from, and the one that it ends with.

use std::path::Path;

use clap::Args;
use throng::ThrongBackend;
use throng::sim::{Bodies, BodiesFile};

use crate::context::Context;
use crate::outcome::Outcome;

/// How to read the file.
#[derive(Args)]
pub struct Reading {}

impl Reading {
    /// Reads a file of bodies, and shows what had to be assumed.
    pub fn read<B: ThrongBackend>(&self, path: &Path, context: &Context<B>) -> Outcome<Bodies<B>> {
        let file = BodiesFile::read(path)?;
        file.notices().iter().for_each(|notice| eprintln!("note: {notice}"));
        Ok(file.into_bodies(context.on())?)
    }
}

/// Fails if `--final` cannot write the format that `path` names.
pub fn check_final(path: &Path) -> Outcome {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if ["xyz", "extxyz", "npy", "npz", "pvd"].iter().any(|other| extension == *other) {
        return Err("--final writes CSV, so its name should end in .csv; --trajectory writes the other formats".into());
    }
    Ok(())
}

pub fn write_final<B: ThrongBackend>(bodies: &Bodies<B>, path: &Path) -> throng::Result<()> {
    bodies.write_csv(path)
}
