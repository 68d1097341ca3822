use std::time::Duration;

use quod_report::Deadline;
use quod_smt::logic::{Question, Session, Sort, Term, Terms, Tree};
use quod_smt::{Answer, Pool};

/// Formulas on five variables that share parts at random, each with its truth table.
fn formulas(terms: &mut Terms, rng: &mut fastrand::Rng) -> Vec<(Term, u32)> {
    let columns = [0xAAAA_AAAA, 0xCCCC_CCCC, 0xF0F0_F0F0, 0xFF00_FF00, 0xFFFF_0000];
    let mut all: Vec<(Term, u32)> = columns.map(|table| (terms.fresh(Sort::Bool), table)).into();
    for _ in 0..120 {
        let [a, b, c] = [all.len() - 1, rng.usize(..all.len()), rng.usize(..5)].map(|index| all[index]);
        all.push(match rng.usize(..3) {
            0 => (terms.not(a.0), !a.1),
            1 => (terms.equal(a.0, c.0), !(a.1 ^ c.1)),
            _ => (terms.ite(c.0, a.0, b.0), c.1 & a.1 | !c.1 & b.1),
        });
    }
    all
}

#[test]
fn answers_and_models_agree_with_truth_tables() {
    let pool = Pool::new(quod_smt::locate().unwrap(), 500 << 20);
    let deadline = Deadline::after(Duration::from_secs(120));
    for seed in 0..20 {
        let (mut terms, mut rng) = (Terms::default(), fastrand::Rng::with_seed(seed));
        let all = formulas(&mut terms, &mut rng);
        let (mut session, mut rows) = (Session::new(&pool, "tables".into()), u32::MAX);
        for round in 0..6 {
            let [fact, goal, wanted @ ..] = [(); 6].map(|()| all[rng.usize(..all.len())]);
            session.assert(fact.0);
            rows &= fact.1;
            let question = Question { goal: goal.0, relations: &[], exact_products: &[], effort: 0 };
            let expected = if rows & goal.1 == 0 { Answer::Unsat } else { Answer::Sat };
            assert_eq!(session.check(&terms, question, &deadline), Ok(expected), "seed {seed}");
            if expected == Answer::Sat {
                session.prefetch(&terms, wanted.map(|(term, _)| term), &deadline).unwrap();
                let mut holds = |term| session.value(&terms, term, &deadline) == Ok(Tree::Bool(true));
                let row: u32 = (0..5).map(|bit| u32::from(holds(all[bit].0)) << bit).sum();
                for (term, table) in wanted.into_iter().chain([fact, goal]) {
                    assert_eq!(holds(term), table >> row & 1 == 1, "seed {seed}");
                }
            }
            if round == 3 {
                session.park();
            }
        }
    }
    // The process is used again, and its declarations are local once more.
    let mut solver = pool.solver("scopes");
    solver.send("(push)(declare-const x Int)(pop)(declare-const x Int)");
    assert_eq!(solver.check("(check-sat)", &deadline), Ok(Answer::Sat));
}
