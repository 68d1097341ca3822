//! The tests of `quod-its`.

mod bounds;
mod generate;
mod random;
mod reading;
mod runs;
mod shapes;
