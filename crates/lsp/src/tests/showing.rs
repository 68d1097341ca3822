//! Which verdicts a text gets, and where they are shown.

use serde_json::json;

use quod_driver::Cache;

use super::Session;
use crate::view::View;

fn view(name: &str, text: &str) -> View {
    Session::new(&mut Cache::default()).check(name, text).1
}

/// The name at the top of the hover.
fn hovered(view: &View, line: u32, character: u32) -> Option<String> {
    let hover = view.hover(&json!({"line": line, "character": character}))?;
    Some(hover["contents"]["value"].as_str()?.lines().nth(1)?.into())
}

fn headlines(text: &str) -> Vec<String> {
    let findings = view("A.scala", text).findings.into_iter();
    let shown = findings.filter(|finding| !["success", "grey"].contains(&&*finding.property));
    shown.map(|f| format!("{} {} {}", f.name, f.verdict.name(), f.headline())).collect()
}

#[test]
fn a_hover_is_about_the_innermost_function_or_none() {
    let text = "object A {
      def outer(n: BigInt): BigInt = {
        def inner(m: BigInt): BigInt = { m + 1 } ensuring (_ > m)
        inner(n)
      } ensuring (_ < n)
      @inline def apart(n: BigInt): BigInt = n / 0

      def one = /*😀*/ 1; def two = 2
    }";
    let view = view("A.scala", text);
    let places =
        [(0, 0), (1, 0), (2, 0), (2, 99), (3, 9), (4, 20), (5, 20), (6, 0), (7, 23), (7, 26), (99, 0)];
    assert_eq!(
        places.map(|(line, character)| hovered(&view, line, character).unwrap_or("-".into())),
        ["-", "outer", "inner", "inner", "outer", "outer", "-", "-", "one", "two", "-"]
    );
}

#[test]
fn a_hover_in_a_target_is_about_its_own_source() {
    let names = ["src_a", "src_b", "tgt_a", "tgt_b"];
    let text = names.map(|name| format!("define i8 @{name}(i8 %x) {{\n  ret i8 %x\n}}\n")).concat();
    let view = view("a.ll", &text);
    assert_eq!(
        [1, 4, 7, 10].map(|line| hovered(&view, line, 3).unwrap()),
        ["src_a", "src_b", "src_a", "src_b"]
    );
}

#[test]
fn entries_on_a_cycle_or_with_one_name_are_each_measured() {
    let text = "import quod.random._
      object A {
        def ping(): Unit = if (flip(0.5)) pong(1) else assert(false)
        def pong(n: Int): Unit = { require(n == 1); if (n > 1) ping() }
        def f(): Unit = assert(flip(0.75))
        def f(b: Boolean): Unit = assert(b)
      }";
    let expected = [
        "ping measured failure 0.5 = 1/2",
        "pong measured failure 0",
        "f measured failure 0.25 = 1/4",
        "f measured failure 0.5 = 1/2",
    ];
    assert_eq!(headlines(text), expected);
}

#[test]
fn each_first_task_is_named_and_one_with_parameters_is_passed_over() {
    let text = "import quod.tasks._ /* and not
      import quod.random._ */
      object A { def main(): Unit = assert(false); def other(): Unit = () }
      object B { def main(n: Int): Unit = () }";
    assert_eq!(headlines(text), ["A refuted safety"]);
    let both = headlines(&format!("// quod: --entry main,other\n{text}"));
    assert_eq!(both, ["A refuted safety", "A proved safety from other()"]);
}
