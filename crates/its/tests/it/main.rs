//! The tests of `quod-its`.

mod bounds;
mod generate;
mod large;
mod random;
mod reading;
mod runs;
mod shapes;
