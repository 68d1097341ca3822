//! Runs Cargo on a package, with a wrapper around rustc that makes each crate leave its IR.
//!
//! The package is built in a view of its tree, so a lock file is made or changed only there. Build scripts and
//! procedural macros run, as in any build.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use quod_llvm::{Role, Unit};
use quod_report::Diagnostic;
use serde::Deserialize;

use super::instances::Instances;
use super::{Build, Compiled, cache_folder, load, overlay, process, rustc};
use crate::cache::hash;
use crate::files;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    src_path: PathBuf,
}

#[derive(Deserialize)]
struct Artifact {
    target: Target,
    filenames: Vec<PathBuf>,
}

fn cargo(folder: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(folder).arg("--quiet");
    command
}

/// The binary that `--bin` names, or else the crate that holds the file that is asked about, the library, or the first binary.
fn root_target(build: &Build, manifest: &Path, folder: &Path) -> Compiled<Target> {
    let mut command = cargo(folder);
    command.args(["metadata", "--no-deps", "--format-version=1"]);
    let text = process::run(&mut command, rustc::INSTALL, &build.run.deadline())?;
    let Metadata { packages } =
        serde_json::from_str(&text).map_err(|error| files::cannot_read(manifest, error))?;
    let Some(package) = packages.into_iter().find(|package| package.manifest_path == manifest) else {
        let error = Diagnostic::general(format!("{} is a workspace, and no package", folder.display()));
        return Err(error.hint("give the folder of one of its members").into());
    };
    let flags = &build.compilers.flags;
    let named = flags.windows(2).find(|pair| pair[0] == "--bin").map(|pair| &*pair[1]);
    let named = named.or(flags.iter().find_map(|flag| flag.strip_prefix("--bin=")));
    let is_root = |target: &Target| match named {
        Some(name) => target.kind == ["bin"] && target.name == name,
        None => target.kind.iter().any(|kind| kind == "bin" || kind.ends_with("lib")),
    };
    let lacks_file = |target: &Target| {
        let Some(file) = build.compilers.file.as_ref().and_then(|file| file.canonicalize().ok()) else {
            return false;
        };
        !quod_generics::modules(&target.src_path)
            .iter()
            .any(|it| it.file.canonicalize().is_ok_and(|own| own == file))
    };
    let holder = package.targets.iter().filter(|it| !lacks_file(it)).min_by_key(|it| !is_root(it));
    if let Some(other) = holder.filter(|it| build.compilers.file.is_some() && !is_root(it)) {
        let error =
            Diagnostic::general(format!("`{}` is neither the package's library nor a binary", other.name));
        return Err(error.hint("quod does not check examples, tests, benchmarks and build scripts").into());
    }
    let root =
        package.targets.into_iter().filter(is_root).min_by_key(|it| (lacks_file(it), it.kind == ["bin"]));
    Ok(root.ok_or_else(|| files::cannot_read(manifest, "the package has no such library or binary"))?)
}

/// A package, and the folder in which it is built. The same paths each time let Cargo keep the dependencies.
struct Workshop<'a> {
    build: &'a Build<'a>,
    manifest: &'a Path,
    root: Target,
    version: String,
    home: PathBuf,
    _lock: File,
}

impl<'a> Workshop<'a> {
    /// `manifest` is canonical. Each crate is compiled with `flags`.
    fn open(build: &'a Build, manifest: &'a Path, mut flags: Vec<String>) -> Compiled<Workshop<'a>> {
        let folder = manifest.parent().unwrap_or(manifest);
        let (root, version) = (root_target(build, manifest, folder)?, rustc::version(build, folder)?);
        flags.extend(build.compilers.wraps.then(|| rustc::WRAPS.into()));
        flags.extend(build.compilers.keeps_branches.then(|| rustc::KEEPS_BRANCHES.into()));
        let key = format!("cargo-{:016x}", hash((manifest, &flags)));
        let home = cache_folder().unwrap_or_else(|| build.scratch.path().into()).join(key);
        fs::create_dir_all(&home)?;
        let lock = File::create(home.join("lock"))?;
        lock.lock()?;
        flags.extend(rustc::remapping(&home.join("view"), &home.join("--call")));
        flags.push(format!("-Cincremental={}", home.join("incremental").display()));
        write_wrapper(&home.join("wrapper"), &flags)?;
        Ok(Workshop { build, manifest, root, version, home, _lock: lock })
    }

    fn root_file(&self) -> PathBuf {
        quod_llvm::debug::normalised(&self.root.src_path)
    }

    /// Gives Cargo's messages.
    fn check(&self, additions: &overlay::Additions) -> Compiled<String> {
        let (view, root) = (self.home.join("view"), &self.root);
        overlay::create(&view, additions)?;
        let mut command = cargo(self.manifest.parent().unwrap_or(self.manifest));
        command
            .args(["check", "--message-format=json-render-diagnostics", "--manifest-path"])
            .arg(overlay::within(&view, self.manifest));
        command.args(if root.kind == ["bin"] { vec!["--bin", &root.name] } else { vec!["--lib"] });
        // With a target, build scripts and macros are compiled apart, and the wrapper leaves them alone.
        command.arg("--target").args(self.version.lines().find_map(|line| line.strip_prefix("host: ")));
        command.arg("--target-dir").arg(self.home.join("target")).args(&self.build.compilers.flags);
        command.env("RUSTC_WRAPPER", self.home.join("wrapper")).env("CARGO_INCREMENTAL", "0");
        process::run(&mut command, rustc::INSTALL, &self.build.run.deadline())
    }

    fn check_alone(&self) -> Compiled<String> {
        self.check(&overlay::at_end(&self.root_file(), String::new()))
    }
}

/// The IR and the name of each crate in Cargo's messages, the root last.
fn modules(messages: &str) -> Vec<(PathBuf, String)> {
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    artifacts
        .filter_map(|artifact| Some((ir_beside(artifact.filenames.first()?)?, artifact.target.name)))
        .collect()
}

/// `manifest` is canonical.
pub fn package(build: &Build, manifest: &Path, instances: Option<&mut Instances>) -> Compiled<Vec<Unit>> {
    let flags = rustc::FLAGS.split_whitespace().chain(rustc::checks(build.compilers));
    let flags = flags.chain(build.call.is_none().then_some("-Clink-dead-code"));
    let shop = Workshop::open(build, manifest, flags.map(String::from).collect())?;
    let (root, check, alone) = (shop.root_file(), |added: &_| shop.check(added), || shop.check_alone());
    let messages = match (build.call, instances) {
        (Some(call), _) => {
            rustc::with_call(build.compilers, &root, (call, &shop.home.join("--call")), check, alone)
        }
        (None, Some(instances)) => {
            instances.compile(build.compilers, &root, &shop.home, check)?.map_or_else(alone, Ok)
        }
        (None, None) => alone(),
    }?;
    let load = |(path, name): &(PathBuf, String)| {
        load(&format!("the IR of {name}"), files::read(path)?, Role::Source)
    };
    build.run.map(&modules(&messages), load).into_iter().collect()
}

/// The root file of a package, and the IR of its crate alone.
pub fn root_crate(build: &Build, manifest: &Path, flags: &str) -> Compiled<(PathBuf, String)> {
    let shop = Workshop::open(build, manifest, flags.split(' ').map(String::from).collect())?;
    let ir =
        modules(&shop.check_alone()?).pop().ok_or_else(|| files::cannot_read(manifest, "it leaves no IR"))?;
    Ok((shop.root_file(), files::read(&ir.0)?))
}

/// `deps/libname-hash.rmeta` has `deps/name-hash.ll`, unless it is for the host.
fn ir_beside(metadata: &Path) -> Option<PathBuf> {
    let stem = metadata.file_stem()?.to_str()?.strip_prefix("lib")?;
    Some(metadata.with_file_name(format!("{stem}.ll"))).filter(|path| path.is_file())
}

/// A wrapper, unlike `RUSTFLAGS`, leaves the flags of the user's configuration in place. Lints are capped so that the
/// added code breaks none, and Cargo caps those of dependencies itself.
fn write_wrapper(path: &Path, flags: &[String]) -> Compiled<()> {
    // Only for these commands, since build scripts that see it turn on unstable features.
    let is_unstable = flags.iter().any(|flag| flag == rustc::KEEPS_BRANCHES);
    let set = if is_unstable { format!("export {}=1; ", rustc::UNSTABLE) } else { String::new() };
    let flags = shlex::try_join(flags.iter().map(String::as_str)).map_err(std::io::Error::other)?;
    let script = format!(
        "#!/bin/sh
        case \" $* \" in
        *' --print'*) exec \"$@\" ;;
        *' --target '*' --cap-lints '*) {set}exec \"$@\" {flags} ;;
        *' --target '*) {set}exec \"$@\" {flags} --cap-lints=allow ;;
        esac
        exec \"$@\"\n"
    );
    fs::write(path, script)?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}
