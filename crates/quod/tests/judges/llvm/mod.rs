//! Generated and mutated IR, against `opt`.
