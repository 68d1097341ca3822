//! The attributes of functions, calls, parameters and results. The reader knows every name, and gives none a meaning:
//! each user of a module must model it, know it to be harmless, or refuse it.

use dashu::integer::UBig;
use quod_report::Span;

use crate::Type;

/// One attribute, as written.
#[derive(Clone, Debug)]
pub struct Attribute {
    /// Its keyword, or `""` if it is a string.
    pub name: &'static str,
    /// What follows the keyword.
    pub argument: Argument,
    /// Where it stands, which may be in a group.
    pub span: Span,
}

/// What an attribute says beside its name.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// Nothing.
    None,
    /// A count of bytes, or the mask of `nofpclass`.
    Number(u64),
    /// As in `byval(T)`.
    Type(Type),
    /// The width of a `range`, and its wrapping, half-open bounds.
    Range(Box<(u32, UBig, UBig)>),
    /// What the parentheses hold, as in `memory(...)`, without blanks.
    Text(Box<str>),
    /// The key and the value of a string attribute.
    Pair(Box<(Box<str>, Box<str>)>),
}

/// The attributes of one thing, in their order.
#[derive(Clone, Debug, Default)]
pub struct Attributes(pub Vec<Attribute>);

impl Attributes {
    /// The last with this keyword, which is the one that counts.
    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().rfind(|attribute| attribute.name == name)
    }

    /// Whether one has this keyword.
    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The argument of `align`, `dereferenceable` and the like.
    pub fn number(&self, name: &str) -> Option<u64> {
        if let Argument::Number(number) = self.get(name)?.argument { Some(number) } else { None }
    }

    /// The argument of `byval`, `sret` and the like.
    pub fn ty(&self, name: &str) -> Option<&Type> {
        if let Argument::Type(ty) = &self.get(name)?.argument { Some(ty) } else { None }
    }

    /// The value of the string attribute with this key.
    pub fn string(&self, key: &str) -> Option<&str> {
        self.0.iter().rev().find_map(|attribute| match &attribute.argument {
            Argument::Pair(pair) if *pair.0 == *key => Some(&*pair.1),
            _ => None,
        })
    }
}
