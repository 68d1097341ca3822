//! What programs that use quod's contracts, tasks and draws are compiled with.

/// `quod.scala`
pub const SCALA: &str = include_str!("../../../library/quod.scala");
/// `quod.h`
pub const C_HEADER: &str = include_str!("../../../library/quod.h");
/// The root file of the crate `quod`.
pub const RUST_CRATE: &str = include_str!("../../../library/quod.rs");
