//! Parameters of the types `Byte`, `Char`, `String`, `Array` and `Vector`.

use quod_prob::{Extent, Method, Options};

use crate::{analyse, figures, interval, try_analyse};

fn with(lengths: [i64; 2], values: Option<[i64; 2]>) -> Options {
    Options { extents: vec![Extent { name: "s".into(), lengths, values }], ..Options::default() }
}

#[test]
fn every_value_counts_once() {
    let cases = [
        ("def f(b: Byte): Unit = assert(b > -100)", Options::default(), "29/256"),
        ("def f(c: Char): Unit = assert(c >= 'A')", Options::default(), "65/65536"),
        ("def f(s: Array[Byte]): Int = s(s(0))", with([4, 4], None), "63/64"),
        ("def f(s: Array[Boolean], n: Byte): Unit = assert(s(0) || n > 0)", with([0, 1], None), "641/1024"),
        ("def f(n: Byte, s: Vector[Long]): Unit = assert(s.sum != n)", with([2, 2], Some([-1, 1])), "1/256"),
        (
            "def f(s: String): Unit = { require(s(0) == 'a'); assert(s.length > 1) }",
            with([0, 2], None),
            "1/2",
        ),
    ];
    for (text, options, expected) in cases {
        for method in [Method::Paths, Method::States, Method::Diagrams] {
            let findings = analyse(text, &Options { method: Some(method), ..options.clone() });
            assert_eq!(findings[0].fields["exact"], expected, "{text} by {method:?}");
            assert!(findings[0].fields["failures"][0]["example"].is_object(), "{text} by {method:?}");
        }
    }
    assert_eq!(figures("def f(c: Option[Char]): Char = c.get", &Options::default())[0], "1/65537");
}

#[test]
fn an_example_is_a_call_as_it_was_before_the_run() {
    let text = "def f(c: Char, s: String): Unit = assert(c != '\\'' || s != \"\\\"\\né\")";
    let example = &analyse(text, &with([3, 3], None))[0].fields["failures"][0]["example"];
    assert_eq!(example["call"], r#"f('\'', "\"\n\u00e9")"#);
    let text = "def f(s: Array[Int]): Unit = { s(0) += 1; assert(s(0) != 5) }";
    assert_eq!(analyse(text, &with([1, 1], None))[0].fields["failures"][0]["example"]["call"], "f(Array(4))");
}

#[test]
fn no_scheduler_sees_the_length() {
    let text = "def f(s: String): Unit = assert(nondetInt(0, 3) != s.length)";
    assert_eq!(figures(text, &with([0, 3], None)), ["1/4", "1/4"]);
}

#[test]
fn a_class_beyond_ascii_is_left_open() {
    let findings = analyse("def f(s: String): Unit = assert(s(0).isDigit)", &with([1, 1], Some([0, 255])));
    assert_eq!(interval(&findings[0]), 118.0 / 256.0..=246.0 / 256.0);
}

#[test]
fn a_wrong_extent_is_an_error() {
    for (text, options, expected) in [
        ("def f(s: String): Unit = ()", Options::default(), "`s` needs a length"),
        ("def f(s: String): Unit = ()", with([3, 2], None), "--len s must"),
        ("def f(s: Array[Byte]): Unit = ()", with([1, 1], Some([0, 128])), "--range s must"),
        ("def f(s: Int): Unit = ()", with([1, 1], None), "applies to nothing"),
        ("def f(s: Option[String]): Unit = ()", Options::default(), "no uniform distribution"),
    ] {
        assert!(try_analyse(text, &options).unwrap_err().message.contains(expected), "{text}");
    }
}
