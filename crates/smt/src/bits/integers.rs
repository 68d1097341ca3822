//! Translates a formula to integers, so that one query to Z3 covers all widths. 2^width is an unknown with
//! a few axioms (Niemetz, Preiner, Reynolds, Zohar, Barrett and Tinelli, CADE 2019). What cannot be said is
//! left free, so only "unsatisfiable" carries over.
//!
//! Products and quotients need each vector's value. Shifts and masks need its bits, as a function of the index.
//! A fact about all bits is instantiated at the indices that the rest reads (Bradley, Manna and Sipma, VMCAI 2006).

use std::collections::BTreeSet;
use std::fmt::Write;

use dashu::base::{BitTest, UnsignedAbs};
use dashu::integer::IBig;
use rustc_hash::FxHashMap;

use super::{Op, Term, Terms, Width};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    Values,
    Bits,
}

/// SMT-LIB commands that are satisfiable if `formula` is.
pub fn translate(terms: &Terms, formula: Term, view: View) -> String {
    let mut translator = Translator {
        terms,
        view,
        text: String::new(),
        widths: vec![],
        values: FxHashMap::default(),
        bits: FxHashMap::default(),
        divisions: vec![],
        powers: vec![],
        reads: BTreeSet::new(),
        facts: vec![],
        names: 0,
    };
    let goal = translator.value(formula);
    translator.assert(&goal);
    translator.instantiate();
    translator.text
}

/// Stands for the index in a fact about all bits.
const INDEX: &str = "?i";
const MAX_INSTANCES: usize = 300;
const MAX_CONGRUENCES: usize = 8;

struct Fact {
    text: String,
    reads: BTreeSet<(Term, String)>,
}

struct Translator<'a> {
    terms: &'a Terms,
    view: View,
    text: String,
    widths: Vec<Width>,
    /// A Boolean's formula, or a vector's unsigned value.
    values: FxHashMap<Term, String>,
    /// The reads that the function for a term's bits makes, in terms of `INDEX`.
    bits: FxHashMap<Term, BTreeSet<(Term, String)>>,
    /// Dividend, divisor, quotient and remainder.
    divisions: Vec<[String; 4]>,
    /// Exponents with their powers of two.
    powers: Vec<(String, String)>,
    /// Where the bits of opaque vectors are read.
    reads: BTreeSet<(Term, String)>,
    facts: Vec<Fact>,
    names: usize,
}

fn numeral(value: &IBig) -> String {
    if *value < IBig::ZERO { format!("(- {})", -value) } else { value.to_string() }
}

impl Translator<'_> {
    fn assert(&mut self, formula: &str) {
        let _ = writeln!(self.text, "(assert {formula})");
    }

    fn fresh(&mut self, sort: &str) -> String {
        self.names += 1;
        let _ = writeln!(self.text, "(declare-const k{} {sort})", self.names);
        format!("k{}", self.names)
    }

    fn below(&mut self, limit: &str) -> String {
        let name = self.fresh("Int");
        self.assert(&format!("(and (<= 0 {name}) (< {name} {limit}))"));
        name
    }

    /// The width, 2^width, and half of that.
    fn sizes(&mut self, width: Width) -> [String; 3] {
        let names = |width| match width {
            Width::Fixed(bits) => {
                let power = |exponent: u32| (IBig::ONE << exponent as usize).to_string();
                [bits.to_string(), power(bits), power(bits - 1)]
            }
            Width::Any(index) => [format!("w{index}"), format!("(* 2 h{index})"), format!("h{index}")],
        };
        let [w, modulus, half] = names(width);
        if !self.widths.contains(&width) {
            if width.fixed().is_none() {
                let [least, _, least_half] = names(Width::Fixed(self.terms.least(width)));
                let _ = writeln!(self.text, "(declare-const {w} Int)(declare-const {half} Int)");
                self.assert(&format!("(and (>= {w} {least}) (>= {half} {least_half}) (>= {half} {w}))"));
                self.assert(&format!("(and (= (= {w} 1) (= {half} 1)) (<= {w} {}))", Width::MAX_ANY));
            }
            self.widths.push(width);
            self.relate_power(&w, &modulus);
        }
        [w, modulus, half]
    }

    fn relate_power(&mut self, exponent: &str, power: &str) {
        for (other, its) in self.powers.clone() {
            self.assert(&format!(
                "(ite (< {exponent} {other}) (<= (* 2 {power}) {its}) \
                 (ite (= {exponent} {other}) (= {power} {its}) (<= (* 2 {its}) {power})))"
            ));
        }
        self.powers.push((exponent.into(), power.into()));
    }

    /// 2^amount, if the amount is within the width.
    fn power(&mut self, amount: Term) -> String {
        if let Some(small) = self.terms.small(amount).filter(|&small| small <= 1024) {
            return (IBig::ONE << small as usize).to_string();
        }
        let exponent = self.value(amount);
        if let Some((_, known)) = self.powers.iter().find(|(old, _)| *old == exponent) {
            return known.clone();
        }
        let power = self.fresh("Int");
        self.assert(&format!("(and (> {power} {exponent}) (= (= {exponent} 0) (= {power} 1)))"));
        self.relate_power(&exponent, &power);
        power
    }

    fn signed(&mut self, term: Term) -> String {
        let (value, [_, modulus, half]) = (self.value(term), self.sizes(self.terms.width(term)));
        format!("(ite (< {value} {half}) {value} (- {value} {modulus}))")
    }

    fn wrap(&mut self, exact: &str, modulus: &str) -> String {
        let (rest, turns) = (self.below(modulus), self.fresh("Int"));
        if self.view == View::Values {
            self.assert(&format!(
                "(or (and (<= 0 {exact}) (< {exact} {modulus})) (= {exact} (+ (* {turns} {modulus}) {rest})))"
            ));
        }
        format!(
            "(ite (and (<= 0 {exact}) (< {exact} {modulus})) {exact} \
             (ite (and (< {exact} 0) (<= 0 (+ {exact} {modulus}))) (+ {exact} {modulus}) {rest}))"
        )
    }

    /// The quotient and remainder of natural numbers. Both are free if the divisor is 0.
    fn divide(&mut self, a: &str, b: &str) -> (String, String) {
        if let Some([.., q, r]) = self.divisions.iter().find(|[x, y, ..]| x == a && y == b) {
            return (q.clone(), r.clone());
        }
        let (q, r) = (self.fresh("Int"), self.fresh("Int"));
        self.assert(&format!(
            "(=> (> {b} 0) (and (= {a} (+ (* {q} {b}) {r})) (<= 0 {r}) (< {r} {b}) (<= 0 {q}) (<= {q} {a})))"
        ));
        self.record_division([a.into(), b.into(), q.clone(), r.clone()]);
        (q, r)
    }

    /// Equal operands give equal results. It follows from the definition, but Z3 is slow to see it.
    fn record_division(&mut self, division: [String; 4]) {
        let [a, b, q, r] = &division;
        for [x, y, old_q, old_r] in self.divisions.clone().into_iter().rev().take(MAX_CONGRUENCES) {
            self.assert(&format!(
                "(=> (and (= {a} {x}) (= {b} {y}) (> {b} 0)) (and (= {q} {old_q}) (= {r} {old_r})))"
            ));
        }
        self.divisions.push(division);
    }

    /// The quotient of natural numbers. If the dividend is a quotient too, one division gives the same.
    fn quotient(&mut self, dividend: Term, a: &str, b: &str) -> String {
        let (q, _) = self.divide(a, b);
        if self.terms.op(dividend) == Op::UDiv {
            let [x, y] = [0, 1].map(|index| self.value(self.terms.arg(dividend, index)));
            let rest = self.fresh("Int");
            self.record_division([x, format!("(* {y} {b})"), q.clone(), rest]);
        }
        q
    }

    fn value(&mut self, term: Term) -> String {
        if let Some(known) = self.values.get(&term) {
            return known.clone();
        }
        let is_bool = self.terms.width(term) == Width::BOOL;
        let definition = if is_bool { self.formula(term) } else { self.number(term) };
        let name = if definition.starts_with('(') {
            let sort = if is_bool { "Bool" } else { "Int" };
            let _ = writeln!(self.text, "(define-fun t{} () {sort} {definition})", term.0);
            format!("t{}", term.0)
        } else {
            definition
        };
        self.values.insert(term, name.clone());
        name
    }

    fn formula(&mut self, term: Term) -> String {
        let node = self.terms.node(term);
        let (a, b) = (self.terms.arg(term, 0), self.terms.arg(term, 1));
        let call = |this: &mut Self, name: &str| {
            let args: Vec<String> = node.args().iter().map(|&arg| this.value(arg)).collect();
            format!("({name} {})", args.join(" "))
        };
        match node.op {
            Op::Const(_) => (term == Terms::TRUE).to_string(),
            Op::Narrower(a, b) => format!("(< {} {})", self.sizes(a)[0], self.sizes(b)[0]),
            Op::Not => call(self, "not"),
            Op::And => call(self, "and"),
            Op::Or => call(self, "or"),
            Op::Xor => call(self, "xor"),
            Op::Ite => call(self, "ite"),
            Op::Ult => call(self, "<"),
            Op::Eq if self.view == View::Bits => {
                let equal = call(self, "=");
                self.equate_bits(&equal, a, b);
                equal
            }
            Op::Eq => call(self, "="),
            Op::Slt => {
                let less = format!("(< {} {})", self.signed(a), self.signed(b));
                if self.view == View::Bits && self.terms.is(b, 0) {
                    let top = format!("(- {} 1)", self.sizes(self.terms.width(a))[0]);
                    let sign = self.bit(a, &top);
                    self.assert(&format!("(= {less} {sign})"));
                }
                less
            }
            Op::Resize | Op::SignResize if self.view == View::Bits => self.bit(a, "0"),
            Op::Resize | Op::SignResize => format!("(= (mod {} 2) 1)", self.value(a)),
            Op::UMulOverflows if self.view == View::Values => {
                format!("(>= {} {})", call(self, "*"), self.sizes(self.terms.width(a))[1])
            }
            Op::SMulOverflows if self.view == View::Values => {
                let product = format!("(* {} {})", self.signed(a), self.signed(b));
                let [.., half] = self.sizes(self.terms.width(a));
                format!("(or (>= {product} {half}) (< {product} (- {half})))")
            }
            _ => self.fresh("Bool"),
        }
    }

    fn number(&mut self, term: Term) -> String {
        let (terms, node) = (self.terms, self.terms.node(term));
        let [w, modulus, half] = self.sizes(node.width);
        let (first, second) = (terms.arg(term, 0), terms.arg(term, 1));
        let exact = self.view == View::Values;
        let is_linear =
            matches!(node.op, Op::Not | Op::Add | Op::Sub | Op::Ite | Op::Resize | Op::SignResize);
        let args: Vec<String> =
            node.args().iter().filter(|_| exact || is_linear).map(|&arg| self.value(arg)).collect();
        let [a, b] = [0, 1].map(|index| args.get(index).cloned().unwrap_or_default());
        match node.op {
            Op::Const(_) => match (terms.unsigned(term), terms.signed(term)) {
                (Some(value), _) => value.to_string(),
                (_, value) => self.wrap(&numeral(value.unwrap_or(&IBig::ZERO)), &modulus),
            },
            Op::SignBit => half,
            Op::WidthOf(of) if of == node.width => w,
            Op::WidthOf(of) => {
                let [bits, ..] = self.sizes(of);
                self.wrap(&bits, &modulus)
            }
            Op::Not => format!("(- {modulus} 1 {a})"),
            Op::Add => format!("(ite (< (+ {a} {b}) {modulus}) (+ {a} {b}) (- (+ {a} {b}) {modulus}))"),
            Op::Sub => format!("(ite (<= {b} {a}) (- {a} {b}) (+ (- {a} {b}) {modulus}))"),
            Op::Ite => format!("(ite {a} {b} {})", args[2]),
            Op::Resize if terms.width(first) == Width::BOOL => format!("(ite {a} 1 0)"),
            Op::SignResize if terms.width(first) == Width::BOOL => format!("(ite {a} (- {modulus} 1) 0)"),
            Op::Resize => self.wrap(&a, &modulus),
            Op::SignResize => {
                let signed = self.signed(first);
                self.wrap(&signed, &modulus)
            }
            Op::LeadingZeros | Op::TrailingZeros if !exact => self.count_zeros(node.op, first, &w),
            _ if !exact => self.below(&modulus),
            Op::Mul => self.wrap(&format!("(* {a} {b})"), &modulus),
            Op::UDiv => format!("(ite (= {b} 0) (- {modulus} 1) {})", self.quotient(first, &a, &b)),
            Op::URem => format!("(ite (= {b} 0) {a} {})", self.divide(&a, &b).1),
            Op::SDiv | Op::SRem => {
                let size = |x: &str| format!("(ite (< {x} {half}) {x} (- {modulus} {x}))");
                let signed =
                    |keep: String, x: String| format!("(ite (or {keep} (= {x} 0)) {x} (- {modulus} {x}))");
                let (q, r) = self.divide(&size(&a), &size(&b));
                if node.op == Op::SRem {
                    return format!("(ite (= {b} 0) {a} {})", signed(format!("(< {a} {half})"), r));
                }
                let quotient = signed(format!("(= (< {a} {half}) (< {b} {half}))"), q);
                format!("(ite (= {b} 0) (ite (< {a} {half}) (- {modulus} 1) 1) {quotient})")
            }
            Op::Shl => {
                let product = format!("(* {a} {})", self.power(second));
                format!("(ite (< {b} {w}) {} 0)", self.wrap(&product, &modulus))
            }
            Op::LShr => {
                let power = self.power(second);
                self.divide(&a, &power).0
            }
            Op::AShr => {
                let (power, flip) =
                    (self.power(second), |x: &str| format!("(ite (< {a} {half}) {x} (- {modulus} 1 {x}))"));
                flip(&self.divide(&flip(&a), &power).0)
            }
            Op::And => {
                match terms.unsigned(second).map(|mask| mask + 1u8).filter(|size| size.count_ones() == 1) {
                    Some(size) => self.divide(&a, &size.to_string()).1,
                    None => {
                        let both = self.below(&modulus);
                        self.assert(&format!(
                            "(and (<= {both} {a}) (<= {both} {b}) (< (+ {a} {b}) (+ {modulus} {both})))"
                        ));
                        both
                    }
                }
            }
            _ => self.below(&modulus),
        }
    }

    fn count_zeros(&mut self, op: Op, a: Term, w: &str) -> String {
        let count = self.below(&format!("(+ {w} 1)"));
        let (first_one, outside) = match op {
            Op::LeadingZeros => (format!("(- {w} 1 {count})"), ">"),
            _ => (count.clone(), "<"),
        };
        let (set, value) = (self.bit(a, &first_one), self.value(a));
        self.assert(&format!("(ite (< {count} {w}) (and {set} (> {value} 0)) (= {value} 0))"));
        self.for_all_bits(w, |this| {
            format!("(=> ({outside} {INDEX} {first_one}) (not {}))", this.bit(a, INDEX))
        });
        count
    }

    fn equate_bits(&mut self, equal: &str, a: Term, b: Term) {
        let terms = self.terms;
        let [w, ..] = self.sizes(terms.width(a));
        let witness = self.below(&w);
        let decrements = |x: Term, y: Term| {
            terms.op(y) == Op::Add && terms.arg(y, 0) == x && terms.is(terms.arg(y, 1), -1)
        };
        if terms.op(a) == Op::And && terms.is(b, 0) && decrements(terms.arg(a, 0), terms.arg(a, 1)) {
            // `x & (x - 1) == 0` says that at most one bit is set.
            let x = terms.arg(a, 0);
            return self.for_all_bits(&w, |this| {
                format!("(=> (and {equal} {}) (= {INDEX} {witness}))", this.bit(x, INDEX))
            });
        }
        let differs = format!("(xor {} {})", self.bit(a, &witness), self.bit(b, &witness));
        self.assert(&format!("(or {equal} {differs})"));
        self.for_all_bits(&w, |this| {
            format!("(=> {equal} (= {} {}))", this.bit(a, INDEX), this.bit(b, INDEX))
        });
    }

    /// The result of `build`, and the reads at `INDEX` that it made.
    fn with_reads(&mut self, build: impl FnOnce(&mut Self) -> String) -> Fact {
        let outer = std::mem::take(&mut self.reads);
        let text = build(self);
        let (reads, ground): (BTreeSet<_>, BTreeSet<_>) = std::mem::replace(&mut self.reads, outer)
            .into_iter()
            .partition(|(_, index)| index.contains(INDEX));
        self.reads.extend(ground);
        Fact { text, reads }
    }

    fn for_all_bits(&mut self, w: &str, build: impl FnOnce(&mut Self) -> String) {
        let fact = self.with_reads(build);
        self.facts
            .push(Fact { text: format!("(=> (and (<= 0 {INDEX}) (< {INDEX} {w})) {})", fact.text), ..fact });
    }

    fn instantiate(&mut self) {
        let mut instances = BTreeSet::new();
        for fact in &self.facts {
            for (vector, shifted) in &fact.reads {
                for (_, index) in self.reads.iter().filter(|(read, _)| read == vector) {
                    let index = format!("(- {index} {})", shifted.replace(INDEX, "0"));
                    if instances.len() < MAX_INSTANCES {
                        instances.insert(format!("(let (({INDEX} {index})) {})", fact.text));
                    }
                }
            }
        }
        instances.iter().for_each(|instance| self.assert(instance));
    }

    /// The bit at an index within the width.
    fn bit(&mut self, term: Term, index: &str) -> String {
        if self.terms.width(term) == Width::BOOL {
            return self.value(term);
        }
        if !self.bits.contains_key(&term) {
            let Fact { text, reads } = self.with_reads(|this| this.define_bit(term));
            let _ = writeln!(self.text, "(define-fun b{} (({INDEX} Int)) Bool {text})", term.0);
            self.bits.insert(term, reads);
        }
        let reads = self.bits[&term].iter().take(MAX_INSTANCES);
        self.reads.extend(reads.map(|(vector, at)| (*vector, at.replace(INDEX, index))));
        format!("(b{} {index})", term.0)
    }

    fn define_bit(&mut self, term: Term) -> String {
        let (terms, op) = (self.terms, self.terms.op(term));
        let (a, b, [w, ..]) = (terms.arg(term, 0), terms.arg(term, 1), self.sizes(terms.width(term)));
        let pointwise = |this: &mut Self, name: &str| {
            let args: Vec<String> = terms.node(term).args().iter().map(|&arg| this.bit(arg, INDEX)).collect();
            format!("({name} {})", args.join(" "))
        };
        match (op, terms.signed(term)) {
            (_, Some(value)) => {
                let negative = *value < IBig::ZERO;
                let unusual = if negative { !value } else { value.clone() }.unsigned_abs();
                let places = (0..unusual.bit_len()).filter(|&place| unusual.bit(place));
                format!(
                    "(xor {negative} (or false{}))",
                    places.map(|place| format!(" (= {INDEX} {place})")).collect::<String>()
                )
            }
            (Op::SignBit, _) => format!("(= {INDEX} (- {w} 1))"),
            (Op::Not, _) => pointwise(self, "not"),
            (Op::And, _) => pointwise(self, "and"),
            (Op::Or, _) => pointwise(self, "or"),
            (Op::Xor, _) => pointwise(self, "xor"),
            (Op::Ite, _) => pointwise(self, "ite"),
            (Op::Shl, _) => {
                let from = format!("(- {INDEX} {})", self.value(b));
                format!("(and (>= {from} 0) {})", self.bit(a, &from))
            }
            (Op::LShr | Op::AShr | Op::Resize | Op::SignResize, _) => {
                let from = if matches!(op, Op::LShr | Op::AShr) {
                    format!("(+ {INDEX} {})", self.value(b))
                } else {
                    INDEX.into()
                };
                let [size, ..] = self.sizes(terms.width(a));
                let fill = if matches!(op, Op::LShr | Op::Resize) {
                    "false".into()
                } else {
                    self.bit(a, &format!("(- {size} 1)"))
                };
                format!("(ite (< {from} {size}) {} {fill})", self.bit(a, &from))
            }
            _ => {
                let _ = writeln!(self.text, "(declare-fun f{} (Int) Bool)", term.0);
                self.reads.insert((term, INDEX.into()));
                format!("(f{} {INDEX})", term.0)
            }
        }
    }
}
