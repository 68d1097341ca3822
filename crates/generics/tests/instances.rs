//! rustc judges the instances of the crate in `inputs`, whose comments say which functions get one.

use std::fs;
use std::path::Path;
use std::process::Command;

use quod_generics::{MODULE, STAND_INS, functions};

const FILES: [&str; 4] = ["lib.rs", "nested/mod.rs", "nested/leaf.rs", "parts/elsewhere.rs"];

/// The IR of the crate at `root`, with its instances.
fn compile(root: &Path, edition: &str) -> String {
    let mut found: Vec<_> = functions(root).into_iter().enumerate().collect();
    found.sort_by_key(|(_, function)| std::cmp::Reverse(function.module_end));
    for (index, function) in found {
        let (mut text, item) = (fs::read_to_string(&function.file).unwrap(), function.item(index));
        text.insert_str(function.module_end, &format!("\n{item}"));
        fs::write(function.file, text).unwrap();
    }
    fs::write(root, fs::read_to_string(root).unwrap() + &format!("\nmod {MODULE} {{ {STAND_INS} }}"))
        .unwrap();
    let flags = "--crate-type=lib --cap-lints=allow --emit=llvm-ir -Clink-dead-code -Ccodegen-units=1 -o -";
    let output =
        Command::new("rustc").args(flags.split(' ')).args(["--edition", edition]).arg(root).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_function_is_found_and_its_instance_is_emitted() {
    for edition in ["2015", "2024"] {
        let (folder, mut expected) = (tempfile::tempdir().unwrap(), vec![]);
        for name in FILES {
            let (text, file) =
                (fs::read_to_string(Path::new("tests/inputs").join(name)).unwrap(), folder.path().join(name));
            for (index, line) in text.lines().enumerate() {
                let Some((_, note)) = line.split_once("} // ") else { continue };
                expected.push((file.clone(), index + 1, note.to_string()));
            }
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        let root = folder.path().join(FILES[0]);
        let note = |it: quod_generics::Function| {
            (it.file, it.line, format!("{} {}", if it.instance.is_ok() { "yes" } else { "no" }, it.name))
        };
        let mut found: Vec<_> = functions(&root).into_iter().map(note).collect();
        found.sort();
        expected.sort();
        assert_eq!(found, expected);
        let ir = compile(&root, edition);
        for name in expected.iter().filter_map(|(.., note)| note.strip_prefix("yes ")?.rsplit('.').next()) {
            let mangled = format!("{}{name}", name.len());
            let is_own =
                |line: &str| line.starts_with("define") && line.contains("lib") && line.contains(&mangled);
            assert!(ir.lines().any(is_own), "{name} in {edition}");
        }
    }
}

#[test]
fn stand_ins_need_no_std_and_override_provided_methods() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("lib.rs");
    fs::write(&root, "#![no_std] pub fn less<T: PartialOrd>(a: T, b: T) -> bool { a < b }").unwrap();
    let ir = compile(&root, "2021");
    assert!(ir.contains("call void @quod_supplied(") && !ir.contains("partial_cmp"));
}

#[test]
fn deep_or_endless_input_is_survived() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("lib.rs");
    for (open, close) in [("(", ")"), ("&", ""), ("A<u8,", ">"), ("fn() -> ", "")] {
        for (depth, count) in [(1000, 1), (100_000, 0)] {
            fs::write(&root, format!("fn f<T>(_: {}T{}) {{}}", open.repeat(depth), close.repeat(depth)))
                .unwrap();
            assert_eq!(functions(&root).len(), count, "{open}");
        }
    }
    fs::write(&root, "#[path = \"lib.rs\"] mod again; trait A { type B: A; } fn f<T: A>() {}").unwrap();
    assert!(matches!(&functions(&root)[..], [only] if only.instance.is_err()));
}
