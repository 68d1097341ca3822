//! Runs clang on files of C and C++.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use quod_llvm::debug::{Doubt, normalised};
use quod_llvm::{Role, Unit};
use quod_report::Diagnostic;

use super::flags::meaningful;
use super::{Build, Compiled, ENTRY, Failure, NOTHING, PAUSE, RESULT, load};
use crate::{Language, files};

pub const INSTALL: &str = "install it with `sudo apt install clang`, or name one with --clang";
/// Level 1 gives lifetimes and types of accesses, and no pass runs. The library's functions stay calls, by the names
/// that the source has for them.
const FLAGS: &str = "-S -emit-llvm -o - -Wno-everything -g -fstandalone-debug -O1 -Xclang -disable-llvm-passes -fno-builtin
    -fno-finite-loops -fno-discard-value-names -fno-stack-protector -fno-crash-diagnostics -D__NO_CTYPE -D__NO_INLINE__
    -U_FORTIFY_SOURCE -U__OPTIMIZE__";
/// An `inline` function keeps its body.
const C_FLAGS: &str = "-fgnu89-inline";
/// The library checks its indices, and gives the bodies of `std::string`'s methods.
const CPP_FLAGS: &str = "-D_GLIBCXX_ASSERTIONS";

/// Undefined behaviour that plain IR does not show. A run stops at the sanitiser's handlers, an enum gets its range, and
/// a vector tells when it shrinks. The IR does show `bool`, `null`, `pointer-overflow`, `return` and `unreachable`;
/// `object-size` and `local-bounds` need the optimiser, and `function` and `vptr` the sanitiser's runtime.
const CHECKS: &str =
    "-fsanitize=shift,array-bounds,vla-bound,integer-divide-by-zero,float-cast-overflow,builtin
    -fsanitize=alignment,nonnull-attribute,returns-nonnull-attribute -fstrict-enums
    -D_GLIBCXX_SANITIZE_VECTOR -D_GLIBCXX_SANITIZE_STD_ALLOCATOR";
/// The warnings of undefined behaviour that no check shows. As errors, they cost a second run only where there is one.
const WARNINGS: &str = "-Werror=unsequenced -Werror=varargs -Werror=undefined-reinterpret-cast
    -Werror=delete-abstract-non-virtual-dtor -ferror-limit=0";
const OVERFLOW_CHECKS: &str = "-fsanitize=signed-integer-overflow";

/// One file, as a build compiles it.
pub struct Source {
    pub file: PathBuf,
    /// Where the compiler runs, if not here.
    pub folder: Option<PathBuf>,
    pub flags: Vec<String>,
    /// By its name or its compiler's, unless a flag says otherwise.
    pub is_cpp: bool,
}

/// `clang`, or else the latest `clang-N`.
pub fn locate() -> OsString {
    let folders = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    if folders.iter().any(|folder| folder.join("clang").is_file()) {
        return "clang".into();
    }
    super::opt::versions("clang").first().map_or("clang".into(), |version| format!("clang-{version}").into())
}

/// A header is compiled on its own only if nothing else is given.
pub fn files(build: &Build, files: &[PathBuf]) -> Compiled<Vec<Unit>> {
    let is_header = |file: &PathBuf| Language::is_header(file);
    let (ir, mut code): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| Language::of(file) == Some(Language::Llvm));
    if !code.iter().all(|file| is_header(file)) {
        code.retain(|file| !is_header(file));
    }
    let source = |file: &PathBuf| Source {
        file: file.clone(),
        folder: None,
        flags: vec![],
        is_cpp: Language::of(file) == Some(Language::Cpp),
    };
    let mut units = sources(build, &code.into_iter().map(source).collect::<Vec<_>>())?;
    for file in ir {
        units.push(load(&file.display().to_string(), files::read(file)?, Role::Ir)?);
    }
    Ok(units)
}

/// A call is compiled with the file that defines a function that it names, so it sees that file's types and `static`s.
pub fn sources(build: &Build, sources: &[Source]) -> Compiled<Vec<Unit>> {
    // The compiler may run in another folder.
    let chosen =
        build.compilers.clang.as_deref().map(|path| {
            if path.components().count() > 1 { std::path::absolute(path) } else { Ok(path.into()) }
        });
    let clang = Clang { build, program: chosen.transpose()?.map_or_else(locate, PathBuf::into_os_string) };
    if let ([only], Some(call)) = (sources, build.call) {
        return Ok(vec![clang.with_call(only, call)?]);
    }
    let units = build.run.map(sources, |source| clang.compile(source, None));
    let mut units = units.into_iter().collect::<Compiled<Vec<_>>>()?;
    if let Some(call) = build.call.filter(|_| !units.is_empty()) {
        let home = home(&units, call)?;
        units[home] = clang.with_call(&sources[home], call)?;
    }
    Ok(units)
}

/// The position of the file that defines the first function that the call names.
fn home(units: &[Unit], call: &str) -> Result<usize, Diagnostic> {
    for word in call.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()) {
        let in_unit = |(position, Unit { module, .. }): (usize, &Unit)| {
            let named = module
                .globals
                .iter_enumerated()
                .filter(|(_, global)| global.is_defined && global.name.contains(word));
            let mut places = named.filter_map(|(id, _)| module.definition(id));
            places
                .find(|place| place.function.rsplit('.').next() == Some(word))
                .map(|place| (position, place.file))
        };
        let found: Vec<_> = units.iter().enumerate().filter_map(in_unit).collect();
        let Some((position, file)) = found.first() else { continue };
        // A function in a header is one function, in however many files.
        return match found.iter().find(|other| other.1 != *file) {
            None => Ok(*position),
            Some((_, other)) => Err(Diagnostic::general(format!(
                "`{word}` is defined both in {} and in {}",
                file.display(),
                other.display()
            ))
            .hint("call it from a function with a name of its own")),
        };
    }
    Ok(0)
}

struct Clang<'a> {
    build: &'a Build<'a>,
    program: OsString,
}

impl Clang<'_> {
    fn is_cpp(&self, source: &Source) -> bool {
        let flags = Vec::from_iter(source.flags.iter().chain(&self.build.compilers.flags));
        let language = (0..flags.len()).rev().find_map(|at| match flags[at].strip_prefix("-x")? {
            "" => flags.get(at + 1).map(|language| language.as_str()),
            language => Some(language),
        });
        language
            .filter(|&language| language != "none")
            .map_or(source.is_cpp, |language| language.starts_with("c++"))
    }

    fn with_call(&self, source: &Source, call: &str) -> Compiled<Unit> {
        let harness = self.build.scratch.path().join("call");
        fs::write(&harness, if self.is_cpp(source) { cpp_harness(call) } else { c_harness(call) })?;
        match self.compile(source, Some(&harness)) {
            // The file's own errors are shown as they are without the call.
            Err(Failure::Rejected(name, errors)) => {
                self.compile(source, None).and(Err(Failure::Rejected(name, first_error(&errors))))
            }
            outcome => outcome,
        }
    }

    fn compile(&self, source: &Source, harness: Option<&Path>) -> Compiled<Unit> {
        match self.compile_with(source, harness, if self.build.call.is_some() { WARNINGS } else { "" }) {
            Err(Failure::Rejected(_, errors)) if errors.contains(" [-Werror,") => {
                let mut unit = self.compile_with(source, harness, "")?;
                let folder = std::path::absolute(source.folder.as_deref().unwrap_or(Path::new(".")))?;
                unit.module.doubts.extend(errors.lines().filter_map(|line| doubt(&folder, line)));
                Ok(unit)
            }
            outcome => outcome,
        }
    }

    fn compile_with(&self, source: &Source, harness: Option<&Path>, warnings: &str) -> Compiled<Unit> {
        let (mut command, is_cpp) = (Command::new(&self.program), self.is_cpp(source));
        source.folder.iter().for_each(|folder| _ = command.current_dir(folder));
        command.args(meaningful(&source.flags)?).args(meaningful(&self.build.compilers.flags)?);
        command.args(FLAGS.split_whitespace()).arg(if is_cpp { CPP_FLAGS } else { C_FLAGS });
        command.args(self.build.compilers.wraps.then_some("-fwrapv")).args(warnings.split_whitespace());
        if self.build.call.is_some() {
            let wraps = command.get_args().any(|flag| flag == "-fwrapv" || flag == "-fno-strict-overflow");
            command.args(CHECKS.split_whitespace()).args((!wraps).then_some(OVERFLOW_CHECKS));
        }
        command.args(["-x", if is_cpp { "c++" } else { "c" }]);
        match harness {
            Some(harness) => command.arg("-include").arg(&source.file).arg(harness),
            // In C++ that flag would also give every function of the library's headers.
            None => command.args((!is_cpp).then_some("-femit-all-decls")).arg("--").arg(&source.file),
        };
        let text = self.build.compiler(&mut command, INSTALL)?;
        load(&format!("the IR of {}", source.file.display()), text, Role::Source)
    }
}

/// Reads `FILE:LINE:COLUMN: error: MESSAGE [-Werror,FLAG]`.
fn doubt(folder: &Path, error: &str) -> Option<Doubt> {
    let (place, message) = error.rsplit_once(" [-Werror,")?.0.split_once(": error: ")?;
    let (file, line) = place.rsplit_once(':')?.0.rsplit_once(':')?;
    let reason = format!("clang warns of undefined behaviour: {message}");
    Some(Doubt { file: normalised(&folder.join(file)), line: line.parse().ok()?, reason })
}

/// The harness repeats the call, and so each of its errors.
fn first_error(errors: &str) -> String {
    let mut seen = 0;
    let is_first = |line: &&str| {
        seen += usize::from(line.contains(" error: ") || line.ends_with(" generated."));
        seen < 2
    };
    errors.lines().take_while(is_first).collect::<Vec<_>>().join("\n")
}

fn c_harness(call: &str) -> String {
    let call = format!("(\n#line 1 \"--call\"\n{call}\n)");
    format!(
        "#pragma clang diagnostic error \"-Wimplicit-function-declaration\"
        static void {PAUSE}(void) {{}}
        void {ENTRY}(void) {{
          typedef struct {NOTHING} {{}} {NOTHING};
          __auto_type {RESULT} = __builtin_choose_expr(
            __builtin_types_compatible_p(__typeof__{call}, void), ({call}, ({NOTHING}){{}}), {call});
          {PAUSE}();
        }}\n"
    )
}

/// An overloaded comma keeps the value on its left, and `void` cannot be its operand.
fn cpp_harness(call: &str) -> String {
    format!(
        "static void {PAUSE}() {{}}
        struct {NOTHING} {{}};
        template <class T> T&& operator,(T&& value, {NOTHING}) {{ return static_cast<T&&>(value); }}
        template <class T> void quod_keep(T&& {RESULT}) {{ {PAUSE}(); }}
        void {ENTRY}() {{ quod_keep(((\n#line 1 \"--call\"\n{call}\n), {NOTHING}())); }}\n"
    )
}
