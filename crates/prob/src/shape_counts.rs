//! How many values each part of an input can take, by their number of nodes. Choosing a constructor in proportion to
//! the inputs that start with it keeps the whole input uniform, however little of it the program looks at.

use std::sync::{Arc, Mutex};

use quod_ir::{CtorId, Function, Program, Type};
use quod_math::{Int, Rational};
use quod_report::Diagnostic;
use rustc_hash::FxHashMap;

use crate::sequences::{Sequence, plain_parameters, values_of};

const MOST_NODES: u32 = 200;

#[derive(Default)]
pub struct ShapeCounts {
    pub kinds: Vec<Kind>,
    /// Each parameter's kind and limit on nodes.
    pub parameters: Vec<(usize, usize)>,
    chances: Mutex<FxHashMap<Situation, Arc<[Rational]>>>,
}

/// The kinds of a hole and of the other holes that share its limit, and the nodes that are left.
type Situation = (usize, Vec<usize>, usize);

pub struct Kind {
    pub ty: Type,
    narrowed: Option<Vec<CtorId>>,
    /// Empty for a number or `Unit`.
    pub shapes: Vec<Shape>,
    /// It holds a `Double`, a `Float` or a `BigInt`, which `require` must bound.
    pub is_unbounded: bool,
    /// The number of values with 0, 1, 2... nodes.
    series: Vec<Int>,
}

pub struct Shape {
    /// `None` for `false` and `true`.
    pub ctor: Option<CtorId>,
    pub fields: Vec<usize>,
    pub nodes: usize,
    /// The series of its own node, then of that and the first field, and so on.
    prefixes: Vec<Vec<Int>>,
}

impl Shape {
    fn new(ctor: Option<CtorId>, fields: Vec<usize>, nodes: usize) -> Shape {
        Shape { ctor, prefixes: vec![vec![]; fields.len() + 1], fields, nodes }
    }

    fn series(&self) -> &[Int] {
        &self.prefixes[self.fields.len()]
    }
}

fn term_of_product(a: &[Int], b: &[Int], degree: usize) -> Int {
    (0..=degree).map(|k| &a[k] * &b[degree - k]).sum()
}

fn product(a: &[Int], b: &[Int]) -> Vec<Int> {
    (0..a.len()).map(|degree| term_of_product(a, b, degree)).collect()
}

fn monomial(coefficient: Int, degree: usize, length: usize) -> Vec<Int> {
    (0..length).map(|n| if n == degree { coefficient.clone() } else { Int::ZERO }).collect()
}

impl ShapeCounts {
    pub fn new(
        program: &Program,
        entry: &Function,
        sequences: &[Sequence],
    ) -> Result<ShapeCounts, Diagnostic> {
        let mut shape_counts = ShapeCounts::default();
        for parameter in plain_parameters(entry, sequences).map(|param| &entry[param]) {
            let refuse =
                |why: &str| Diagnostic::at(entry.span, format!("the parameter `{}` {why}", parameter.name));
            let kind =
                shape_counts.kind(program, &parameter.ty, &parameter.narrowed, false).map_err(|what| {
                    refuse(&format!("holds {what}, which has no uniform distribution"))
                        .hint("draw it in a function of your own, and name that as --entry")
                })?;
            let nodes = match parameter.max_nodes {
                _ if !program.is_recursive(&parameter.ty) => 0,
                Some(nodes) if nodes <= MOST_NODES => nodes as usize,
                Some(_) => return Err(refuse(&format!("may have at most {MOST_NODES} nodes"))),
                None => return Err(refuse("can be of any size").hint("limit it with @maxNodes(n)")),
            };
            shape_counts.parameters.push((kind, nodes));
        }
        let length = 1 + shape_counts.parameters.iter().map(|&(_, nodes)| nodes).max().unwrap_or(0);
        (1..=length).for_each(|length| while shape_counts.improve(length) {});
        if shape_counts
            .parameters
            .iter()
            .any(|&(kind, nodes)| shape_counts.kinds[kind].series[..=nodes].iter().all(Int::is_zero))
        {
            return Err(Diagnostic::at(entry.span, "a parameter has no value within its @maxNodes"));
        }
        Ok(shape_counts)
    }

    pub fn has_reals(&self) -> bool {
        self.kinds.iter().any(|kind| matches!(kind.ty, Type::Float(_)))
    }

    /// `optional`: some values of the parameter do not have this part.
    fn kind(
        &mut self,
        program: &Program,
        ty: &Type,
        narrowed: &Option<Vec<CtorId>>,
        optional: bool,
    ) -> Result<usize, &'static str> {
        let within = program.data_within(ty);
        let holds = |test: fn(&Type) -> bool| {
            test(ty) || within.iter().any(|&data| program.field_types(data).any(test))
        };
        let has_real = holds(|ty| matches!(ty, Type::Float(_)));
        if has_real && optional {
            return Err("a real number in only some of its values");
        }
        if let Some(known) = self.kinds.iter().position(|kind| kind.ty == *ty && kind.narrowed == *narrowed) {
            return Ok(known);
        }
        let (index, is_unbounded) = (self.kinds.len(), has_real || holds(|ty| *ty == Type::BIG));
        self.kinds.push(Kind {
            ty: ty.clone(),
            narrowed: narrowed.clone(),
            shapes: vec![],
            is_unbounded,
            series: vec![],
        });
        self.kinds[index].shapes = match *ty {
            Type::Unit | Type::Int(_) | Type::Float(_) => vec![],
            Type::Bool => (0..2).map(|_| Shape::new(None, vec![], 0)).collect(),
            Type::Data(data) => {
                let ctors = narrowed.as_ref().unwrap_or(&program[data].constructors);
                let mut shapes = vec![];
                for &ctor in ctors {
                    let declared = &program[ctor].fields;
                    let fields = declared
                        .iter()
                        .map(|f| self.kind(program, &f.ty, &f.narrowed, optional || ctors.len() > 1));
                    let fields = fields.collect::<Result<_, _>>()?;
                    let nodes =
                        declared.iter().any(|field| program.data_within(&field.ty).contains(&data)).into();
                    shapes.push(Shape::new(Some(ctor), fields, nodes));
                }
                shapes
            }
            Type::Array(_) => return Err("an array inside it, or one that is not of machine integers"),
            Type::Function(_) => return Err("a function"),
            _ => return Err("a value that is neither a number nor data"),
        };
        Ok(index)
    }

    /// One step towards the fixed point of the series' equations, in their last term. False once it is reached.
    fn improve(&mut self, length: usize) -> bool {
        self.kinds.iter_mut().for_each(|kind| kind.series.resize(length, Int::ZERO));
        let mut changed = false;
        for index in (0..self.kinds.len()).rev() {
            let values = match self.kinds[index].ty {
                ref ty @ Type::Int(_) if let Some([least, greatest]) = values_of(ty) => {
                    Int::from(i128::from(greatest) - i128::from(least) + 1)
                }
                Type::Int(_) => Int::from(1i128 << 64),
                Type::Unit | Type::Float(_) => Int::ONE,
                _ => Int::ZERO,
            };
            let last = length - 1;
            let mut total = if last == 0 { values } else { Int::ZERO };
            for at in 0..self.kinds[index].shapes.len() {
                let mut prefixes = std::mem::take(&mut self.kinds[index].shapes[at].prefixes);
                let shape = &self.kinds[index].shapes[at];
                prefixes[0] = monomial(Int::ONE, shape.nodes, length);
                for (done, &field) in shape.fields.iter().enumerate() {
                    let term = term_of_product(&prefixes[done], &self.kinds[field].series, last);
                    prefixes[done + 1].truncate(last);
                    prefixes[done + 1].push(term);
                }
                total += prefixes[shape.fields.len()][last].clone();
                self.kinds[index].shapes[at].prefixes = prefixes;
            }
            changed |= total != self.kinds[index].series[last];
            self.kinds[index].series[last] = total;
        }
        changed
    }

    fn times(&self, series: Vec<Int>, kinds: &[usize]) -> Vec<Int> {
        kinds.iter().fold(series, |series, &kind| product(&series, &self.kinds[kind].series))
    }

    /// The chance of each shape of a hole that shares `nodes` with the holes of the `others` kinds.
    pub fn chances(&self, kind: usize, others: impl Iterator<Item = usize>, nodes: usize) -> Arc<[Rational]> {
        let grows = |kind: &usize| self.kinds[*kind].series[1..].iter().any(|count| !count.is_zero());
        let mut others: Vec<usize> = others.filter(|other| grows(&kind) && grows(other)).collect();
        others.sort_unstable();
        let mut known = self.chances.lock().expect("nothing panics while it is held");
        let chances = known.entry((kind, others, nodes)).or_insert_with_key(|(_, others, _)| {
            let rest = self.times(monomial(Int::ONE, 0, nodes + 1), others);
            let inputs = |series: &[Int]| product(&rest, series).into_iter().sum::<Int>().rational();
            let all = inputs(&self.kinds[kind].series);
            self.kinds[kind].shapes.iter().map(|shape| inputs(shape.series()) / &all).collect()
        });
        chances.clone()
    }
}

impl Kind {
    /// The shape of a value with the fewest nodes.
    pub fn smallest(&self) -> Option<&Shape> {
        self.shapes
            .iter()
            .min_by_key(|shape| shape.series().iter().take_while(|count| count.is_zero()).count())
    }
}
