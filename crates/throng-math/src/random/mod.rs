//! Counter-based random numbers: every value is a pure function of a key and an index.

mod key;
mod philox;

pub use key::{Key, KeyRng, Stream};
pub use philox::{KEY_STEPS, KNOWN_ANSWERS, MULTIPLIERS, ROUNDS, philox};
