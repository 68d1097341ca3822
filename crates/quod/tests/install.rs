//! The Python packages. This is a test binary of its own, since maturin moves the `quod` that other tests run.

#[path = "cli/clients.rs"]
#[expect(dead_code, reason = "the tests of endings use the rest")]
mod clients;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use clients::{Editor, Playground};

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}: {text}");
    text
}

fn only_file(folder: &Path) -> PathBuf {
    fs::read_dir(folder).unwrap().next().unwrap().unwrap().path()
}

#[test]
fn the_packages_are_whole_and_every_command_runs_from_the_wheel() {
    let probe = Command::new("python3").args(["-c", "import ensurepip"]).output().unwrap();
    if !quod_testing::needs("python3-venv", probe.status.success()) {
        return;
    }
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = tempfile::tempdir().unwrap();
    let (home, bin) = (folder.path(), folder.path().join("my venv/bin"));
    let at_home = |program: &Path| {
        let mut command = Command::new(program);
        command.current_dir(home);
        command
    };
    let pip = || at_home(&bin.join("pip"));
    succeed(at_home("python3".as_ref()).args(["-m", "venv", "my venv"]));

    // The dev profile is built already, and a release build takes minutes.
    let wheel = ["wheel", "--no-deps", "--wheel-dir", "wheel"];
    succeed(pip().args(wheel).arg(&checkout).env("MATURIN_PEP517_ARGS", "--profile dev"));
    succeed(pip().arg("install").arg(only_file(&home.join("wheel"))).arg("maturin"));
    let shown = succeed(pip().args(["show", "--files", "quod"]));
    for part in [
        concat!("Version: ", env!("CARGO_PKG_VERSION")),
        "Requires: z3-solver",
        "LICENSE-MIT",
        "LICENSE-APACHE",
    ] {
        assert!(shown.contains(part), "{shown}");
    }

    succeed(
        Command::new(bin.join("maturin"))
            .current_dir(&checkout)
            .args(["sdist", "--out"])
            .arg(home.join("sdist")),
    );
    succeed(
        at_home("tar".as_ref()).args(["--strip-components=1", "-xf"]).arg(only_file(&home.join("sdist"))),
    );
    for needed in ["crates", "examples", "library"] {
        succeed(
            at_home("diff".as_ref())
                .args(["-rq", "--exclude=node_modules", "--exclude=Cargo.toml", needed])
                .arg(checkout.join(needed)),
        );
    }
    succeed(at_home(env!("CARGO").as_ref()).args(["metadata", "--no-deps", "--format-version", "1"]));

    // The venv is never activated, and no other solver is in reach. pipx makes such a link.
    symlink(bin.join("quod"), home.join("link")).unwrap();
    for binary in [bin.join("quod"), home.join("link")] {
        let quod = |args: &str| {
            let mut command = at_home(&binary);
            command.env_clear().args(args.split(' '));
            command
        };
        for (args, expected) in [
            ("bounds examples/bounds/Gcd.scala --report page.html", "7 proved"),
            ("run examples/bounds/Gcd.scala --call gcd(9,6)", "returns 3"),
            ("peephole examples/peephole/rules.opt --emit-cpp rules.cpp", "proved"),
            ("async examples/async/CheckoutFixed.scala", "proved"),
            ("net examples/net/readers.spec", "proved"),
            ("prob examples/prob/Checkout.scala --entry anyOrder", "failure 3.34e-6"),
            ("count examples/count/change.latte", "measured"),
            ("completions bash", "peephole"),
        ] {
            assert!(succeed(&mut quod(args)).contains(expected), "{args}");
        }
        // The compilers are the user's, so they are on the path. The headers and the models are quod's.
        let has_clang = Command::new("clang-22").arg("--version").output().is_ok();
        let has_c = quod_testing::needs(
            "clang-22 and libuv1-dev",
            has_clang && Path::new("/usr/include/uv.h").exists(),
        );
        for (args, expected) in [
            ("bounds examples/infer/dedup.rs", "O(v.len()^2)"),
            ("run examples/run/sort.rs --call median(vec![7])", "returns 7"),
            ("prob examples/prob/labels.rs --entry reconnect", "1024/9765625"),
            ("library rust", "pub fn flip"),
            ("bounds examples/infer/text.c", "O(strlen(s)^2)"),
            ("run examples/run/gcd.c --call gcd(12,18)", "returns 6"),
            ("prob examples/prob/line.c --entry noise_is_noticed", "failure"),
            ("async examples/event-loops/greeter_fixed.c", "proved"),
            ("peephole examples/peephole/checksum.c --passes sroa", "proved"),
        ] {
            let mut command = at_home(&binary);
            command.env_remove("QUOD_Z3").args(args.split(' '));
            assert!(args.contains(".c") && !has_c || succeed(&mut command).contains(expected), "{args}");
        }
        let bound = "steps <= 7 * sorted.size + 3";
        let playground = Playground::start(&mut quod("serve"));
        assert!(playground.page().contains("<title>"));
        assert!(std::io::read_to_string(playground.run()).unwrap().contains(bound));
        assert!(Editor::start(&mut quod("lsp")).diagnostics().contains(bound));
    }
}
