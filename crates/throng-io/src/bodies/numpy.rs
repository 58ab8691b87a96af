//! Reads bodies from `.npy` and `.npz` files.

use std::path::Path;

use super::columns::{self, Column};
use super::role::Role;
use super::{MAX_BODIES, MAX_COLUMNS, Table, cell, header};
use crate::FileError;
use crate::array::{Array, Npz, read_npy};
use crate::text::quoted;

pub(super) fn read_table(path: &Path, names: Option<&[String]>) -> Result<Table, FileError> {
    whole_table(path, &read_npy(path)?, names)
}

fn whole_table(path: &Path, array: &Array, names: Option<&[String]>) -> Result<Table, FileError> {
    let &[_, width] = array.shape() else {
        let cause =
            format!("the shape is {:?}, but must be [n, 7]: m x y z vx vy vz", array.shape());
        return Err(FileError::invalid(path, cause));
    };
    let fail = |cause: String| FileError::invalid(path, cause);
    let advise = |error: FileError| match names {
        Some(_) => error,
        None => error.advising("name the columns with --columns, such as id,mass,x,y,z,vx,vy,vz"),
    };
    let mut columns = match names {
        _ if width > MAX_COLUMNS => Err(fail(columns::too_wide())),
        Some(names) => header::given(names, width).map_err(fail),
        None => header::usual(width).map_err(fail).map_err(advise),
    }?;
    for (index, column) in columns.iter_mut().enumerate() {
        let Some(values) = array.index(1, index) else { continue };
        match column.role {
            None => column.numeric = true,
            Some(role) => {
                fill(path, column, &values, None).map_err(advise)?;
                if role.is_text() {
                    column.texts = column.numbers.iter().map(f64::to_string).collect();
                }
            }
        }
    }
    let table = columns::assemble(path, columns)?;
    if names.is_none() {
        header::check_usual(&table).map_err(|cause| advise(fail(cause.into())))?;
    }
    Ok(table)
}

/// Adds those of `values` that are `present`, or else all.
fn fill(
    path: &Path,
    column: &mut Column,
    values: &Array,
    present: Option<&[bool]>,
) -> Result<(), FileError> {
    if values.shape()[0] > MAX_BODIES {
        return Err(FileError::invalid(path, columns::too_many()));
    }
    let is_present =
        |(index, _): &(usize, f64)| present.is_none_or(|all| all.get(*index) != Some(&false));
    values.to_f64().into_iter().enumerate().filter(is_present).try_for_each(|(index, value)| {
        column.push(value).map_err(|cause| {
            FileError::invalid(path, format!("at index {index}, {cause}"))
                .at_column(&column.heading)
        })
    })
}

pub(super) fn read_archive(path: &Path, given: Option<&[String]>) -> Result<Table, FileError> {
    let fail = |cause: String| FileError::invalid(path, cause);
    let archive = Npz::open(path)?;
    let names = archive.names();
    if let [only] = &names[..]
        && Role::vector(&only.to_lowercase()).is_none()
    {
        return whole_table(path, &archive.read(only)?, given);
    } else if given.is_some() {
        return Err(fail(super::names_itself("an archive of named arrays")));
    }
    let (mut columns, mut notices, mut edges, mut count) = (Vec::new(), Vec::new(), None, None);
    let mut labels = Vec::new();
    let is_trajectory =
        ["step", "time", "masses"].iter().all(|name| names.contains(&name.to_string()))
            && archive.stored("positions").is_some_and(|(shape, _)| shape.len() == 3);
    // There, the masses may change from frame to frame, and that of an absent body is NaN.
    let at_last = |array: Array| match *array.shape() {
        [frames @ (1..), _] if is_trajectory => array.index(0, frames - 1).unwrap_or(array),
        _ => array,
    };
    let masses = is_trajectory.then(|| archive.read("masses")).transpose()?.map(at_last);
    let present: Option<Vec<bool>> =
        masses.map(|all| all.to_f64().iter().map(|mass| !mass.is_nan()).collect());
    if present.as_ref().is_some_and(|all| all.contains(&false)) {
        notices.push("the bodies whose mass is NaN in the last frame are left out".into());
    }
    for name in &names {
        let key = name.to_lowercase();
        let (scalar, vector) =
            (Role::of(name), Role::vector(if key == "x" { "pos" } else { &key }));
        if key == "box" || key == "cell" {
            edges = Some(archive.read(name)?);
            continue;
        } else if key == "step" || scalar == Some(Role::Time) {
            continue;
        } else if let Some(role) = scalar.filter(|role| role.is_text())
            && labels.iter().all(|column: &Column| column.role != scalar)
            && let Ok(texts) = archive.read_texts(name)
        {
            let mut column = Column::new(name, Some(role));
            column.texts = texts;
            labels.push(column);
            continue;
        } else if scalar == Some(Role::System) {
            let mut column = Column::new(name, scalar);
            column.texts = archive.read(name)?.to_f64().iter().map(f64::to_string).collect();
            labels.push(column);
            continue;
        } else if scalar.is_none_or(Role::is_text) && vector.is_none() {
            notices.push(format!("the array {} is not used", quoted(name)));
            continue;
        }
        let mut array = archive.read(name)?;
        if vector.is_none() {
            array = at_last(array);
        }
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
            values
                .iter()
                .try_for_each(|values| fill(path, &mut column, values, present.as_deref()))?;
            columns.push(column);
        }
        columns::check_twins(&columns).map_err(fail)?;
    }
    columns::check(&columns).map_err(fail)?;
    for mut label in labels {
        if count.is_some_and(|(_, rows)| rows == label.texts.len()) {
            let mut present = present.iter().flatten();
            label.texts.retain(|_| present.next() != Some(&false));
            columns.push(label);
        } else {
            notices.push(format!("the array {} is not used", quoted(&label.heading)));
        }
    }
    let mut table = columns::assemble(path, columns)?;
    if let Some(edges) = edges {
        table.periodic_box = Some(cell::edges(&edges.to_f64(), table.dimension).map_err(fail)?);
    }
    table.notices.extend(notices);
    Ok(table)
}
