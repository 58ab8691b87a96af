//! Reads and writes HDF5 in the layout of Gadget, which Arepo, GIZMO and SWIFT share.

use std::collections::HashMap;
use std::io::{self, Write};

use hdf5_pure::{AttrValue, Dataset, File, FileBuilder, Group};

use super::{MAX_BODIES, NO_MASSES, Table, cell, columns};

/// The types of particle that Gadget's header counts.
const TYPES: usize = 6;

/// Deflate shrinks nothing by more than this, so no file holds more bytes for each of its own.
const MAX_RATIO: u64 = 1032;

fn damaged(error: hdf5_pure::Error) -> String {
    format!(
        "the HDF5 file is damaged, or uses a feature that is not read ({error}); if it is whole, \
         save it again with h5py's default settings"
    )
}

fn type_of(group: &str) -> Option<usize> {
    group.strip_prefix("PartType")?.parse().ok()
}

/// The attributes of `/Header`.
struct Header(HashMap<String, AttrValue>);

impl Header {
    fn numbers(&self, name: &str) -> Vec<f64> {
        let integers =
            |value: &AttrValue| Some(value.to_i64s()?.into_iter().map(|n| n as f64).collect());
        self.0
            .get(name)
            .and_then(|value| value.to_f64s().or_else(|| integers(value)))
            .unwrap_or_default()
    }

    fn number(&self, name: &str) -> f64 {
        self.numbers(name).first().copied().unwrap_or(0.0)
    }
}

/// The group of one type of particle.
struct Particles<'a> {
    name: &'a str,
    group: Group,
    datasets: Vec<String>,
    /// The most bytes that a dataset of this file can really hold.
    most_bytes: u64,
}

impl Particles<'_> {
    /// The first of `names` that is there, and its rows, which must be `count` if that is known.
    fn find(
        &self,
        names: &[&str],
        width: u64,
        count: Option<usize>,
    ) -> Result<Option<(Dataset, usize)>, String> {
        let Some(name) = names.iter().find(|name| self.datasets.iter().any(|known| known == *name))
        else {
            return Ok(None);
        };
        let dataset = self.group.dataset(name).map_err(damaged)?;
        let shape = dataset.shape().map_err(damaged)?;
        let rows = match shape[..] {
            [rows] if width == 1 => Some(rows),
            [rows, columns] if columns == width => Some(rows),
            _ => None,
        };
        let Some(rows) = rows.filter(|&rows| count.is_none_or(|count| count as u64 == rows)) else {
            let rows = count.map_or("n".into(), |count| count.to_string());
            return Err(format!(
                "{}/{name} has the shape {shape:?}, but must be [{rows}, {width}]",
                self.name
            ));
        };
        if rows > MAX_BODIES as u64 {
            return Err(columns::too_many());
        }
        let chunk = dataset.chunk_shape().map_err(damaged)?.unwrap_or_default();
        let elements = chunk.into_iter().fold(1, u64::saturating_mul).max(rows * width);
        if elements.saturating_mul(dataset.element_size().map_err(damaged)?) > self.most_bytes {
            return Err(format!(
                "{}/{name} claims more data than the HDF5 file can hold",
                self.name
            ));
        }
        Ok(Some((dataset, rows as usize)))
    }

    fn numbers(
        &self,
        names: &[&str],
        width: u64,
        count: Option<usize>,
    ) -> Result<Option<Vec<f64>>, String> {
        self.find(names, width, count)?
            .map(|(dataset, _)| dataset.read_f64().map_err(damaged))
            .transpose()
    }

    fn texts(&self, name: &str, count: usize) -> Result<Option<Vec<String>>, String> {
        self.find(&[name], 1, Some(count))?
            .map(|(dataset, _)| dataset.read_string().map_err(damaged))
            .transpose()
    }
}

/// Adds a group's `part` to `all`, which holds the values of the bodies `before` it or is absent.
fn append<T: Clone + Default>(
    all: &mut Option<Vec<T>>,
    part: Option<Vec<T>>,
    before: usize,
    count: usize,
) {
    if all.is_some() || part.is_some() {
        let all = all.get_or_insert_with(|| vec![T::default(); before]);
        all.extend(part.unwrap_or_else(|| vec![T::default(); count]));
    }
}

pub(super) fn read(bytes: Vec<u8>) -> Result<Table, String> {
    let most_bytes = (bytes.len() as u64 * MAX_RATIO).min(super::MAX_FILE_BYTES);
    let file = File::from_bytes(bytes).map_err(damaged)?;
    let groups = file.root().groups().map_err(damaged)?;
    let header = groups.iter().any(|name| name == "Header").then(|| file.group("Header")?.attrs());
    let header = Header(header.transpose().map_err(damaged)?.unwrap_or_default());
    let mut types: Vec<_> = groups.iter().filter_map(|name| Some((type_of(name)?, name))).collect();
    types.sort_unstable();
    if types.is_empty() {
        return Err("the file is HDF5, but not in Gadget's layout; save the bodies as \
                    PartType1/Coordinates, Velocities and Masses, or as CSV"
            .into());
    }
    let mut table = Table { dimension: 3, ..Table::default() };
    for &(kind, name) in &types {
        let group = file.group(name).map_err(damaged)?;
        let datasets = group.datasets().map_err(damaged)?;
        let particles = Particles { name, group, datasets, most_bytes };
        add(&mut table, &particles, header.numbers("MassTable").get(kind).copied())?;
    }
    let counted: f64 = header.numbers("NumPart_ThisFile").iter().sum();
    if counted > table.len() as f64 {
        return Err(format!(
            "the header counts {counted} bodies, but the file holds {}",
            table.len()
        ));
    }
    table.species.take_if(|all| all.iter().all(|kind| *kind == all[0] && type_of(kind).is_some()));
    table.validate()?;
    if header.number("Dimension") == 2.0 {
        table.flatten()?;
    }
    let sides = header.numbers("BoxSize");
    // Gadget gives a BoxSize to open space too. Whether it is periodic is a setting of the run.
    if header.number("Periodic") == 1.0 {
        table.periodic_box = Some(cell::edges(&sides, table.dimension)?);
    } else if sides.iter().any(|&side| side > 0.0) {
        let sides = &sides[..sides.len().min(3)];
        table.notices.push(format!(
            "the BoxSize {sides:?} is not used; if space is periodic, say so with --box"
        ));
    }
    let files = header.number("NumFilesPerSnapshot");
    if files > 1.0 {
        let (here, all) = (table.len(), header.numbers("NumPart_Total").iter().sum::<f64>());
        table.notices.push(format!(
            "the snapshot is in {files} files, and only this one is read: {here} of {all} bodies"
        ));
    }
    if header.number("Redshift") > 0.0 {
        table.notices.push(
            "the snapshot has a redshift, but comoving positions and velocities are not converted"
                .into(),
        );
    }
    table.checked()
}

/// Adds the `particles` to `table`. They have the `common_mass`, unless they have their own.
fn add(table: &mut Table, particles: &Particles, common_mass: Option<f64>) -> Result<(), String> {
    let (name, before) = (particles.name, table.len());
    let Some(positions) = particles.numbers(&["Coordinates"], 3, None)? else {
        return if particles.datasets.is_empty() {
            Ok(())
        } else {
            Err(format!("{name} has no Coordinates"))
        };
    };
    let count = positions.len() / 3;
    if before + count > MAX_BODIES {
        return Err(columns::too_many());
    }
    let numbers = |names: &[&str], width| particles.numbers(names, width, Some(count));
    let masses = numbers(&["Masses", "Mass", "DynamicalMasses"], 1)?;
    let masses =
        masses.or_else(|| common_mass.filter(|&mass| mass != 0.0).map(|mass| vec![mass; count]));
    table.masses.extend(masses.unwrap_or_else(|| {
        table.notices.push(format!("in {name} {NO_MASSES}"));
        vec![1.0; count]
    }));
    table.positions.extend(positions);
    table.velocities.extend(numbers(&["Velocities", "Velocity"], 3)?.unwrap_or_else(|| {
        table.notices.push(format!("in {name} there are no Velocities, so each is 0"));
        vec![0.0; 3 * count]
    }));
    append(&mut table.charges, numbers(&["Charges"], 1)?, before, count);
    append(&mut table.softenings, numbers(&["Softenings"], 1)?, before, count);
    append(&mut table.radii, numbers(&["Radii"], 1)?, before, count);
    append(&mut table.names, particles.texts("Names", count)?, before, count);
    let species =
        particles.texts("Species", count)?.unwrap_or_else(|| vec![name.to_owned(); count]);
    append(&mut table.species, Some(species), before, count);
    if name == "PartType0" && count > 0 {
        table.notices.push(format!("{count} gas particles are read as bodies, without pressure"));
    }
    Ok(())
}

/// Writes `table` as a snapshot that [`read`](super::read) gives back bit for bit.
///
/// The bodies are `PartType1`, unless their species are the names of such groups, in order.
pub fn write_hdf5(table: &Table, out: &mut impl Write) -> io::Result<()> {
    table.validate().map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))?;
    let is_type =
        |kind: &String| type_of(kind).filter(|&n| n < TYPES && *kind == format!("PartType{n}"));
    let types: Option<Vec<usize>> =
        table.species.as_ref().and_then(|all| all.iter().map(is_type).collect());
    let types = types.filter(|types| types.is_sorted());
    let mut counts = [0; TYPES];
    (0..table.len()).for_each(|body| counts[types.as_ref().map_or(1, |types| types[body])] += 1);

    let (mut file, d, mut start) = (FileBuilder::new(), table.dimension, 0);
    for (kind, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
        let bodies = start..start + count as usize;
        start = bodies.end;
        let mut group = file.create_group(&format!("PartType{kind}"));
        for (name, all) in [("Coordinates", &table.positions), ("Velocities", &table.velocities)] {
            let vectors = all[bodies.start * d..bodies.end * d].chunks(d);
            let spatial: Vec<f64> =
                vectors.flat_map(|v| [v[0], v[1], v.get(2).copied().unwrap_or(0.0)]).collect();
            group.create_dataset(name).with_f64_data(&spatial).with_shape(&[count.into(), 3]);
        }
        let ids: Vec<u64> = bodies.clone().map(|body| table.id(body) as u64 + 1).collect();
        group.create_dataset("ParticleIDs").with_u64_data(&ids);
        let numbers = [
            ("Masses", Some(&table.masses)),
            ("Charges", table.charges.as_ref()),
            ("Softenings", table.softenings.as_ref()),
            ("Radii", table.radii.as_ref()),
        ];
        for (name, all) in numbers {
            all.inspect(|all| _ = group.create_dataset(name).with_f64_data(&all[bodies.clone()]));
        }
        for (name, all) in [
            ("Names", table.names.as_ref()),
            ("Species", table.species.as_ref().filter(|_| types.is_none())),
        ] {
            let Some(all) = all else { continue };
            let texts: Vec<&str> = all[bodies.clone()].iter().map(String::as_str).collect();
            group.create_dataset(name).with_strings(&texts).map_err(io::Error::other)?;
        }
        file.add_group(group.finish());
    }
    let mut header = file.create_group("Header");
    let sides = match table.periodic_box.as_deref() {
        Some(edges) if edges.iter().any(|&edge| edge != edges[0]) => {
            AttrValue::F64Array(edges.into())
        }
        edges => AttrValue::F64(edges.map_or(0.0, |edges| edges[0])),
    };
    for (name, value) in [
        ("NumPart_ThisFile", AttrValue::U32Array(counts.into())),
        ("NumPart_Total", AttrValue::U32Array(counts.into())),
        ("NumPart_Total_HighWord", AttrValue::U32Array(vec![0; TYPES])),
        ("MassTable", AttrValue::F64Array(vec![0.0; TYPES])),
        ("NumFilesPerSnapshot", AttrValue::I32(1)),
        ("Time", AttrValue::F64(0.0)),
        ("Redshift", AttrValue::F64(0.0)),
        ("BoxSize", sides),
        ("Flag_DoublePrecision", AttrValue::I32(1)),
        ("Dimension", AttrValue::I32(d as i32)),
        ("Periodic", AttrValue::I32(table.periodic_box.is_some().into())),
    ] {
        header.set_attr(name, value);
    }
    file.add_group(header.finish());
    file.finish_to(out).map_err(io::Error::other)
}
