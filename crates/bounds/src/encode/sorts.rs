//! Types as sorts. A function type is a datatype with a constructor for each lambda (Reynolds's
//! defunctionalisation), and one for closures from outside.

use quod_ir::{CtorId, Object, Tag, Type, Value};
use quod_smt::logic::{Ctor, Sort, Term, Terms, Tree};
use rustc_hash::FxHashMap;

use super::{Encoder, Frame};

pub struct Sorts {
    of_type: FxHashMap<Type, Sort>,
    /// A closure from outside has one for each sort.
    constructors: FxHashMap<(Tag, Sort), Ctor>,
    tags: FxHashMap<Ctor, Tag>,
    pub cache: Sort,
    pub token: Sort,
    /// Stand for a cache and a token that make no difference.
    pub any_cache: Term,
    pub no_token: Term,
}

impl Sorts {
    pub fn new(terms: &mut Terms) -> Sorts {
        let (cache, token) = (terms.new_sort(), terms.new_sort());
        let (any_cache, no_token) = (terms.fresh(cache), terms.fresh(token));
        Sorts {
            of_type: FxHashMap::default(),
            constructors: FxHashMap::default(),
            tags: FxHashMap::default(),
            cache,
            token,
            any_cache,
            no_token,
        }
    }
}

impl Encoder<'_> {
    pub(super) fn sort(&mut self, ty: &Type) -> Sort {
        match ty {
            Type::Unit | Type::Bool => return Sort::Bool,
            Type::Int(_) => return Sort::Int,
            Type::Cache => return self.sorts.cache,
            _ if let Some(&sort) = self.sorts.of_type.get(ty) => return sort,
            _ => {}
        }
        let (program, sort) = (&self.subject.program, self.terms.new_sort());
        self.sorts.of_type.insert(ty.clone(), sort);
        let mut shapes: Vec<(Tag, Vec<Sort>)> = vec![];
        if let &Type::Data(data) = ty {
            for &ctor in &program[data].constructors {
                let identity = self.has_identity(ctor).then_some(self.sorts.token);
                shapes.push((
                    Tag::Constructor(ctor),
                    program[ctor].fields.iter().map(|field| self.sort(&field.ty)).chain(identity).collect(),
                ));
            }
        }
        if let Type::Function(_) = ty {
            shapes.push((Tag::Outside, vec![self.sorts.token]));
            for &id in self.subject.graph.targets(ty) {
                let lambda = &program[id];
                shapes.push((
                    Tag::Closure(id),
                    lambda.params[..lambda.captured()]
                        .iter()
                        .map(|&param| self.sort(&lambda[param].ty))
                        .collect(),
                ));
            }
        }
        for (tag, fields) in shapes {
            let ctor = self.terms.new_constructor(sort, fields);
            self.sorts.constructors.insert((tag, sort), ctor);
            self.sorts.tags.insert(ctor, tag);
        }
        sort
    }

    pub(super) fn has_identity(&self, ctor: CtorId) -> bool {
        let constructor = &self.subject.program[ctor];
        constructor.has_identity && !constructor.singleton && !self.subject.options.shared_lazy_vals
    }

    pub(super) fn constructor(&self, tag: Tag, sort: Sort) -> Ctor {
        self.sorts.constructors[&(tag, sort)]
    }

    pub(super) fn tag_of(&self, ctor: Ctor) -> Tag {
        self.sorts.tags[&ctor]
    }

    pub(super) fn has_tag(&mut self, tag: Tag, term: Term) -> Term {
        self.terms.test(self.constructor(tag, self.terms.sort(term)), term)
    }

    /// A field or a captured value, with what its type says of it. The frame is on a path where the tag is right.
    pub(super) fn part(&mut self, frame: &Frame, tag: Tag, index: usize, whole: Term) -> Term {
        let program = &self.subject.program;
        let part = self.terms.select(self.constructor(tag, self.terms.sort(whole)), index, whole);
        match tag {
            Tag::Constructor(ctor) => {
                for invariant in self
                    .subject
                    .class_invariants(frame.function, ctor)
                    .filter(|member| self.subject.mentions[frame.function.index()].contains(member))
                {
                    self.assume_constructed(frame, invariant, whole);
                }
                let field = &program[ctor].fields[index];
                self.assume_type(frame, part, &field.ty);
                if let Some(allowed) = &field.narrowed {
                    let tests: Vec<Term> =
                        allowed.iter().map(|&ctor| self.has_tag(Tag::Constructor(ctor), part)).collect();
                    let narrowed = self.terms.or(tests);
                    self.assume(frame, narrowed);
                }
            }
            Tag::Closure(lambda) => {
                self.assume_type(frame, part, &program[lambda][program[lambda].params[index]].ty)
            }
            Tag::Outside => {}
        }
        part
    }

    pub(super) fn within_type(&mut self, value: Term, ty: &Type) -> Term {
        match ty {
            Type::Unit => value,
            Type::Int(int) if let Some((least, greatest)) = int.range() => {
                let (least, greatest) = (self.terms.int(least), self.terms.int(greatest));
                let ends = [self.terms.at_most(least, value), self.terms.at_most(value, greatest)];
                self.terms.and(ends)
            }
            _ => Term::TRUE,
        }
    }

    pub(super) fn assume_type(&mut self, frame: &Frame, value: Term, ty: &Type) {
        let within = self.within_type(value, ty);
        self.assume(frame, within);
    }

    /// A value of the solver's as one of the interpreter's.
    pub fn decode(&self, tree: &Tree, ty: &Type) -> Value {
        let program = &self.subject.program;
        let (ctor, parts) = match (tree, ty) {
            (_, Type::Unit) => return Value::Unit,
            (_, Type::Cache) => return Value::Cache(Default::default()),
            (Tree::Bool(value), _) => return Value::Bool(*value),
            (Tree::Int(value), Type::Int(int)) => return Value::Int(int.wrap(value.clone())),
            (Tree::Int(_), _) => return Value::Name(0),
            (Tree::Element(index), _) => return Value::Name(*index),
            (Tree::Construct(ctor, parts), _) => (ctor, parts),
        };
        let tag = self.tag_of(*ctor);
        let types: Vec<&Type> = match tag {
            Tag::Constructor(ctor) => program[ctor].fields.iter().map(|field| &field.ty).collect(),
            Tag::Closure(id) => program[id].params.iter().map(|&param| &program[id][param].ty).collect(),
            Tag::Outside => vec![],
        };
        let identity = match parts.get(types.len()) {
            Some(Tree::Element(token)) => crate::inputs::FIRST_INPUT_IDENTITY + token,
            _ => 0,
        };
        Object::value(
            tag,
            parts.iter().zip(types).map(|(part, ty)| self.decode(part, ty)).collect(),
            identity,
        )
    }
}
