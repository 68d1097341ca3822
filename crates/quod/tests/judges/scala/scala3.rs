//! The programs of `scala3.txt`, compiled by Scala 3, against `run`. `QUOD_SCALA3` names the folder where conda-forge's
//! `scala3` is installed.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::corners::compare;
use crate::Tally;

const INPUTS: [u8; 4] = [0, 1, 4, 7];

#[test]
fn scala_3_agrees_with_the_jvm() {
    let home = PathBuf::from(std::env::var_os("QUOD_SCALA3").unwrap_or_default());
    if !quod_testing::needs("Scala 3, named by QUOD_SCALA3", home.is_dir()) {
        return;
    }
    let (folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::default());
    let blocks = include_str!("scala3.txt").split("\n\n").skip(1);
    let programs: Vec<_> = blocks.map(|block| block.split_once('\n').unwrap()).collect();
    let file = |index: usize| format!("c{index}.scala");
    let mut judge = String::from("@main def judge() =\n");
    for (index, (_, text)) in programs.iter().enumerate() {
        fs::write(folder.path().join(file(index)), format!("package c{index}\n{text}\n")).unwrap();
        for input in INPUTS {
            judge += &format!("  println(try c{index}.e({input}) catch case _: Throwable => \"fails\")\n");
        }
    }
    fs::write(folder.path().join("judge.scala"), judge).unwrap();
    let java = |args: Vec<String>| {
        let classes = format!(".:{}", home.join("libexec/scala3/lib/*").display());
        let mut command = Command::new(home.join("lib/jvm/bin/java"));
        command.current_dir(&folder).args(["-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", &classes]);
        let output = command.args(args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let compiler = ["dotty.tools.dotc.Main", "-usejavacp", "-nowarn", "judge.scala"].map(String::from);
    java(compiler.into_iter().chain((0..programs.len()).map(file)).collect());
    let output = java(vec!["judge".into()]);
    let mut expected = output.lines();
    for (index, (title, _)) in programs.iter().enumerate() {
        for input in INPUTS {
            let (call, expected) = (format!("e({input})"), expected.next().unwrap());
            compare(&folder.path().join(file(index)), &call, title, expected, &mut tally);
        }
    }
    tally.finish();
}
