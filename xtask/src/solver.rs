//! Installs the Z3 binary that its makers publish in the `z3-solver` wheel.

use std::fs;
use std::path::Path;
use std::process::Command;

pub fn install(checkout: &Path) -> Result<(), String> {
    let requirement = pinned_requirement(checkout)?;
    let folder = checkout.join(".solver");
    let stamp = folder.join("requirement");
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == requirement) {
        return Ok(());
    }
    eprintln!("Installing {requirement} in .solver/");
    let status = Command::new("python3")
        .args(["-m", "pip", "install", "--quiet", "--no-deps", "--upgrade", "--only-binary", ":all:"])
        .args([&requirement, "--target"])
        .arg(&folder)
        .envs([("PIP_ROOT_USER_ACTION", "ignore"), ("PIP_DISABLE_PIP_VERSION_CHECK", "1")])
        .status()
        .map_err(|error| format!("cannot run python3, which installs the solver: {error}"))?;
    if !status.success() {
        return Err(format!("`python3 -m pip` could not install {requirement}"));
    }
    fs::write(&stamp, requirement).map_err(|error| format!("cannot write {}: {error}", stamp.display()))
}

fn pinned_requirement(checkout: &Path) -> Result<String, String> {
    let project = fs::read_to_string(checkout.join("pyproject.toml"))
        .map_err(|error| format!("cannot read pyproject.toml: {error}"))?;
    let requirement = project.split('"').find(|quoted| quoted.starts_with("z3-solver=="));
    requirement.map(String::from).ok_or_else(|| "pyproject.toml does not pin z3-solver".into())
}
