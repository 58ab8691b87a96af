//! Telling by their times whether a formula's compiled loop has lost its vector instructions.

use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use crate::lanes::Isa;

/// One compiled loop.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Race {
    /// The name of the formula's type.
    pub code: &'static str,
    pub isa: Isa,
    pub double: bool,
    /// Whatever else the code has several loops for.
    pub variant: [usize; 2],
}

static VERDICTS: RwLock<Vec<(Race, bool)>> = RwLock::new(Vec::new());

/// Whether the loop is kept, if it has been timed.
pub(crate) fn verdict(race: Race) -> Option<bool> {
    let verdicts = VERDICTS.read().unwrap_or_else(PoisonError::into_inner);
    verdicts.iter().find(|(known, _)| *known == race).map(|&(_, kept)| kept)
}

/// Whether the loop is kept. The first call finds out, with `time` as for [`keeps_compiled`].
pub(crate) fn verdict_or_run(race: Race, time: impl FnMut(bool) -> Duration) -> bool {
    verdict(race).unwrap_or_else(|| {
        let kept = keeps_compiled(8, time);
        VERDICTS.write().unwrap_or_else(PoisonError::into_inner).push((race, kept));
        kept
    })
}

/// A loop that lost them is several times slower than the interpreter, so a near thing is noise.
const MARGIN: f64 = 1.5;

/// Whether to keep the compiled loop. `time` runs it if given `true`, and otherwise the interpreter.
///
/// The two take turns, so that a slow spell of the machine falls on both, and one fair showing in
/// all the `rounds` is enough.
pub(crate) fn keeps_compiled(rounds: usize, mut time: impl FnMut(bool) -> Duration) -> bool {
    let mut interpreted = time(false);
    (0..rounds).any(|_| {
        interpreted = interpreted.min(time(false));
        time(true).div_duration_f64(interpreted.max(Duration::from_nanos(1))) <= MARGIN
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdict if the loop takes `compiled` µs to the interpreter's 10, and run i is `slowed(i)` times slower.
    fn verdict(compiled: u64, slowed: impl Fn(usize) -> u64) -> bool {
        let mut run = 0;
        keeps_compiled(8, |first| {
            run += 1;
            Duration::from_micros(slowed(run) * if first { compiled } else { 10 })
        })
    }

    #[test]
    fn a_slow_spell_changes_no_verdict() {
        for start in 0..20 {
            let spell = |run| if (start..start + 10).contains(&run) { 4 } else { 1 };
            assert!(verdict(6, spell));
            assert!(!verdict(100, spell));
        }
    }
}
