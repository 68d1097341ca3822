//! The sizes by which data is known. Each is a natural number that is linear in the same sizes of a node's fields.

use std::cell::RefCell;
use std::rc::Rc;

use quod_ir::{CtorId, DataId, Program, Tag, Type, Value};
use rustc_hash::FxHashMap;

/// Tuples and records are known field by field down to this depth, and below it by their sizes.
pub const DEEPEST_RECORD: usize = 4;
const MOST_OPTIONAL: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Norm {
    /// The nodes of this constructor, at any depth.
    Count(CtorId),
    /// Those among them in which this field is true.
    Truths(CtorId, usize),
    /// The nodes of a tree that are not on its last spine, or on its first.
    OffSpine { is_last: bool },
}

pub struct Norms<'p> {
    program: &'p Program,
    /// Also use the sizes that few bounds need.
    is_rich: bool,
    known: RefCell<FxHashMap<DataId, Rc<[Norm]>>>,
    grows: RefCell<FxHashMap<CtorId, bool>>,
}

impl<'p> Norms<'p> {
    pub fn new(program: &'p Program, is_rich: bool) -> Self {
        Norms { program, is_rich, known: RefCell::default(), grows: RefCell::default() }
    }

    /// The data in the fields of `ty`, at any depth, and itself. Arrays can change, so they hide what they hold.
    pub fn within(&self, ty: &Type) -> Vec<DataId> {
        let (mut found, mut next) = (vec![], 0);
        found.extend(if let Type::Data(data) = ty { Some(*data) } else { None });
        while let Some(&data) = found.get(next) {
            for ty in self.program.field_types(data) {
                if let Type::Data(inner) = ty
                    && !found.contains(inner)
                {
                    found.push(*inner);
                }
            }
            next += 1;
        }
        found
    }

    /// Whether it can hold its own type.
    pub fn grows(&self, ctor: CtorId) -> bool {
        let constructor = &self.program[ctor];
        let decide =
            || constructor.fields.iter().any(|field| self.within(&field.ty).contains(&constructor.data));
        *self.grows.borrow_mut().entry(ctor).or_insert_with(decide)
    }

    /// The constructor of a tuple or a record.
    pub fn record(&self, data: DataId) -> Option<CtorId> {
        <[CtorId; 1]>::try_from(&self.program[data].constructors[..])
            .ok()
            .map(|[only]| only)
            .filter(|&it| !self.grows(it))
    }

    /// The positions of the fields that have the constructor's own type.
    pub fn children(&self, ctor: CtorId) -> Vec<usize> {
        let constructor = &self.program[ctor];
        (0..constructor.fields.len())
            .filter(|&at| constructor.fields[at].ty == Type::Data(constructor.data))
            .collect()
    }

    pub fn of(&self, data: DataId) -> Rc<[Norm]> {
        if let Some(known) = self.known.borrow().get(&data) {
            return known.clone();
        }
        let program = self.program;
        let all: Vec<CtorId> = self
            .within(&Type::Data(data))
            .into_iter()
            .flat_map(|data| program[data].constructors.clone())
            .collect();
        let mut norms: Vec<Norm> =
            all.iter().filter(|&&ctor| self.grows(ctor)).map(|&ctor| Norm::Count(ctor)).collect();
        if self.is_rich {
            if program[data].constructors.iter().any(|&ctor| self.children(ctor).len() > 1) {
                norms.extend([true, false].map(|is_last| Norm::OffSpine { is_last }));
            }
            let optional = all.iter().flat_map(|&ctor| {
                let owner = &program[program[ctor].data];
                let is_choice = !owner.recursive && owner.constructors.len() > 1;
                let flags = program[ctor].fields.iter().enumerate().filter(|field| field.1.ty == Type::Bool);
                flags.map(move |(at, _)| Norm::Truths(ctor, at)).chain(is_choice.then_some(Norm::Count(ctor)))
            });
            norms.extend(optional.take(MOST_OPTIONAL));
        }
        self.known.borrow_mut().entry(data).or_insert(norms.into()).clone()
    }

    /// The counts that add up to the nodes of the type itself.
    pub fn own(&self, data: DataId) -> impl Iterator<Item = Norm> {
        self.program[data]
            .constructors
            .iter()
            .filter(|&&ctor| self.grows(ctor))
            .map(|&ctor| Norm::Count(ctor))
    }

    /// The most nodes of recursive types in a value, down to and with the first that are counted.
    pub fn uncounted(&self, ty: &Type) -> i64 {
        let &Type::Data(data) = ty else { return 0 };
        if !self.program[data].recursive {
            return 0;
        }
        let plain = self.program[data].constructors.iter().filter(|&&ctor| !self.grows(ctor));
        plain.map(|&ctor| self.below(ctor)).max().unwrap_or(0).saturating_add(1)
    }

    /// The same for all its fields.
    pub fn below(&self, ctor: CtorId) -> i64 {
        self.program[ctor].fields.iter().fold(0, |sum, field| sum.saturating_add(self.uncounted(&field.ty)))
    }

    /// What results call this size of `value`.
    pub fn name(&self, norm: Norm, data: DataId, value: &str) -> String {
        let program = self.program;
        match norm {
            Norm::Count(ctor) if self.grows(ctor) && self.own(program[ctor].data).count() == 1 => {
                match program[ctor].data == data {
                    true => format!("size({value})"),
                    false => format!("size({value}, {})", program[program[ctor].data].name),
                }
            }
            Norm::Count(ctor) => format!("count({value}, {})", program[ctor].name),
            Norm::Truths(..) => format!("count({value}, true)"),
            Norm::OffSpine { is_last } => {
                format!("offSpine({value}, {})", if is_last { "last" } else { "first" })
            }
        }
    }

    /// The size of a value of a run.
    pub fn measure(&self, norm: Norm, value: &Value) -> i64 {
        let Some((ctor, fields)) = value.as_object().and_then(|object| match object.tag {
            Tag::Constructor(ctor) => Some((ctor, &object.fields)),
            _ => None,
        }) else {
            return 0;
        };
        let inside = || fields.iter().map(|field| self.measure(norm, field)).sum::<i64>();
        match norm {
            Norm::Count(counted) => i64::from(counted == ctor) + inside(),
            Norm::Truths(counted, at) => i64::from(counted == ctor && fields[at].is_true()) + inside(),
            Norm::OffSpine { .. } => {
                self.off_spine(norm, ctor).into_iter().map(|(at, norm)| self.measure(norm, &fields[at])).sum()
            }
        }
    }

    /// The sizes of fields that add up to a node's [`Norm::OffSpine`].
    pub fn off_spine(&self, norm: Norm, ctor: CtorId) -> Vec<(usize, Norm)> {
        let mut children = self.children(ctor);
        if norm != (Norm::OffSpine { is_last: true }) {
            children.reverse();
        }
        let spine = children.pop().map(|at| (at, norm));
        let others =
            children.into_iter().flat_map(|at| self.own(self.program[ctor].data).map(move |own| (at, own)));
        others.chain(spine).collect()
    }
}
