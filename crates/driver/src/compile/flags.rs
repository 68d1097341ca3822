//! Which of a build's flags reach clang. None that does may make it write a file.

use quod_llvm::is_among;
use quod_report::Diagnostic;

/// The flags of clang's driver that are dropped with the word after them, and the starts of those that are dropped alone.
const DROPPED_WITH_A_VALUE: &str = "-o --output -MF -MT -MQ -MJ --serialize-diagnostics -serialize-diagnostics
    -dependency-file -dependency-dot -module-dependency-dir -gen-cdb-fragment-path -dumpdir -l -L -u -z -T -Xlinker
    -Xassembler -Xanalyzer -mllvm";
const DROPPED: &str = "-O -g -M -W -l -L -save-temps --save-temps --coverage -ftest-coverage -fprofile -fcoverage -flto
    -fsanitize -fno-sanitize -ftime- -fstack- -fdiagnostics -fcolor -fsave-optimization -fanalyzer -fcf-protection
    -ffile-prefix-map -fdebug-prefix-map -fmodule -fdeps -foptimization-record -fproc-stat -pedantic -fthin-link -mllvm=
    --write-dependencies --write-user-dependencies -save-stats --save-stats --output= -fcrash-diagnostics
    -emit- --emit- --symbol-graph-dir=";
/// The starts of those that pass on flags which are not seen here, or that run other code.
const REFUSED: &str = "-X --config -fplugin -fpass-plugin --analyze -ccc-";

/// The front end has hundreds of flags, and many write files, so it only gets those that are known. Each list is of
/// flags that take the next word, of those that stand alone, and of the starts of those with a value joined on.
const FRONT_END_KEPT: [&str; 3] = [
    "-D -U -I -include -imacros -isystem -iquote -idirafter -target-feature -target-cpu",
    "-undef -nostdinc++ -nostdsysteminc -nobuiltininc -fopenmp -fwrapv -fno-signed-char -fshort-enums -fshort-wchar
    -fms-extensions -fblocks -fno-rtti -fexceptions -fcxx-exceptions -fsized-deallocation -fno-access-control
    -opaque-pointers -no-opaque-pointers",
    "-D -U -I -std= -fpack-struct= -ftemplate-depth -fconstexpr-",
];
/// Outputs, diagnostics, optimisation, and precompiled headers, whose text a build also names with `-include`.
const FRONT_END_DROPPED: [&str; 3] = [
    "-o -MD -MMD -MF -MT -MQ -dependency-file -dependency-dot -header-include-file -diagnostic-log-file -mllvm
    -serialize-diagnostic-file -opt-record-file -stack-usage-file -split-dwarf-output -module-dependency-dir -include-pch",
    "-MP -sys-header-deps -emit-pch -fno-pch-timestamp -fno-validate-pch -fcolor-diagnostics -disable-O0-optnone
    -disable-llvm-passes -disable-llvm-optzns",
    "-W -O -stats-file= -ftime-trace -fdiagnostics- -debug-info-kind=",
];

/// Drops the flags that only choose outputs, warnings, optimisation, instrumentation or linking. Any other flag of the
/// driver is the compiler's to take or refuse.
pub fn meaningful(flags: &[String]) -> Result<Vec<&str>, Diagnostic> {
    let (mut kept, mut flags) = (vec![], flags.iter().map(String::as_str));
    let (mut for_preprocessor, mut for_front_end) = (vec![], vec![]);
    while let Some(flag) = flags.next() {
        match flag {
            "-c" | "-S" | "-E" | "-pipe" | "-pg" | "-w" | "--no-warnings" => {}
            _ if flag.starts_with('@') => {
                return Err(Diagnostic::general(format!("the response file {flag} is not read")));
            }
            _ if is_among(flag, DROPPED_WITH_A_VALUE) => _ = flags.next(),
            "-x" | "-I" | "-D" | "-U" | "-include" | "-isystem" | "-iquote" => {
                kept.extend([flag].into_iter().chain(flags.next()))
            }
            "-Xclang" => for_front_end.extend(flags.next()),
            _ if let Some(word) = flag.strip_prefix("-Xclang=") => for_front_end.push(word),
            "-Xpreprocessor" => for_preprocessor.extend(flags.next()),
            _ if let Some(words) = flag.strip_prefix("-Wp,") => for_preprocessor.extend(words.split(',')),
            _ if has_start(flag, REFUSED) => return Err(refusal(flag)),
            _ if has_start(flag, DROPPED) => {}
            _ => kept.push(flag),
        }
    }
    for (passer, words) in [("-Xpreprocessor", for_preprocessor), ("-Xclang", for_front_end)] {
        kept.extend(of_front_end(words)?.into_iter().flat_map(|word| [passer, word]));
    }
    Ok(kept)
}

fn of_front_end(words: Vec<&str>) -> Result<Vec<&str>, Diagnostic> {
    let (mut kept, mut words) = (vec![], words.into_iter());
    while let Some(flag) = words.next() {
        let is_in = |[with_a_value, alone, starts]: [&str; 3]| {
            is_among(flag, with_a_value) || is_among(flag, alone) || has_start(flag, starts)
        };
        let value = [FRONT_END_KEPT[0], FRONT_END_DROPPED[0]].iter().any(|list| is_among(flag, list));
        let value = value.then(|| words.next()).flatten();
        if is_in(FRONT_END_KEPT) {
            kept.extend([flag].into_iter().chain(value));
        } else if !is_in(FRONT_END_DROPPED) {
            return Err(refusal(flag));
        }
    }
    Ok(kept)
}

fn has_start(flag: &str, starts: &str) -> bool {
    starts.split_whitespace().any(|start| flag.starts_with(start))
}

fn refusal(flag: &str) -> Diagnostic {
    Diagnostic::general(format!("the flag `{flag}` is not passed to clang, since it might write a file"))
        .hint("leave it out")
}

#[cfg(test)]
mod tests {
    fn passed(flags: &str) -> Result<String, String> {
        let flags = Vec::from_iter(flags.split(' ').map(String::from));
        super::meaningful(&flags).map(|kept| kept.join(" ")).map_err(|error| error.message)
    }

    #[test]
    fn the_front_end_gets_only_the_flags_that_are_known() {
        let cases = [
            ("-Wp,-MD,a.d,-DA -Wp,-dependency-dot,a.dot", "-Xpreprocessor -DA"),
            (
                "-Xclang -include-pch -Xclang a.pch -Xclang -include -Xclang a.h",
                "-Xclang -include -Xclang a.h",
            ),
            ("-Xclang=-o -Xclang=a -mllvm -info-output-file=a -l m -L lib -std=c99", "-std=c99"),
        ];
        cases.into_iter().for_each(|(flags, kept)| assert_eq!(passed(flags).as_deref(), Ok(kept)));
        for passer in ["-Xclang ", "-Xclang=", "-Xpreprocessor ", "-Wp,"] {
            assert!(passed(&format!("{passer}-fixit")).unwrap_err().contains("`-fixit`"), "{passer}");
        }
        assert!(passed("-Xarch_host -MD").is_err() && passed("--config=a.cfg").is_err());
    }
}
