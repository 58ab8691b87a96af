//! Checks the names of a run's outputs before it starts, so that no file is lost or mislabelled.

use std::path::{Path, PathBuf};

use throng::sim::{self, Trajectory};

use crate::arguments::Outputs;
use crate::bodies_file::check_final;
use crate::outcome::Outcome;

/// Extensions that promise a format: images, films, documents, data and archives.
const FORMATS: &str = "apng avif bmp dds emf eps exr fits gif heic heif ico jfif jp2 jpe jpeg jpg jxl \
    pbm pcx pgf pgm png pnm ppm ps psd qoi raw rgba svg svgz tga tif tiff webp wmf xbm xpm \
    avi flv m4v mkv mng mov mp4 mpeg mpg ogv webm wmv \
    doc docx htm html md odt pdf ppt pptx tex tikz txt xls xlsx \
    csv dat extxyz h5 hdf5 json npy npz parquet pvd tsv vtk vtu xml xyz \
    bz2 gz tar xz zip zst";

/// Fails if `flag`, which writes the format `own`, was given the name of a file of another.
fn check_format(flag: &str, own: &str, path: &Path) -> Outcome {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if extension == own || !FORMATS.split(' ').any(|format| format == extension) {
        return Ok(());
    }
    let (path, written, named) = (path.display(), own.to_uppercase(), extension.to_uppercase());
    Err(format!("{path}: {flag} writes {written}, not {named}, so its name should end in .{own}")
        .into())
}

/// One name for all the ways to write a path.
fn identity(path: &Path) -> PathBuf {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let unborn =
        |_| folder.canonicalize().unwrap_or_default().join(path.file_name().unwrap_or_default());
    path.canonicalize().unwrap_or_else(unborn)
}

/// Fails now if an output cannot be written, or would replace something that it should not.
pub fn check(outputs: &Outputs, input: Option<&Path>, resumed: bool) -> Outcome {
    let Outputs {
        last, trajectory, log, elements, events, gif, png, energy_plot, checkpoint, ..
    } = outputs;
    last.as_deref().map(check_final).transpose()?;
    for (flag, own, path) in [
        ("--gif", "gif", gif),
        ("--png", "png", png),
        ("--energy-plot", "png", energy_plot),
        ("--log", "csv", log),
        ("--elements", "csv", elements),
        ("--events", "csv", events),
    ] {
        path.iter().try_for_each(|path| check_format(flag, own, path))?;
    }
    // The output of the input's own kind may take its place.
    let (successor, other) = if resumed { (checkpoint, last) } else { (last, checkpoint) };
    let mut taken = Vec::new();
    for (index, path) in
        [successor, other, trajectory, log, elements, events, gif, png, energy_plot]
            .iter()
            .enumerate()
    {
        let Some(path) = path else { continue };
        if taken.contains(&identity(path))
            || (index > 0 && input.map(identity) == Some(identity(path)))
        {
            let path = path.display();
            return Err(
                format!("{path} is named twice, so one file would replace the other").into()
            );
        }
        taken.push(identity(path));
    }
    // A pipe is opened only once, when the run starts.
    if let Some(path) = trajectory.as_ref().filter(|path| path.is_file() || !path.exists()) {
        drop(Trajectory::create(path)?);
    }
    for path in [last, trajectory, log, elements, events, gif, png, energy_plot, checkpoint]
        .into_iter()
        .flatten()
    {
        sim::check_writable(path)?;
    }
    if let Some(path) = input.filter(|_| resumed) {
        // Only to remove any draft that a kill left: a checkpoint that is read may be read-only.
        let _ = sim::check_writable(path);
    }
    Ok(())
}

/// Where to draw a run that was resumed at `step`. A picture at `path` may show the run's earlier
/// part, which this one lacks, so it is kept.
pub fn beside_earlier_picture(path: &Path, step: u64) -> PathBuf {
    // The likes of `/dev/stdout` lead to a file when output is redirected, but not to a picture.
    if !path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
        return path.to_owned();
    }
    let named = |copy: u64| {
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-from-{step}"));
        name.push(if copy > 1 { format!("-{copy}") } else { String::new() });
        path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default())
    };
    let free = (1..).map(named).find(|name| !name.exists()).unwrap_or_default();
    eprintln!(
        "note: {} is kept; the rest of the run is drawn in {}",
        path.display(),
        free.display()
    );
    free
}
