//! From C, C++ and Rust to a linked program of LLVM IR, through the user's own compiler.
//!
//! Nothing is optimised, so undefined behaviour is still there to find, and nothing is written into the user's tree.

mod cargo;
mod clang;
mod database;
mod flags;
mod instances;
pub mod opt;
mod overlay;
mod process;
mod rustc;
mod sandbox;

use std::path::{Path, PathBuf};
use std::{env, io};

use quod_llvm::{Module, Program, Role, Unit};
use quod_report::{Diagnostic, Run, Sources};

use self::instances::Instances;
pub use self::instances::{Generic, is_added};
pub use self::rustc::rust_library;
pub use self::sandbox::Sandbox;
use crate::request::{Compilers, Input};
use crate::{Language, files};

/// In the code that makes a call: the function that does, the one that it calls when it has the result, and the
/// variable that then holds it.
pub const ENTRY: &str = "quod_call";
pub const PAUSE: &str = "quod_pause";
pub const RESULT: &str = "quod_value";
/// The type that stands for `void` there, and the function that flushes Rust's standard output.
pub const NOTHING: &str = "quod_void";
pub const FLUSH: &str = "quod_flush";

/// What a result assumes of code that can have undefined behaviour. The manual lists the kinds.
pub const NOTHING_HIDDEN: &str =
    "no undefined behaviour of a kind that compiled code hides, such as type punning";

/// Why there is no program.
#[derive(Debug)]
pub enum Failure {
    /// The input is bad, or a compiler is missing.
    Bad(Diagnostic),
    /// A compiler, and the errors that it printed.
    Rejected(String, String),
    /// A limit was reached, with the whole reason.
    Expired(String),
}

impl Failure {
    /// Whether rustc has refused the use of a private item, method or field.
    pub fn is_of_privacy(&self) -> bool {
        const CODES: [&str; 4] = ["[E0603]", "[E0624]", "[E0616]", "[E0451]"];
        matches!(self, Failure::Rejected(_, errors) if CODES.iter().any(|code| errors.contains(code)))
    }
}

pub type Compiled<T> = Result<T, Failure>;

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Failure {
        Failure::Bad(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        Diagnostic::general(format!("cannot prepare the compiler's files: {error}")).into()
    }
}

impl From<Failure> for Diagnostic {
    fn from(failure: Failure) -> Diagnostic {
        match failure {
            Failure::Bad(error) => error,
            Failure::Rejected(compiler, errors) => {
                Diagnostic::general(format!("{compiler} failed")).quoting(errors)
            }
            Failure::Expired(reason) => Diagnostic::general(reason),
        }
    }
}

/// What some inputs are, if a compiler or a linker must make a program of them.
#[derive(Debug, PartialEq)]
pub enum Project {
    /// Files of C or C++, or of IR.
    Files(Vec<PathBuf>),
    /// A `compile_commands.json`.
    Database(PathBuf),
    /// The root file of a crate.
    Crate(PathBuf),
    /// A `Cargo.toml`.
    Package(PathBuf),
}

pub const MANIFEST: &str = "Cargo.toml";
const DATABASE: &str = "compile_commands.json";

impl Project {
    /// `None` for Scala.
    pub fn of(inputs: &[Input]) -> Result<Option<Project>, Diagnostic> {
        let path = |input: &Input| if let Input::Path(path) = input { Some(path.clone()) } else { None };
        let Some(paths) = inputs.iter().map(path).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let named = |path: &PathBuf, name| {
            Some(if path.is_dir() { path.join(name) } else { path.clone() })
                .filter(|file| file.ends_with(name) && (file == path || file.is_file()))
        };
        let whole = |path: &PathBuf| {
            let root = (Language::of(path) == Some(Language::Rust)).then(|| Project::Crate(path.clone()));
            root.or(named(path, MANIFEST).map(Project::Package))
                .or(named(path, DATABASE).map(Project::Database))
        };
        if let Some((path, project)) = paths.iter().find_map(|path| Some((path, whole(path)?))) {
            let hint = "give a crate's root file, a package's folder or a compilation database, and nothing beside it";
            let crowded = || Diagnostic::general(format!("{} is a whole program", path.display())).hint(hint);
            return if paths.len() == 1 { Ok(Some(project)) } else { Err(crowded()) };
        }
        let languages = [Language::C, Language::Cpp, Language::Llvm];
        let is_native = |path: &PathBuf| Language::of(path).is_some_and(|found| languages.contains(&found));
        // A folder with any Scala in it is a Scala program.
        let has_scala =
            |input: &Input| files::expand(std::slice::from_ref(input), &[Language::Scala]).is_ok();
        let is_native_folder = |input: &Input| files::is_folder(input) && !has_scala(input);
        if !paths.iter().any(is_native) && !inputs.iter().any(is_native_folder) {
            return Ok(None);
        }
        let Ok(found) = files::expand(inputs, &languages[..2]) else { return Ok(None) };
        let found: Vec<PathBuf> = found.iter().filter_map(path).collect();
        match found.iter().find(|path| !is_native(path)) {
            Some(other) => {
                Err(Diagnostic::general(format!("{} cannot be linked with C or LLVM IR", other.display())))
            }
            None => Ok(Some(Project::Files(found))),
        }
    }

    /// Whether a compiler reads a call, or else the program is only IR.
    pub fn has_source(&self) -> bool {
        !matches!(self, Project::Files(files) if files.iter().all(|file| Language::of(file) == Some(Language::Llvm)))
    }

    /// The files that the user named.
    pub fn files(&self) -> &[PathBuf] {
        match self {
            Project::Files(files) => files,
            Project::Database(file) | Project::Crate(file) | Project::Package(file) => {
                std::slice::from_ref(file)
            }
        }
    }

    /// With a `call`, the program has an [`ENTRY`] that makes it.
    pub fn compile(&self, compilers: &Compilers, call: Option<&str>, run: &Run) -> Compiled<Program> {
        self.build(compilers, call, None, run)
    }

    /// The program also has an instance of each generic function of the root crate that can have one. It has
    /// Rust's standard library if it names a function of that which has no summary.
    pub fn compile_with_instances(
        &self,
        compilers: &Compilers,
        run: &Run,
        has_summary: &dyn Fn(&str) -> bool,
    ) -> Compiled<(Program, Vec<Generic>)> {
        let mut instances = Instances::default();
        let mut program = self.build(compilers, None, Some(&mut instances), run)?;
        if let Project::Crate(file) | Project::Package(file) = self
            && rustc::lacks_std(&program, has_summary)
        {
            let build = Build { compilers, call: None, run, scratch: compilers.scratch()? };
            let folder =
                if matches!(self, Project::Package(_)) { file.with_file_name(".") } else { ".".into() };
            let mut units = program.units.raw;
            units.push(rustc::standard_library(&build, &folder)?);
            program = Program::link(units).map_err(Diagnostic::general)?;
        }
        let generics = instances.find(&program);
        Ok((program, generics))
    }

    fn build(
        &self,
        compilers: &Compilers,
        call: Option<&str>,
        instances: Option<&mut Instances>,
        run: &Run,
    ) -> Compiled<Program> {
        for file in self.files() {
            std::fs::File::open(file).map_err(|error| files::cannot_read(file, error))?;
        }
        let build = Build { compilers, call, run, scratch: compilers.scratch()? };
        let units = match self {
            Project::Files(files) => clang::files(&build, files)?,
            Project::Database(file) => clang::sources(&build, &database::read(file)?)?,
            Project::Crate(root) => {
                rustc::with_std(&build, Path::new("."), || rustc::lone_crate(&build, root, instances))?
            }
            Project::Package(manifest) => {
                let manifest = manifest.canonicalize()?;
                rustc::with_std(&build, manifest.parent().unwrap_or(&manifest), || {
                    cargo::package(&build, &manifest, instances)
                })?
            }
        };
        Ok(Program::link(units).map_err(Diagnostic::general)?)
    }
}

/// What a file that an editor has open is part of: the nearest package, or a compilation database that names it.
pub fn project_around(file: &Path) -> Option<PathBuf> {
    let opens_package = |line: &str| {
        ["[package]", "package."]
            .iter()
            .any(|it| line.replace([' ', '\t'], "").contains(it) && !line.contains("workspace"))
    };
    let is_package = |path: &PathBuf| files::read(path).is_ok_and(|text| text.lines().any(opens_package));
    let (folders, whole) = (file.ancestors().skip(1), file.canonicalize().ok());
    let is_it = |it: &clang::Source| {
        it.folder
            .clone()
            .unwrap_or_default()
            .join(&it.file)
            .canonicalize()
            .is_ok_and(|own| Some(own) == whole)
    };
    match Language::of(file)? {
        Language::Rust => folders.map(|folder| folder.join(MANIFEST)).find(is_package),
        _ => folders
            .flat_map(|folder| [folder.join(DATABASE), folder.join("build").join(DATABASE)])
            .find(|path| path.is_file() && database::read(path).is_ok_and(|all| all.iter().any(is_it))),
    }
}

/// The file by which rustup would take a rustc from a folder of the project, for a compiler that starts here.
pub fn own_toolchain() -> Option<PathBuf> {
    let here = env::current_dir().ok()?;
    let mut files = here
        .ancestors()
        .flat_map(|folder| ["rust-toolchain", "rust-toolchain.toml"].map(|name| folder.join(name)));
    files.find(|file| {
        files::read(file).is_ok_and(|text| {
            text.lines().any(|line| !line.trim_start().starts_with('#') && line.contains(['/', '\\']))
        })
    })
}

/// The program of some C, C++, Rust or LLVM IR, with every function that it defines.
pub fn compile(inputs: &[Input], compilers: &Compilers, run: &Run) -> Result<Program, Diagnostic> {
    let project = Project::of(inputs)?
        .ok_or_else(|| Diagnostic::general("there is no C, C++, Rust or LLVM IR here"))?;
    Ok(project.compile(compilers, None, run)?)
}

/// What every compiler's run shares.
struct Build<'a> {
    compilers: &'a Compilers,
    call: Option<&'a str>,
    run: &'a Run,
    scratch: tempfile::TempDir,
}

impl Build<'_> {
    /// Runs a compiler on the user's code.
    fn compiler(&self, command: &mut std::process::Command, install: &str) -> Compiled<String> {
        match &self.compilers.sandbox {
            Some(sandbox) => sandbox.run(command, install, &self.run.deadline()),
            None => process::run(command, install, &self.run.deadline()),
        }
    }
}

impl Compilers {
    /// Runs quod's own reading of the files that a program names, which a sandbox confines as it does the compiler.
    fn reading<T: Send>(&self, work: impl FnOnce() -> T + Send) -> io::Result<T> {
        match &self.sandbox {
            Some(sandbox) => sandbox.confined(&[], work).map_err(io::Error::other),
            None => Ok(work()),
        }
    }

    /// A new folder whose files a compiler can read and write.
    pub(crate) fn scratch(&self) -> io::Result<tempfile::TempDir> {
        tempfile::tempdir_in(
            self.sandbox.as_ref().map_or_else(env::temp_dir, |sandbox| sandbox.folder.clone()),
        )
    }
}

/// The IR is no part of the request's sources, since nothing is shown in its terms.
fn load(name: &str, text: String, role: Role) -> Compiled<Unit> {
    let _span = tracing::info_span!("load", name, bytes = text.len()).entered();
    if text.len() as u64 > Sources::MAX_FILE_BYTES {
        return Err(Diagnostic::general(format!(
            "{name} is larger than {} MB",
            Sources::MAX_FILE_BYTES >> 20
        ))
        .into());
    }
    let mut sources = Sources::default();
    let file = sources.add(name, text);
    let module = Module::read(&sources, file)
        .map_err(|problem| Diagnostic::general(problem.describe(&sources[file])))?;
    Ok(Unit { module, role })
}

/// Where quod keeps what it can make again.
fn cache_folder() -> Option<PathBuf> {
    let usual = || env::home_dir().map(|home| home.join(".cache"));
    let folder = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(usual)?
        .join("quod");
    std::fs::create_dir_all(&folder).ok().map(|()| folder)
}
