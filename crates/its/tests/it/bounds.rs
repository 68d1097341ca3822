//! The algebra of bounds against floating point, and how they are printed.

use fastrand::Rng;
use quod_its::{Bound, Names, Poly, Var};
use quod_math::Ratio;

use crate::runs::value;

struct Lengths;

impl Names for Lengths {
    fn name(&self, var: Var) -> String {
        ["n", "m", "x"][var.index() as usize].into()
    }

    fn is_natural(&self, var: Var) -> bool {
        var.index() < 2
    }
}

/// A bound, and the exact value at a point that it must be at least.
fn expression(rng: &mut Rng, point: &[i64], depth: u32) -> (Bound, f64) {
    if depth == 0 {
        let term = |rng: &mut Rng| Poly::from(Var::state(rng.u32(..3))) * rng.i64(-2..3);
        let poly = term(rng) + term(rng) * i64::from(rng.bool()) + rng.i64(-2..6) * i64::from(rng.bool());
        let exact = poly.evaluate(&value(point, &[])).to_f64();
        return if rng.u8(..4) == 0 {
            (Bound::absolute(poly), exact.abs())
        } else {
            (Bound::positive(poly), exact.max(0.0))
        };
    }
    let ((a, x), (b, y)) = (expression(rng, point, depth - 1), {
        let depth = rng.u32(..depth);
        expression(rng, point, depth)
    });
    let ratio = Ratio::new(rng.i64(1..8), rng.i64(1..4));
    let (above_one, base) = (&ratio + Ratio::ONE, ratio.to_f64() + 1.0);
    match rng.u8(..10) {
        0 | 1 => (a + b, x + y),
        2 | 3 => (a * b, x * y),
        4 | 5 => (a.join(&b), x.max(y)),
        6 => (a.log(&above_one), x.max(1.0).log(base)),
        7 => (a.pow(&ratio), x.powf(ratio.to_f64())),
        8 => (Bound::from(above_one).raised_to(&a.log2()), base.powf(x.max(1.0).log2())),
        _ if y < 20.0 => (a.raised_to(&b), x.max(1.0).powf(y)),
        _ => (a.scaled(&ratio), x * ratio.to_f64()),
    }
}

#[test]
fn no_operation_rounds_down() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..6000 {
        let (point, depth) = ([rng.i64(0..9), rng.i64(0..9), rng.i64(-9..9)], rng.u32(1..5));
        let (bound, exact) = expression(rng, &point, depth);
        let constants = point.map(Poly::from);
        let substituted =
            bound.substitute(|var| constants.get(var.index() as usize).filter(|_| var.index() > 0)).unwrap();
        for bound in [bound.rounded(&Lengths), substituted, bound] {
            assert!(bound.evaluate(&value(&point, &[])) >= exact, "{bound:?} at {point:?} is below {exact}");
        }
    }
}

#[test]
fn a_class_is_never_outgrown() {
    let rng = &mut Rng::with_seed(2);
    let mut checked = 0;
    for _ in 0..3000 {
        let bound = expression(rng, &[1, 1, 1], 3).0;
        let quod_its::Growth::Polynomial { degree, logs } = bound.growth() else { continue };
        let signs = [1, rng.i64(0..3), rng.i64(-2..3)];
        let share = |n: i64| {
            let class = (n as f64).powf(degree.to_f64()) * (n as f64).log2().powf(logs.to_f64());
            bound.evaluate(&value(&signs.map(|sign| sign * n), &[])) / class
        };
        let (small, large) = (share(1 << 20), share(1 << 60));
        if small.is_finite() && large.is_finite() {
            assert!(large <= 2.0 * small, "{bound:?} outgrows {}", bound.growth());
            checked += 1;
        }
    }
    assert!(checked > 1500);
}

#[test]
fn bounds_read_as_people_write_them() {
    let [n, m, x] = [0, 1, 2].map(|at| Poly::from(Var::state(at)));
    let (size, half) = (|poly: &Poly| Bound::positive(poly), Ratio::new(1, 2));
    let cases = [
        (Bound::from(7), "7", "O(1)", "1"),
        ((size(&(&n - 1)) * size(&n)).scaled(&half) + size(&n), "1/2 * n^2 + n", "O(n^2)", "n^2"),
        (size(&(&n + 1)) * size(&m), "n * m + m", "O(m * n)", "n^2"),
        (size(&(&n - &m + 1)), "max(0, n - m) + 1", "O(n - m)", "n"),
        (size(&x).join(&size(&-&x)), "|x|", "O(x)", "n"),
        (size(&n) * size(&m).log2() + size(&n), "n * log(m) + n", "O(n * log(m))", "n log n"),
        (size(&n).pow(&half) + size(&n).log2(), "sqrt(n) + log(n)", "O(sqrt(n))", "sqrt n"),
        (Bound::from(3).raised_to(&size(&n).log2()), "(n + 1)^1.585", "O(n^1.585)", "n^1.585"),
        (Bound::from(2).raised_to(&size(&n)), "2^n", "O(2^n)", "exp"),
        (Bound::from(2).raised_to(&size(&n)).log2(), "log(2^n)", "O(log(2^n))", "n"),
    ];
    for (bound, text, order, class) in cases {
        let bound = bound.rounded(&Lengths);
        assert_eq!(
            [bound.show(&Lengths), bound.asymptotic(&Lengths), bound.growth().to_string()],
            [text, order, class]
        );
    }
    assert_eq!((size(&n) * size(&m) * size(&m)).growth_in(&|var| var == Var::state(1)).to_string(), "n^2");
}
