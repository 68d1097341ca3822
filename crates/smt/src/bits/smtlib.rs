//! Hands formulas of fixed width to Z3.

use dashu::integer::UBig;
use rustc_hash::FxHashMap;

use super::{Engine, Model, Op, Outcome, Term, Terms};
use crate::{Answer, Sexp, SolverError};

impl Engine<'_> {
    /// `work` bounds Z3's resource count, which unlike time is the same on every run. 0 is no bound.
    pub(super) fn ask_z3(&mut self, formula: Term, universals: &[Term], work: u64) -> Outcome {
        self.try_z3(formula, universals, work).unwrap_or_else(|error| self.failed(&error))
    }

    fn try_z3(&mut self, formula: Term, universals: &[Term], work: u64) -> Result<Outcome, SolverError> {
        let terms = &mut self.terms;
        let formula = expand_floats(terms, formula);
        let sorted = |var: &Term| format!("t{} (_ BitVec {})", var.0, terms.bits(*var));
        let free: Vec<Term> =
            terms.vars_of(formula).into_iter().filter(|var| !universals.contains(var)).collect();
        let mut text = format!("(set-option :rlimit {work})\n");
        text.extend(free.iter().map(|var| format!("(declare-const {})\n", sorted(var))));
        let inner: Vec<Term> =
            terms.cone(&[formula]).into_iter().filter(|&term| !terms.is_var(term)).collect();
        let mut solver = self.pool.solver(&self.label);
        let bound: String = universals.iter().map(|var| format!("({})", sorted(var))).collect();
        let quantifier = (!universals.is_empty()).then(|| format!("(forall ({bound})"));
        solver.send(&format!("{text}(assert {}", quantifier.as_deref().unwrap_or_default()));
        for &term in &inner {
            let binding = format!("(let ((t{} {}))", term.0, definition(terms, term));
            terms.spend(binding.len() / 16);
            solver.send(&binding);
        }
        let depth = 1 + usize::from(quantifier.is_some()) + inner.len();
        solver.send(&format!("(= t{} #b1){}", formula.0, ")".repeat(depth)));
        let check = if universals.is_empty() { "(check-sat-using qfbv)" } else { "(check-sat-using bv)" };
        match solver.check(check, &self.deadline)? {
            Answer::Unsat => Ok(Outcome::Unsat),
            Answer::Unknown => Ok(Outcome::Unknown),
            Answer::Sat if free.is_empty() => Ok(Outcome::Sat(Model::default())),
            Answer::Sat => {
                let names: String = free.iter().map(|var| format!("t{} ", var.0)).collect();
                let reply = solver.ask(&format!("(get-value ({names}))"), &self.deadline)?;
                let values =
                    reply.list().and_then(|pairs| pairs.iter().map(number).collect::<Option<Vec<_>>>());
                let values = values.ok_or_else(|| SolverError::Failed(format!("answered `{reply}`")))?;
                Ok(Outcome::Sat(free.into_iter().zip(values).collect()))
            }
        }
    }
}

fn number(pair: &Sexp) -> Option<UBig> {
    let (prefix, digits) = pair.list()?.get(1)?.atom()?.split_at_checked(2)?;
    UBig::from_str_radix(digits, if prefix == "#x" { 16 } else { 2 }).ok()
}

fn expand_floats(terms: &mut Terms, formula: Term) -> Term {
    let mut expanded = FxHashMap::default();
    for term in terms.cone(&[formula]) {
        let node = terms.node(term);
        if let Op::Float(op) = node.op {
            let args: Vec<Term> =
                node.args().iter().map(|&arg| terms.substitute(arg, &mut expanded)).collect();
            expanded.insert(term, terms.expand_float(op, &args));
        }
    }
    terms.substitute(formula, &mut expanded)
}

fn definition(terms: &Terms, term: Term) -> String {
    let (node, bits) = (terms.node(term), terms.bits(term));
    let [a, b, c] = [0, 1, 2].map(|index| format!("t{}", terms.arg(term, index).0));
    let size = terms.bits(terms.arg(term, 0));
    let call = |name: &str| format!("({name} {a} {b})");
    let test = |condition: String| format!("(ite {condition} #b1 #b0)");
    let bit = |index: u32| format!("((_ extract {index} {index}) {a})");
    let overflows = |extend: &str| {
        let product = format!("(bvmul ((_ {extend} {size}) {a}) ((_ {extend} {size}) {b}))");
        test(format!("(distinct {product} ((_ {extend} {size}) (bvmul {a} {b})))"))
    };
    match node.op {
        Op::Const(_) => format!("(_ bv{} {bits})", terms.unsigned(term).unwrap_or_default()),
        Op::Not => format!("(bvnot {a})"),
        Op::And => call("bvand"),
        Op::Or => call("bvor"),
        Op::Xor => call("bvxor"),
        Op::Add => call("bvadd"),
        Op::Sub => call("bvsub"),
        Op::Mul => call("bvmul"),
        Op::UDiv => call("bvudiv"),
        Op::URem => call("bvurem"),
        Op::SDiv => call("bvsdiv"),
        Op::SRem => call("bvsrem"),
        Op::Shl => call("bvshl"),
        Op::LShr => call("bvlshr"),
        Op::AShr => call("bvashr"),
        Op::Eq => test(call("=")),
        Op::Ult => test(call("bvult")),
        Op::Slt => test(call("bvslt")),
        Op::UMulOverflows => overflows("zero_extend"),
        Op::SMulOverflows => overflows("sign_extend"),
        Op::Ite => format!("(ite (= {a} #b1) {b} {c})"),
        Op::Resize | Op::SignResize if bits < size => format!("((_ extract {} 0) {a})", bits - 1),
        Op::Resize => format!("((_ zero_extend {}) {a})", bits - size),
        Op::SignResize => format!("((_ sign_extend {}) {a})", bits - size),
        Op::Popcount => {
            let digits = bits.ilog2();
            let ones: String =
                (0..bits).map(|index| format!(" ((_ zero_extend {digits}) {})", bit(index))).collect();
            format!("((_ zero_extend {}) (bvadd{ones}))", bits - digits - 1)
        }
        Op::LeadingZeros | Op::TrailingZeros => {
            let index = |zeros| if node.op == Op::LeadingZeros { bits - 1 - zeros } else { zeros };
            let case = |zeros| format!("(ite (= {} #b1) (_ bv{zeros} {bits}) ", bit(index(zeros)));
            format!(
                "{}(_ bv{bits} {bits}){}",
                (0..bits).map(case).collect::<String>(),
                ")".repeat(bits as usize)
            )
        }
        op => unreachable!("{op:?} is a variable, has no fixed width, or was expanded"),
    }
}
