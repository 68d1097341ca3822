//! What a generated expression may name. It follows scalac's rules only to waste few programs: scalac decides.

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Type {
    Unit,
    Boolean,
    Int,
    Long,
    BigInt,
    Double,
    Shape,
    List,
    Option,
    Pair,
    Function,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
    pub has_default: bool,
}

#[derive(Clone)]
pub struct Signature {
    pub lists: Vec<Vec<Parameter>>,
    pub result: Type,
    pub is_overloaded: bool,
}

#[derive(Clone)]
pub enum Meaning {
    /// In scope, but ambiguous or not yet defined.
    Unusable,
    Stable(Type),
    Variable(Type),
    Overloads(Vec<Signature>),
    Object(Vec<Member>),
}

pub type Member = (String, Meaning);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Precedence {
    Wildcard,
    Import,
    Definition,
}

#[derive(Clone)]
struct Binding {
    name: String,
    meaning: Meaning,
    precedence: Precedence,
    depth: u32,
}

#[derive(Clone, Default)]
pub struct Scope {
    bindings: Vec<Binding>,
    depth: u32,
    /// The result type of the method that a `return` would leave.
    pub returns: Option<Type>,
}

impl Scope {
    pub fn nested(&self) -> Scope {
        Scope { depth: self.depth + 1, ..self.clone() }
    }

    pub fn define(&mut self, name: &str, meaning: Meaning) {
        self.bind(name, meaning, Precedence::Definition);
    }

    pub fn bind(&mut self, name: &str, meaning: Meaning, precedence: Precedence) {
        let mut new = Binding { name: name.into(), meaning, precedence, depth: self.depth };
        let Some(old) = self.bindings.iter_mut().find(|old| old.name == name) else {
            return self.bindings.push(new);
        };
        let is_beside = old.depth == new.depth;
        if old.precedence > precedence && is_beside {
            return;
        }
        if old.precedence > precedence
            || (old.precedence == precedence && is_beside && precedence != Precedence::Definition)
        {
            (new.meaning, new.precedence) = (Meaning::Unusable, old.precedence);
        }
        *old = new;
    }

    /// Every name and selection, as in `a` and `Two.InTwo.f`.
    pub fn paths(&self) -> Vec<(String, &Meaning)> {
        let mut paths: Vec<_> =
            self.bindings.iter().map(|found| (found.name.clone(), &found.meaning)).collect();
        let mut next = 0;
        while let Some((path, meaning)) = paths.get(next).cloned() {
            if let Meaning::Object(members) = meaning {
                paths.extend(members.iter().map(|(name, meaning)| (format!("{path}.{name}"), meaning)));
            }
            next += 1;
        }
        paths
    }
}
