//! Systems as large as a compiler makes them. Effort is in steps, so these limits hold on any machine.

use std::time::Duration;

use quod_its::{
    Bound, Condition, Location, Options, Poly, Question, Resource, System, Tag, Transition, Var, analyse,
};
use quod_report::Deadline;

const STEPS: Resource = Resource(0);

/// Writes a function block by block. Variable 0 is its one input, n.
struct Function {
    transitions: Vec<Transition>,
    here: Location,
    locations: u32,
    variables: u32,
}

fn n() -> Var {
    Var::state(0)
}

impl Function {
    fn new() -> Function {
        Function { transitions: vec![], here: Location(0), locations: 1, variables: 1 }
    }

    fn variable(&mut self) -> Var {
        self.variables += 1;
        Var::state(self.variables - 1)
    }

    fn jump(&mut self, to: Location, build: impl FnOnce(Transition) -> Transition) {
        self.transitions.push(build(Transition::new(self.here, to, Tag::default())));
        self.here = to;
    }

    fn step(&mut self, build: impl FnOnce(Transition) -> Transition) {
        self.locations += 1;
        self.jump(Location(self.locations - 1), build);
    }

    fn when(&mut self, condition: Condition, then: impl FnOnce(&mut Function)) {
        let before = self.here;
        self.step(|it| it.when(condition.clone()));
        then(self);
        self.step(|it| it);
        let after = std::mem::replace(&mut self.here, before);
        self.jump(after, |it| it.when(condition.negated()));
    }

    /// `for (i = 0; i < n; i++)`
    fn repeat(&mut self, body: impl FnOnce(&mut Function, Var)) {
        let i = self.variable();
        self.step(|it| it.set(i, 0));
        let head = self.here;
        self.step(|it| it.when(Condition::below(i, n())));
        body(self, i);
        self.jump(head, |it| it.set(i, Poly::from(i) + 1).costing(STEPS, 1));
        self.step(|it| it.when(Condition::at_most(n(), i)));
    }

    /// `for x in &v[..n]`, as rustc leaves it: two pointers, the next one in a variable of its own, and a count that
    /// may wrap.
    fn iterate(&mut self, body: impl FnOnce(&mut Function, Var)) {
        let [p, end, next, count, more] = [(); 5].map(|()| self.variable());
        let (base, most) = (Poly::from(Var::temporary(0)), Poly::from(i64::MAX) * 2 + 1);
        self.step(|it| {
            it.when(Condition::at_most(0, n()))
                .when(Condition::at_most(n(), 1 << 60))
                .set(p, base)
                .set(count, 0)
        });
        self.step(|it| it.set(end, Poly::from(n()) * 8 + p));
        let head = self.here;
        self.step(|it| it.when(Condition::unequal(p, end)));
        self.step(|it| it.set(next, Poly::from(p) + 8).set(more, Poly::from(count) + 1));
        self.when(Condition::below(&most, more), |f| f.step(|it| it.set(more, Poly::from(more) - &most - 1)));
        body(self, count);
        self.jump(head, |it| it.set(p, next).set(count, more).costing(STEPS, 1));
        self.step(|it| it.when(Condition::equal(p, end)));
    }

    fn nest(&mut self, depth: u32) {
        if depth > 0 {
            self.repeat(|this, _| this.nest(depth - 1));
        }
    }

    /// Tests and updates of data that decide no loop.
    fn shuffle(&mut self, count: u32, i: Var) {
        let data: Vec<Var> = (0..count).map(|_| self.variable()).collect();
        for (at, &var) in data.iter().enumerate() {
            let other = data[(7 * at + 3) % data.len()];
            self.when(Condition::below(var, Poly::from(other) + i), |this| {
                this.step(|it| it.set(var, Poly::from(other) * 2 + var))
            });
        }
    }
}

pub fn shapes(size: u32) -> Vec<(&'static str, String, System)> {
    let shape = |name, class: &str, write: &dyn Fn(&mut Function)| {
        let mut function = Function::new();
        write(&mut function);
        (
            name,
            class.into(),
            System {
                transitions: function.transitions,
                largest_constant: Some((1 << 24).into()),
                ..System::default()
            },
        )
    };
    vec![
        shape("a long block", "n", &|f| {
            f.repeat(|f, i| {
                (0..10 * size).fold(i, |last, _| {
                    let next = f.variable();
                    f.step(|it| it.when(Condition::at_most(0, last)).set(next, Poly::from(last) + 1));
                    next
                });
            })
        }),
        shape("branches on data", "n", &|f| f.repeat(|f, i| f.shuffle(size, i))),
        shape("branches on data, in a nest", "n^2", &|f| {
            f.repeat(|f, _| f.repeat(|f, i| f.shuffle(size, i)))
        }),
        shape("branches on data, before a loop", "n", &|f| {
            f.shuffle(size, n());
            f.nest(1)
        }),
        shape("an iterator over branches", "n", &|f| f.iterate(|f, i| f.shuffle(size / 2, i))),
        shape("iterators in a nest", "n^3", &|f| {
            f.iterate(|f, _| f.iterate(|f, _| f.iterate(|f, i| f.shuffle(2, i))))
        }),
        shape("iterators in a row in another", "n^2", &|f| {
            f.iterate(|f, _| (0..size / 8).for_each(|_| f.iterate(|f, i| f.shuffle(3, i))))
        }),
        shape("a cost that an iterator counts up", "n^2", &|f| {
            f.iterate(|f, i| f.step(|it| it.costing(STEPS, Bound::positive(i))))
        }),
        shape("loops in a row", "n", &|f| (0..size).for_each(|_| f.nest(1))),
        shape("loops that may be skipped", "n", &|f| {
            for _ in 0..size {
                let flag = f.variable();
                f.when(Condition::below(0, flag), |f| f.nest(1));
            }
        }),
        shape("loops in a loop", "n^2", &|f| f.repeat(|f, _| (0..size / 2).for_each(|_| f.nest(1)))),
        shape("a deep nest", &format!("n^{}", size.ilog2() + 2), &|f| f.nest(size.ilog2() + 2)),
        shape("branches that skip ahead", "n", &|f| {
            f.repeat(|f, i| {
                for at in 0..size {
                    let byte = f.variable();
                    f.step(|it| it.set(byte, Var::temporary(0)));
                    f.when(Condition::equal(byte, i64::from(at)), |f| {
                        f.step(|it| it.set(i, Poly::from(i) + i64::from(at)))
                    });
                }
            })
        }),
        shape("counters that later loops read", "n", &|f| {
            let counters: Vec<Var> = (0..size / 4).map(|_| f.variable()).collect();
            f.step(|it| counters.iter().fold(it, |it, &counter| it.set(counter, 0)));
            f.repeat(|f, _| {
                for &counter in &counters {
                    f.when(Condition::below(0, Var::temporary(0)), |f| {
                        f.step(|it| it.set(counter, Poly::from(counter) + 1))
                    });
                }
            });
            for &counter in &counters {
                f.step(|it| it);
                f.jump(f.here, |it| {
                    it.when(Condition::below(0, counter))
                        .set(counter, Poly::from(counter) - 1)
                        .costing(STEPS, 1)
                });
            }
        }),
    ]
}

#[test]
fn large_functions_are_bounded_with_a_part_of_the_effort() {
    let options = Options { effort: Options::default().effort / 4, ..Options::default() };
    for (name, class, system) in shapes(64) {
        let answer = analyse(&system, &[Question::Total(STEPS)], &options, &Deadline::after(Duration::MAX))
            .answers
            .remove(0);
        assert_eq!(answer.map(|proved| proved.bound.growth().to_string()), Ok(class), "{name}");
    }
}
