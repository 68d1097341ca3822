//! Writes counterexamples in C, C++ or Rust as tests that the user's own compiler runs.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use quod_report::{Diagnostic, Finding, Run, Sources};

use crate::compile::Project;
use crate::request::{Analysis, Compilers, Request};
use crate::{Language, files};

/// The first line of each test. A file that starts otherwise is the user's, and is never replaced.
const MARK: &str = "// Written by quod. Each test fails until its fault is mended.";
/// How long a call may take before a test takes it to be endless.
const PATIENCE_SECONDS: u32 = 5;

/// A run that fails or never ends.
#[derive(Clone, Debug)]
pub struct Counterexample {
    /// The function that it is about, and the file of that.
    pub(crate) function: String,
    pub(crate) file: PathBuf,
    /// An expression in the crate's root, or at the end of that file.
    pub(crate) call: String,
    /// What the draws of `quod.h` or the crate `quod` give, in order.
    pub(crate) draws: Vec<String>,
    pub(crate) is_endless: bool,
    /// What happens, in words.
    pub(crate) story: String,
}

impl Counterexample {
    /// One in the function of a finding, with no draws.
    pub(crate) fn of(finding: &Finding, call: String, story: String) -> Counterexample {
        let (function, file) = (finding.name.clone(), (&finding.file).into());
        Counterexample { function, file, call, draws: vec![], is_endless: false, story }
    }

    fn comment(&self, indent: &str) -> String {
        // In C, a backslash or its trigraph would continue the comment.
        let story: String = self.story.replace(char::is_control, " ").chars().take(400).collect();
        format!("{indent}// {}.\n", story.trim_end_matches('.'))
    }

    fn name(&self, index: usize) -> String {
        let plain = self.function.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_lowercase();
        let words: Vec<_> = plain.split('_').filter(|word| !word.is_empty()).take(6).collect();
        format!("quod_{}_{}", words.join("_"), index + 1)
    }
}

/// Writes a test for each counterexample that source code can express. Gives a word on what was left out.
pub fn write_tests(
    request: &Request,
    found: &[Counterexample],
    sources: &Sources,
    path: &Path,
    run: &Run,
) -> Result<Option<String>, Diagnostic> {
    let shown = path.display();
    let Some(project) = Project::of(&request.inputs)?.filter(Project::has_source) else {
        return Ok(Some(format!("{shown} is not written: tests are made for C, C++ and Rust")));
    };
    if path.is_file() && !files::read(path).is_ok_and(|old| old.is_empty() || old.starts_with(MARK)) {
        return Err(Diagnostic::general(format!("{shown} is left as it was, since quod did not write it")));
    }
    let is_rust = matches!(project, Project::Crate(_) | Project::Package(_));
    // The arguments of an endless run were made in memory, so they may have no spelling that is visible here.
    // Nor does the root see what is private to a module.
    let compilers = Compilers { calls_from_root: true, ..request.compilers.clone() };
    let compiles = |it: &Counterexample| {
        let failure = || project.compile(&compilers, Some(&it.call), run).err();
        match it.is_endless {
            true => failure().is_none(),
            false => !(is_rust && it.call.contains("::") && failure().is_some_and(|it| it.is_of_privacy())),
        }
    };
    let (mut kept, mut left): (Vec<_>, Vec<_>) = found.iter().partition(|it| compiles(it));
    if let Some(&first) = kept.first().filter(|_| !is_rust) {
        left.extend(kept.extract_if(.., |it| it.file != first.file));
    }
    let left: BTreeSet<_> = left.iter().map(|it| format!("`{}`", it.function)).collect();
    let left = Vec::from_iter(left).join(", ");
    if kept.is_empty() {
        let why = match found {
            [] => "only a call that fails or never ends has a test, and none was found".into(),
            _ => format!("a test cannot make the call of {left}"),
        };
        return Ok(Some(format!("{shown} is not written: {why}")));
    }
    let text = if is_rust { rust(&project, request, &kept, path) } else { c(&project, request, &kept, path) };
    files::write(sources, path, &text?)?;
    Ok((!left.is_empty()).then(|| format!("{shown} cannot make the call of {left}")))
}

/// `file` as a string in `from` names it.
fn relative(file: &Path, from: &Path) -> Result<String, Diagnostic> {
    let real = |path: &Path| {
        let folder =
            path.with_file_name(".").canonicalize().map_err(|error| files::cannot_write(from, error))?;
        Ok::<_, Diagnostic>(folder.join(path.file_name().unwrap_or_default()))
    };
    let (file, from) = (real(file)?, real(from)?);
    let path = pathdiff::diff_paths(&file, from.parent().unwrap_or(&from)).unwrap_or(file);
    let text = path.to_str().filter(|text| !text.contains(|c: char| c.is_control() || "\"\\".contains(c)));
    text.map(String::from)
        .ok_or_else(|| Diagnostic::general(format!("a test cannot name {}", path.display())))
}

/// For a comment, from which a user pastes it.
fn command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let is_plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=,./+".contains(c));
    let quoted = |word| if is_plain(word) { word.into() } else { shlex::try_quote(word).unwrap_or_default() };
    Vec::from_iter(words.into_iter().map(quoted)).join(" ").replace(char::is_control, " ")
}

fn rust(
    project: &Project,
    request: &Request,
    all: &[&Counterexample],
    path: &Path,
) -> Result<String, Diagnostic> {
    let mut tests = String::from("    #![allow(warnings)]\n    use super::*;\n");
    for (index, it) in all.iter().enumerate() {
        let _ = write!(tests, "\n{}    #[test]\n    fn {}() {{\n", it.comment("    "), it.name(index));
        if !it.draws.is_empty() {
            let _ = writeln!(tests, "        quod::replay(\"{}\");", it.draws.join(" "));
        }
        let call = format!("{}{}", it.call, if it.call.contains("//") { "\n" } else { "" });
        let declaration = format!("fn {}", it.function.rsplit('.').next().unwrap_or_default());
        let is_unsafe = |line: &str| line.split_once(&declaration).is_some_and(|it| it.0.contains("unsafe "));
        let call = match files::read(&it.file).is_ok_and(|text| text.lines().any(is_unsafe)) {
            true => format!("let _ = unsafe {{ {call} }};"),
            false => format!("let _ = {call};"),
        };
        let _ = match it.is_endless {
            true => writeln!(
                tests,
                "        extern crate std;
        let (ended, end) = std::sync::mpsc::channel();
        std::thread::spawn(move || {{
            {call}
            ended.send(())
        }});
        end.recv_timeout(std::time::Duration::from_secs({PATIENCE_SECONDS})).expect(\"the call has not returned\");
    }}"
            ),
            false => writeln!(tests, "        {call}\n    }}"),
        };
    }
    let tests = format!("#[cfg(test)]\nmod quod_tests {{\n{tests}}}\n");
    let (root, name) = (&project.files()[0], path.to_string_lossy());
    let Project::Crate(_) = project else {
        let inside = relative(path, &root.with_file_name("Cargo.toml"))?;
        let line = format!("include!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/{inside}\"));");
        return Ok(format!(
            "{MARK}\n// Add this line to the crate's root, and run `cargo test quod_tests`:\n//   {line}\n\n{tests}"
        ));
    };
    // `include!` takes no file that has inner attributes, so then the root must include the test.
    let text = files::read(root)?;
    let is_host = text.lines().any(|line| {
        ["#!", "//!", "/*!"].iter().any(|it| line.trim_start_matches('\u{feff}').starts_with(it))
    });
    let (first, main, included) = match is_host {
        true => (
            format!(
                "// Add `include!(\"{}\");` to the end of {}, and run:\n",
                relative(path, root)?,
                relative(root, root)?
            ),
            root.to_string_lossy(),
            String::new(),
        ),
        false => (String::new(), name, format!("include!(\"{}\");\n\n", relative(root, path)?)),
    };
    let flags = request.compilers.flags.iter().map(String::as_str);
    let edition = (!flags.clone().any(|flag| flag.starts_with("--edition"))).then_some("--edition=2021");
    let draws = all.iter().any(|it| !it.draws.is_empty()) || text.contains("quod::");
    let library = if draws {
        "//   quod library rust > quod.rs && rustc --edition=2021 --crate-type=lib quod.rs\n"
    } else {
        ""
    };
    // Only `prob` compiles with debug assertions.
    let is_as_released = text.contains("debug_assertions") && !matches!(request.analysis, Analysis::Prob(_));
    let words = ["rustc", "--test", "--crate-name=quod_tests"]
        .into_iter()
        .chain(edition)
        .chain(
            is_as_released
                .then_some("-Cdebug-assertions=off")
                .into_iter()
                .flat_map(|it| [it, "-Coverflow-checks=on"]),
        )
        .chain(draws.then_some("--extern=quod=libquod.rlib"));
    let compile = command(words.chain(flags).chain([&*main]));
    Ok(format!("{MARK}\n{first}{library}//   {compile} && ./quod_tests quod_tests\n\n{included}{tests}"))
}

/// What a test needs of the C library. Its headers would declare names that the user's file may have for its own.
const C_LIBRARY: &str = r#"#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
int quod_fork(void) __asm__("fork");
int quod_waitpid(int, int *, int) __asm__("waitpid");
unsigned quod_alarm(unsigned) __asm__("alarm");
void quod_exit(int) __asm__("_Exit");
int quod_dprintf(int, const char *, ...) __asm__("dprintf");
long long quod_strtoll(const char *, char **, int) __asm__("strtoll");
double quod_strtod(const char *, char **) __asm__("strtod");
"#;

/// The draws of `quod.h`, and those that make arguments.
const C_DRAWS: &str = "static const char *quod_script;
static long long quod_integer(void) { return quod_strtoll(quod_script, (char **)&quod_script, 10); }
static double quod_number(void) { return quod_strtod(quod_script, (char **)&quod_script); }
#ifdef __cplusplus
extern \"C\" {
#endif
int64_t quod_uniform_int(int64_t lo, int64_t hi) { return quod_integer(); }
int quod_nondet(int lo, int hi) { return (int)quod_integer(); }
int quod_chance(long long which) { return (int)quod_integer(); }
bool quod_flip(double p) { return quod_integer(); }
double quod_uniform(double lo, double hi) { return quod_number(); }
double quod_normal(double mean, double sd) { return quod_number(); }
double quod_exponential(double rate) { return quod_number(); }
void quod_assume(bool condition) { if (!condition) quod_exit(0); }
void quod_bytes(void *to, size_t count) { for (size_t at = 0; at < count; at++) ((char *)to)[at] = (char)quod_integer(); }
#ifdef __cplusplus
}
#endif
";

fn c(
    project: &Project,
    request: &Request,
    all: &[&Counterexample],
    path: &Path,
) -> Result<String, Diagnostic> {
    let home = Some(&all[0].file).filter(|file| file.is_file()).unwrap_or(&project.files()[0]);
    let is_other =
        |file: &&PathBuf| !Language::is_header(file) && file.canonicalize().ok() != home.canonicalize().ok();
    let (others, rest): (Vec<_>, _) = match project {
        Project::Files(files) => {
            (files.iter().filter(is_other).map(|file| file.to_string_lossy()).collect(), "")
        }
        _ => (vec![], "// Add the flags and the other files of your build.\n"),
    };
    let draws = all.iter().any(|it| !it.draws.is_empty());
    let has_header = draws || includes_the_header(project, home);
    let is_cpp = project.files().iter().chain([home]).any(|file| Language::of(file) == Some(Language::Cpp));
    let words = [
        if is_cpp { "c++" } else { "cc" },
        "-g",
        "-fsanitize=address,undefined,float-cast-overflow",
        "-fno-sanitize-recover=all",
        // The file's other functions may call code that is not given.
        "-ffunction-sections",
        "-Wl,--gc-sections",
    ];
    let words = (words.into_iter())
        .chain((!others.is_empty()).then_some("-Dmain=quod_main"))
        .chain(["-DQUOD", "-I."].into_iter().filter(|_| has_header))
        .chain(request.compilers.flags.iter().map(String::as_str));
    let name = path.to_string_lossy();
    let compile = command(words.chain([&*name]).chain(others.iter().map(|it| &**it)).chain([
        "-lm",
        "-o",
        "quod_tests",
    ]));
    let library = if has_header { "//   quod library c > quod.h\n" } else { "" };
    let order = match all.iter().any(|it| it.draws.len() > 1) {
        true => "// The draws are in clang's order. Use clang if one call has draws in two arguments.\n",
        false => "",
    };
    let mut text = format!(
        "{MARK}\n{library}//   {compile} && ./quod_tests\n{order}{rest}\n#define main quod_main\n#include \"{}\"\n\n",
        relative(home, path)?
    );
    text += C_LIBRARY;
    if has_header {
        let _ = write!(text, "\n{C_DRAWS}");
    }
    let mut runs = String::new();
    for (index, it) in all.iter().enumerate() {
        let _ = writeln!(text, "\n{}static void {}(void) {{", it.comment(""), it.name(index));
        if !it.draws.is_empty() {
            let _ = writeln!(text, "    quod_script = \"{}\";", it.draws.join(" "));
        }
        if it.is_endless {
            let _ = writeln!(text, "    quod_alarm({PATIENCE_SECONDS});");
        }
        let end = if it.call.contains("//") { "\n" } else { "" };
        let _ = writeln!(text, "    (void)({}{end});\n}}", it.call);
        let _ = writeln!(runs, "    failures += quod_fails(\"{0}\", {0});", it.name(index));
    }
    let _ = write!(
        text,
        "
static int quod_fails(const char *name, void (*test)(void)) {{
    int status = 1;
    int child = quod_fork();
    if (child == 0) test(), quod_exit(0);
    if (child > 0) quod_waitpid(child, &status, 0);
    quod_dprintf(2, \"%s: %s\\n\", name, status ? \"FAILED\" : \"ok\");
    return status != 0;
}}

#undef main
int main(void) {{
    int failures = 0;
{runs}    return failures != 0;
}}
"
    );
    Ok(text)
}

fn includes_the_header(project: &Project, home: &PathBuf) -> bool {
    project
        .files()
        .iter()
        .chain([home])
        .any(|file| files::read(file).is_ok_and(|text| text.contains("quod.h")))
}
