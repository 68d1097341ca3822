//! Scala's types as the typer sees them, and their unification.
//!
//! A subclass stands only at the top of a type. Inside type arguments, tuples and function types, a class is
//! widened to the root of its hierarchy, which makes variance irrelevant.

use quod_ir::{FloatType, IntType};

use crate::declarations::{ClassId, Declarations};

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Unit,
    Bool,
    Int(IntType),
    Float(FloatType),
    /// Neither counts as a number, since every operator first makes it an `Int`.
    Byte,
    Char,
    /// The arguments are always those of the hierarchy's root.
    Class(ClassId, Vec<Ty>),
    Tuple(Vec<Ty>),
    /// The parameters, then the result.
    Function(Vec<Ty>),
    Array(Box<Ty>),
    /// The class's type parameters are numbered first, then the method's.
    Param(usize),
    /// To be inferred.
    Unknown(usize),
    Cache,
    Event,
    Buffer,
    Lock,
}

impl Ty {
    pub const INT: Ty = Ty::Int(IntType::I32);
    pub const BIG: Ty = Ty::Int(IntType::Big);
    pub const DOUBLE: Ty = Ty::Float(FloatType::F64);

    pub fn parts(&self) -> &[Ty] {
        match self {
            Ty::Class(_, parts) | Ty::Tuple(parts) | Ty::Function(parts) => parts,
            Ty::Array(element) => std::slice::from_ref(element),
            _ => &[],
        }
    }

    pub fn map_parts(&self, mut map: impl FnMut(&Ty) -> Ty) -> Ty {
        match self {
            Ty::Class(class, args) => Ty::Class(*class, args.iter().map(map).collect()),
            Ty::Tuple(parts) => Ty::Tuple(parts.iter().map(map).collect()),
            Ty::Function(parts) => Ty::Function(parts.iter().map(map).collect()),
            Ty::Array(element) => Ty::Array(Box::new(map(element))),
            other => other.clone(),
        }
    }

    pub fn substitute(&self, args: &[Ty]) -> Ty {
        match self {
            Ty::Param(index) => args[*index].clone(),
            other => other.map_parts(|part| part.substitute(args)),
        }
    }

    pub fn holds_unit(&self) -> bool {
        *self == Ty::Unit || !matches!(self, Ty::Function(_)) && self.parts().iter().any(Ty::holds_unit)
    }

    pub fn mentions(&self, other: &Ty) -> bool {
        self == other || self.parts().iter().any(|part| part.mentions(other))
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self, Ty::Int(_) | Ty::Float(_))
    }

    pub fn is_narrow(&self) -> bool {
        matches!(self, Ty::Byte | Ty::Char)
    }

    /// Whether Scala converts a number of this type to `target` unasked.
    pub fn widens_to(&self, target: &Ty) -> bool {
        match (self, target) {
            (Ty::Byte | Ty::Char, _) => target.is_numeric() && *target != Ty::BIG,
            (Ty::Int(from), Ty::Int(to)) => from < to,
            (Ty::Int(from), Ty::Float(_)) => *from != IntType::Big,
            (Ty::Float(from), Ty::Float(to)) => from < to,
            _ => false,
        }
    }
}

#[derive(Clone, Default)]
pub struct Unifier {
    solutions: Vec<Option<Ty>>,
}

/// Tuples of tuples double with each line, so a short program can have an enormous type.
pub const MAX_TYPE_NODES: usize = 1000;

impl Unifier {
    pub fn fresh(&mut self) -> Ty {
        self.solutions.push(None);
        Ty::Unknown(self.solutions.len() - 1)
    }

    fn shallow<'t>(&'t self, mut ty: &'t Ty) -> &'t Ty {
        while let Ty::Unknown(index) = ty
            && let Some(solution) = &self.solutions[*index]
        {
            ty = solution;
        }
        ty
    }

    /// With all that is known filled in.
    pub fn resolve(&self, ty: &Ty) -> Ty {
        self.shallow(ty).map_parts(|part| self.resolve(part))
    }

    /// Solves what is still unknown in `ty`, since unknowns mean nothing outside their definition. Scala has `Nothing`
    /// there, and no value converts to the empty tuple either.
    pub fn settle(&mut self, ty: &Ty) -> Ty {
        match self.shallow(ty).clone() {
            Ty::Unknown(index) => self.solutions[index].insert(Ty::Tuple(vec![])).clone(),
            known => known.map_parts(|part| self.settle(part)),
        }
    }

    /// Whether `ty` has at most `budget` nodes, and does not mention `unknown`.
    pub fn is_small(&self, ty: &Ty, unknown: Option<usize>, budget: &mut usize) -> bool {
        let ty = self.shallow(ty);
        *budget = budget.saturating_sub(1);
        *budget > 0
            && !matches!(ty, Ty::Unknown(index) if Some(*index) == unknown)
            && ty.parts().iter().all(|part| self.is_small(part, unknown, budget))
    }

    /// Makes the types equal, up to subclassing. On failure it has changed nothing.
    pub fn unify(&mut self, declarations: &Declarations, a: &Ty, b: &Ty) -> bool {
        let mut solved = vec![];
        let unified = self.unify_recording(declarations, a, b, &mut solved);
        if !unified {
            solved.into_iter().for_each(|index| self.solutions[index] = None);
        }
        unified
    }

    /// Whether `unify` would succeed.
    pub fn could_unify(&mut self, declarations: &Declarations, a: &Ty, b: &Ty) -> bool {
        let mut solved = vec![];
        let unified = self.unify_recording(declarations, a, b, &mut solved);
        solved.into_iter().for_each(|index| self.solutions[index] = None);
        unified
    }

    fn unify_recording(
        &mut self,
        declarations: &Declarations,
        a: &Ty,
        b: &Ty,
        solved: &mut Vec<usize>,
    ) -> bool {
        let (a, b) = (declarations.widen(self.shallow(a)), declarations.widen(self.shallow(b)));
        match (&a, &b) {
            _ if a == b => true,
            (&Ty::Unknown(index), other) | (other, &Ty::Unknown(index)) => {
                if !self.is_small(other, Some(index), &mut { MAX_TYPE_NODES }) {
                    return false;
                }
                self.solutions[index] = Some(other.clone());
                solved.push(index);
                true
            }
            _ => {
                a.map_parts(|_| Ty::Unit) == b.map_parts(|_| Ty::Unit)
                    && a.parts()
                        .iter()
                        .zip(b.parts())
                        .all(|(a, b)| self.unify_recording(declarations, a, b, solved))
            }
        }
    }
}
