//! The tests of `quod-its`.

mod generate;
mod random;
mod runs;
