//! `private` and `protected` decide what a name means.

use crate::{evaluate_files, fails, gives};

#[test]
fn an_import_passes_over_what_is_out_of_reach() {
    for access in ["protected", "private", "private[this]", "protected[this]", "protected[U]", "private[U]"] {
        let objects = format!(
            "object U {{ {access} val k = 1; {access} type N = Long }}; object W {{ val k = 2; type N = Int }}"
        );
        gives(&format!("{objects}; import W._; def f = {{ import U._; k }}"), "f", "2");
        gives(
            &format!("{objects}; import W._; def f = {{ import U._; (2147483647: N) + 1 }}"),
            "f",
            "-2147483648",
        );
    }
}

#[test]
fn a_companion_does_not_see_what_is_private_to_this() {
    let program = |access| {
        format!(
            "case class P() {{ def g = P.k(1) }}; object P {{ {access} def k(x: Int) = 1; def k(x: Long) = 2 }}; def f = P().g"
        )
    };
    gives(&program("private[this]"), "f", "2");
    gives(&program("private"), "f", "1");
}

#[test]
fn a_qualifier_names_one_package() {
    let home = "package a.p\nobject U { private[p] def k(x: Int) = 1; def k(x: Long) = 2 }";
    for (package, expected) in [("a.p.q", "1"), ("b.p", "2")] {
        let user = format!("package {package}\nobject T {{ def f = a.p.U.k(1) }}");
        assert_eq!(evaluate_files(&[home, &user], "T.f").unwrap().0, expected);
    }
}

#[test]
fn access_that_rests_on_the_receiver_chooses_no_overload() {
    for access in ["protected", "private[this]"] {
        fails(
            &format!("case class A() {{ {access} def h(x: Int) = 1; def h(x: Long) = 2 }}; def f = A().h(1)"),
            "f",
            "beside an overload",
        );
    }
    gives("trait S { protected def h = 1 }; case class A() extends S { def g = h }; def f = A().g", "f", "1");
}
