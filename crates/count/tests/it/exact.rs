//! Counts and volumes of seeded random polytopes, against brute force.

use fastrand::Rng;
use quod_count::Stop;
use quod_count::exact::{Counter, Relation, Row, System};
use quod_math::{Int, Rational};

use crate::budget;

fn row(coefficients: &[i64], relation: Relation, bound: i64) -> Row {
    Row { coefficients: coefficients.iter().map(|&a| a.into()).collect(), relation, bound: bound.into() }
}

fn boxed(mut system: System, low: i64, high: i64) -> System {
    for variable in 0..system.variables {
        system.bound(variable, Int::ONE, high.into());
        system.bound(variable, -Int::ONE, (-low).into());
    }
    system
}

fn points(system: System) -> Int {
    Counter::default().points(system, &mut budget()).unwrap()
}

fn brute_force(system: &System, low: i64, high: i64) -> Int {
    let small = |row: &Row| row.coefficients.iter().map(|a| a.small().unwrap()).collect::<Vec<_>>();
    let rows: Vec<_> =
        system.rows.iter().map(|row| (small(row), row.relation, row.bound.small().unwrap())).collect();
    let (mut point, mut count) = (vec![low; system.variables], 0i64);
    loop {
        count += i64::from(rows.iter().all(|(coefficients, relation, bound)| {
            let value: i64 = coefficients.iter().zip(&point).map(|(a, x)| a * x).sum();
            [value <= *bound, value == *bound, value != *bound][*relation as usize]
        }));
        let Some(carry) = point.iter().position(|&x| x < high) else { return count.into() };
        point[..carry].fill(low);
        point[carry] += 1;
    }
}

#[test]
fn counts_agree_with_brute_force() {
    let mut counter = Counter::default();
    for seed in 0..1500 {
        let mut random = Rng::with_seed(seed);
        let variables = random.usize(1..=5);
        let reach = [60, 25, 12, 6, 3][variables - 1];
        let largest = [1, 2, 9, 300][random.usize(..4)];
        let mut system = System::new(variables);
        for _ in 0..random.usize(1..=5) {
            let coefficients: Vec<i64> = (0..variables).map(|_| random.i64(-largest..=largest)).collect();
            let relation = [Relation::Equal, Relation::Unequal].get(random.usize(..9)).copied();
            let bound = random.i64(-largest..=largest * reach) * random.i64(0..2);
            system.rows.push(row(&coefficients, relation.unwrap_or(Relation::AtMost), bound));
        }
        let expected = brute_force(&system, -reach, reach);
        assert_eq!(counter.points(boxed(system, -reach, reach), &mut budget()), Ok(expected), "seed {seed}");
    }
}

#[test]
fn one_sum_of_many_variables_agrees_with_brute_force() {
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let coefficients = [(); 6].map(|()| random.i64(-9..=9));
        let (bound, width) = (random.i64(-60..60), random.i64(-2..40));
        let mut rows = vec![row(&coefficients, Relation::AtMost, bound)];
        rows.extend(random.bool().then(|| row(&coefficients.map(|a| -a), Relation::AtMost, width - bound)));
        let system = System { variables: 6, rows };
        assert_eq!(points(boxed(system.clone(), -1, 3)), brute_force(&system, -1, 3), "seed {seed}");
    }
}

#[test]
fn order_constraints_agree_with_brute_force() {
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let mut system = System::new(5);
        for _ in 0..random.usize(3..8) {
            let mut coefficients = [1, -1, 0, 0, 0];
            random.shuffle(&mut coefficients);
            system.rows.push(row(&coefficients, Relation::AtMost, random.i64(-1..=0)));
        }
        assert_eq!(points(boxed(system.clone(), 1, 6)), brute_force(&system, 1, 6), "seed {seed}");
    }
}

/// Domains this large leave only Barvinok's algorithm, and the two sides of a row must make up the whole.
#[test]
fn counts_over_32_bits_add_up() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let mut random_row = || [(); 4].map(|()| random.i64(-9..=9));
        let base = System { variables: 4, rows: vec![row(&random_row(), Relation::AtMost, 17)] };
        let with = |extra: &[Row]| {
            let rows = [&base.rows, extra].concat();
            points(boxed(System { variables: 4, rows }, i32::MIN.into(), i32::MAX.into()))
        };
        let cut = random_row();
        let sides =
            [(cut, Relation::AtMost, 4), (cut, Relation::Equal, 5), (cut.map(|a| -a), Relation::AtMost, -6)];
        let sum: Int = sides.iter().map(|(a, relation, b)| with(&[row(a, *relation, *b)])).sum();
        assert_eq!(sum, with(&[]), "seed {seed}");
    }
}

#[test]
fn an_unbounded_polyhedron_has_no_count_unless_it_is_empty() {
    let wedge = vec![row(&[1, -2, 1], Relation::AtMost, 0), row(&[-3, 1, 1], Relation::AtMost, 0)];
    let count = |rows| Counter::default().points(System { variables: 3, rows }, &mut budget());
    assert_eq!(count(wedge.clone()), Err(Stop::Unbounded));
    assert_eq!(count([wedge, vec![row(&[2, 1, -2], Relation::AtMost, -1)]].concat()), Ok(Int::ZERO));
}

/// The grid cells that lie inside and those that touch the polytope bracket its volume.
#[test]
fn volumes_lie_between_inner_and_outer_grids() {
    const CELLS: i64 = 1_000_000;
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let variables = random.usize(1..=4);
        let mut random_row = |_| ((0..variables).map(|_| random.i64(-4..=4)).collect(), random.i64(-1..=4));
        let rows: Vec<(Vec<i64>, i64)> = (0..1 + seed % 4).map(&mut random_row).collect();
        let system = |bound: &dyn Fn(&[i64], i64) -> i64| System {
            variables,
            rows: rows.iter().map(|(a, b)| row(a, Relation::AtMost, bound(a, *b))).collect(),
        };
        let grid = |corner: fn(i64, i64) -> i64| {
            let cells = system(&|a, b| b * CELLS - a.iter().map(|&a| corner(a, 0)).sum::<i64>());
            points(boxed(cells, 0, CELLS - 1)).rational() / Int::from(CELLS).pow(variables).rational()
        };
        let volume = Counter::default().volume(system(&|_, b| b), &mut budget()).unwrap();
        assert!(grid(i64::max) <= volume && volume <= grid(i64::min), "seed {seed}");
    }
}

/// With its variables shuffled, a recurrence is measured by its vertices.
#[test]
fn recurrences_have_the_same_volume_in_any_order() {
    let (mut counter, mut positive) = (Counter::default(), 0);
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let (mut sum, mut rows) = ([0; 6], vec![]);
        for variable in 0..6 {
            for _ in 0..random.usize(..3) {
                let times = random.i64(-2..=2);
                let mut coefficients = sum.map(|a| a * times);
                coefficients[variable] = random.i64(-3..=3);
                rows.push((coefficients, coefficients.iter().sum::<i64>() / 2 + random.i64(0..=1)));
            }
            if random.usize(..5) > 0 {
                let carry = random.i64(-1..=2);
                sum = sum.map(|a| a * carry);
                sum[variable] = random.i64(1..=3);
            }
        }
        let system = |order: [usize; 6]| System {
            variables: 6,
            rows: rows.iter().map(|(a, b)| row(&order.map(|j| a[j]), Relation::AtMost, *b)).collect(),
        };
        let volume = counter.volume(system([0, 1, 2, 3, 4, 5]), &mut budget()).unwrap();
        positive += usize::from(!volume.is_zero());
        assert_eq!(
            Counter::default().volume(system([5, 0, 3, 1, 4, 2]), &mut budget()),
            Ok(volume),
            "seed {seed}"
        );
    }
    assert!(positive > 150);
}

/// Stanley (1986): it is Euler's zigzag number over the factorial.
#[test]
fn a_chain_of_neighbours_has_its_known_volume() {
    let neighbours = |at| {
        row(&std::array::from_fn::<_, 20, _>(|j| i64::from(j == at || j + 1 == at)), Relation::AtMost, 1)
    };
    let volume = Counter::default()
        .volume(System { variables: 20, rows: (1..20).map(neighbours).collect() }, &mut budget());
    assert_eq!(
        volume,
        Ok(Rational::from(370_371_188_237_525u64) / (1..=20).map(Int::from).product::<Int>().rational())
    );
}

#[test]
fn long_sums_have_closed_forms() {
    let rows = vec![row(&[1; 30], Relation::AtMost, 1)];
    let volume = Counter::default().volume(System { variables: 30, rows: rows.clone() }, &mut budget());
    assert_eq!(volume, Ok(Rational::ONE / (1..=30).map(Int::from).product::<Int>().rational()));
    assert_eq!(points(boxed(System { variables: 30, rows }, 0, 1000)), Int::from(31));
}
