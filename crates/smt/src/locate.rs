//! Finds the solver's binary.

use std::env;
use std::path::{Path, PathBuf};

use quod_report::Diagnostic;

/// Looks in `QUOD_Z3`, beside the running binary, in the checkout that built it, then on `PATH`.
pub fn locate() -> Result<PathBuf, Diagnostic> {
    const HOW: &str = "in quod's checkout run `cargo xtask solver`; elsewhere run `pip install z3-solver`, or set \
                       QUOD_Z3 to a z3 binary";
    if let Some(named) = env::var_os("QUOD_Z3").filter(|named| !named.is_empty()).map(PathBuf::from) {
        if named.is_file() {
            return Ok(named);
        }
        return Err(
            Diagnostic::general(format!("QUOD_Z3 is {}, which is not a file", named.display())).hint(HOW)
        );
    }
    let binary = env::current_exe().unwrap_or_default();
    let beside = binary.parent().map(Path::to_path_buf);
    let target = binary.ancestors().find(|folder| folder.ends_with("target"));
    let in_checkout = target.map(|target| target.with_file_name(".solver/bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).filter(|folder| folder.is_absolute());
    let mut candidates = beside.into_iter().chain(in_checkout).chain(on_path).map(|folder| folder.join("z3"));
    candidates
        .find(|z3| z3.is_file())
        .ok_or_else(|| Diagnostic::general("cannot find the Z3 solver").hint(HOW))
}
