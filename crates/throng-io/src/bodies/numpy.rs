//! Reads bodies from `.npy` and `.npz` files.

use std::path::Path;

use super::columns::{self, Column, Role};
use super::{MAX_BODIES, Table, header, xyz};
use crate::FileError;
use crate::array::{Array, Npz, read_npy};
use crate::text::quoted;

pub(super) fn read_table(path: &Path) -> Result<Table, FileError> {
    whole_table(path, &read_npy(path)?)
}

fn whole_table(path: &Path, array: &Array) -> Result<Table, FileError> {
    let &[_, width] = array.shape() else {
        let cause =
            format!("the shape is {:?}, but must be [n, 7]: m x y z vx vy vz", array.shape());
        return Err(FileError::invalid(path, cause));
    };
    let mut columns =
        header::usual_columns(width).map_err(|cause| FileError::invalid(path, cause))?;
    for (index, column) in columns.iter_mut().enumerate() {
        array.index(1, index).iter().try_for_each(|values| fill(path, column, values))?;
    }
    columns::assemble(path, columns)
}

fn fill(path: &Path, column: &mut Column, values: &Array) -> Result<(), FileError> {
    if values.shape()[0] > MAX_BODIES {
        return Err(FileError::invalid(path, columns::too_many()));
    }
    values.to_f64().into_iter().enumerate().try_for_each(|(index, value)| {
        column.push(value).map_err(|cause| {
            FileError::invalid(path, format!("at index {index}, {cause}"))
                .at_column(&column.heading)
        })
    })
}

pub(super) fn read_archive(path: &Path) -> Result<Table, FileError> {
    let fail = |cause: String| FileError::invalid(path, cause);
    let archive = Npz::open(path)?;
    let names = archive.names();
    if let [only] = &names[..]
        && Role::vector(&only.to_lowercase()).is_none()
    {
        return whole_table(path, &archive.read(only)?);
    }
    let (mut columns, mut notices, mut edges, mut count) = (Vec::new(), Vec::new(), None, None);
    for name in &names {
        let key = name.to_lowercase();
        let (scalar, vector) =
            (Role::of(name), Role::vector(if key == "x" { "pos" } else { &key }));
        if key == "box" || key == "cell" {
            edges = Some(archive.read(name)?);
            continue;
        } else if key == "step" || scalar == Some(Role::Time) {
            continue;
        } else if scalar.is_none_or(Role::is_text) && vector.is_none() {
            notices.push(format!("the array {} is not used", quoted(name)));
            continue;
        }
        let mut array = archive.read(name)?;
        if let [frames @ (1..), _, _] = *array.shape() {
            notices.push(format!("{} has {frames} frames, and the last is used", quoted(name)));
            array = array.index(0, frames - 1).unwrap_or(array);
        }
        let parts: Vec<(Role, Option<Array>)> = match (array.shape(), scalar, vector) {
            ([_], Some(role), _) => vec![(role, Some(array.clone()))],
            ([_, 1], Some(role), _) => vec![(role, array.index(1, 0))],
            (&[_, d @ (2 | 3)], _, Some(role)) => {
                (0..d).map(|a| (role(a), array.index(1, a))).collect()
            }
            (shape, ..) => {
                let wanted = if scalar.is_some() { "[n]" } else { "[n, 2] or [n, 3]" };
                return Err(fail(format!(
                    "{} has the shape {shape:?}, but must be {wanted}",
                    quoted(name)
                )));
            }
        };
        let rows = array.shape()[0];
        let (first, expected) = *count.get_or_insert((name, rows));
        if rows != expected {
            return Err(fail(format!(
                "{} has {rows} rows, but {} has {expected}",
                quoted(name),
                quoted(first)
            )));
        }
        for (role, values) in parts {
            let mut column = Column::new(name, Some(role));
            values.iter().try_for_each(|values| fill(path, &mut column, values))?;
            columns.push(column);
        }
        columns::check_twins(&columns).map_err(fail)?;
    }
    columns::check(&columns).map_err(fail)?;
    let mut table = columns::assemble(path, columns)?;
    if let Some(edges) = edges {
        table.periodic_box = Some(xyz::box_edges(&edges.to_f64(), table.dimension).map_err(fail)?);
    }
    table.notices.extend(notices);
    Ok(table)
}
