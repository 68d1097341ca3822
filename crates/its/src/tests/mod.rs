//! The tests that need to see certificates. They share the generator and the brute force of `tests/it`.

mod corrupted;
#[path = "../../tests/it/generate.rs"]
mod generate;
mod refusals;
#[path = "../../tests/it/runs.rs"]
mod runs;
