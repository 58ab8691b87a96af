//! Any function of a row, run on all rows in one fused pass.
//!
//! Choose the [`Rows`], map a formula over them, and collect or reduce the result:
//!
//! ```
//! use throng::prelude::*;
//!
//! let velocities = Tensor::<Cpu, 2>::from_data([[3.0, 4.0], [5.0, 12.0]], &Default::default());
//! let speeds = Rows::new(velocities)?.map_fn(|[vx, vy]| vx.hypot(vy));
//! assert_eq!(speeds.collect()?.into_data().iter::<f32>().collect::<Vec<_>>(), [5.0, 13.0]);
//! assert_eq!(speeds.mean()?.into_scalar(), 9.0);
//! # Ok::<(), throng::Error>(())
//! ```

mod applied;
mod columns;
mod mapped;
mod set;

use applied::Applied;
pub use columns::Columns;
pub use mapped::{MappedRows, Outputs};
pub use set::Rows;

pub use crate::parameters::Parameters;

/// See [`precompiled`](mod@crate::precompiled).
pub(crate) fn doors<B: crate::ThrongBackend>() -> Vec<*const ()> {
    crate::precompiled::addresses![
        Rows::<B>::build,
        Rows::<B>::with_array_as_table,
        Applied::<B>::split,
        Applied::<B>::vectors,
        Applied::<B>::write,
        Applied::<B>::statistics,
        Applied::<B>::extremes,
        Applied::<B>::histogram,
        crate::slices::from_bytes::<B>,
    ]
}
