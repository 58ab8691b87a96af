//! Sums in which each group of targets meets only the sources on its list.

use rayon::prelude::*;

use super::packed::GROUP;
use super::probe::Form;
use super::problem::{Fold, Problem, Tile};
use super::wide::Wide;
use crate::lanes::Aligned;
use crate::pairs::RowSlices;
use crate::pairs::lists::{Lists, Reach};
use crate::program::Side;

/// Targets that share a list: the widest compiled pack. More would make the lists longer.
const TARGETS: usize = 64;

/// Each target's sum, for one system with at least one row a side: `[targets, outputs]`.
pub fn sum_listed<E: Form>(
    problem: &Problem<'_>,
    tables: [RowSlices<'_, E>; 2],
    reach: Reach,
) -> Result<Vec<E>, String> {
    let Problem { layout, skip_self, .. } = *problem;
    let lists = Lists::new(reach, layout, tables, skip_self, TARGETS)?;
    let ([target_width, width], outputs) =
        (layout.widths(), problem.trace.program.outputs(Side::Target));
    let wide = Wide::of(problem);
    let mut grouped = vec![E::default(); tables[0].rows * outputs];
    let groups = grouped.par_chunks_mut(TARGETS * outputs).zip(lists.order().par_chunks(TARGETS));
    let buffers = || {
        (Vec::new(), Vec::new(), Aligned::zeros(GROUP * target_width), vec![0.0; GROUP * outputs])
    };
    groups.enumerate().with_min_len(4).for_each_init(
        buffers,
        |(list, sources, targets, totals), (group, (sums, rows))| {
            list.clear();
            lists.append(group, list);
            gather(lists.rows(), width, list, sources);
            for (lane, &row) in rows.iter().enumerate() {
                let values = tables[0].row(row as usize, layout.dimension, target_width);
                values
                    .enumerate()
                    .for_each(|(column, value)| targets[column * GROUP + lane] = value);
            }
            totals.fill(0.0);
            let (target_rows, source_rows) = (0..rows.len(), 0..list.len());
            Tile {
                problem,
                wide: wide.as_ref(),
                outputs,
                targets,
                target_rows,
                sources,
                source_rows,
                fold: Fold::Sum(totals),
            }
            .run();
            for (lane, sums) in sums.chunks_exact_mut(outputs).enumerate() {
                for (output, sum) in sums.iter_mut().enumerate() {
                    *sum = E::narrow(totals[output * GROUP + lane]);
                }
            }
        },
    );
    let mut result = vec![E::default(); grouped.len()];
    for (&row, sums) in lists.order().iter().zip(grouped.chunks_exact(outputs)) {
        result[row as usize * outputs..].iter_mut().zip(sums).for_each(|(to, &sum)| *to = sum);
    }
    Ok(result)
}

/// Copies the listed `rows` to the start of `to`.
fn gather<E: Form>(rows: &[E], width: usize, list: &[u32], to: &mut Vec<E>) {
    #[inline(always)]
    fn copy<E: Copy>(rows: &[E], width: usize, list: &[u32], to: &mut [E]) {
        for (at, &row) in list.iter().enumerate() {
            to[at * width..][..width].copy_from_slice(&rows[row as usize * width..][..width]);
        }
    }
    to.resize(to.len().max(list.len() * width), E::default());
    // A copy of a constant length is no call.
    match width {
        3 => copy(rows, 3, list, to),
        4 => copy(rows, 4, list, to),
        _ => copy(rows, width, list, to),
    }
}
