//! What a usage profile in C or in Rust is compiled with.

/// `quod.h`
pub const C_HEADER: &str = include_str!("../../../library/quod.h");
/// The root file of the crate `quod`.
pub const RUST_CRATE: &str = include_str!("../../../library/quod.rs");
