//! Types. A value of any type is a flat list of scalar lanes.

use std::fmt;

use quod_llvm::{FloatType, Scalar};
use rustc_hash::FxHashMap;

use crate::ir::TypeId;

pub(crate) const MAX_INT_BITS: u32 = 4096;
pub(crate) const MAX_LANES: u64 = 1024;

/// The type of a value. Each `Any` holds a variable of the rule's [`Typings`](crate::typings::Typings).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// No value.
    Void,
    /// Of so many bits.
    Int(u32),
    /// In this format.
    Float(FloatType),
    /// The bits of an address, and what lies there.
    Pointer(u32, Box<Type>),
    /// So many lanes of a scalar type.
    Vector(u32, Box<Type>),
    /// So many elements.
    Array(u32, Box<Type>),
    /// Fields in order.
    Struct(Vec<Type>),
    /// An integer whose width is the variable.
    AnyInt(usize),
    /// A float whose format is the variable.
    AnyFloat(usize),
    /// A pointer whose width is the variable.
    AnyPointer(usize, Box<Type>),
    /// An array whose length is the variable.
    AnyArray(usize, Box<Type>),
}

impl Type {
    /// `i1`
    pub const BOOL: Type = Type::Int(1);

    /// Gives each variable its value in `typing`.
    pub fn instantiate(&self, typing: &[u32]) -> Type {
        let inner = |inner: &Type| Box::new(inner.instantiate(typing));
        match self {
            Type::AnyInt(var) => Type::Int(typing[*var]),
            Type::AnyFloat(var) => Type::Float(FloatType::NAMED[typing[*var] as usize].1),
            Type::AnyPointer(var, pointee) => Type::Pointer(typing[*var], inner(pointee)),
            Type::AnyArray(var, element) => Type::Array(typing[*var], inner(element)),
            Type::Vector(length, element) => Type::Vector(*length, inner(element)),
            Type::Array(length, element) => Type::Array(*length, inner(element)),
            Type::Struct(fields) => {
                Type::Struct(fields.iter().map(|field| field.instantiate(typing)).collect())
            }
            _ => self.clone(),
        }
    }

    /// The variables that it depends on.
    pub fn variables(&self) -> Vec<usize> {
        match self {
            Type::AnyInt(var) | Type::AnyFloat(var) => vec![*var],
            Type::AnyPointer(var, inner) | Type::AnyArray(var, inner) => {
                [vec![*var], inner.variables()].concat()
            }
            Type::Vector(_, inner) | Type::Array(_, inner) => inner.variables(),
            Type::Struct(fields) => fields.iter().flat_map(Type::variables).collect(),
            _ => vec![],
        }
    }

    /// The type of each lane, in order.
    pub fn lanes(&self) -> Vec<&Type> {
        match self {
            Type::Void => vec![],
            Type::Vector(length, element) | Type::Array(length, element) => {
                element.lanes().repeat(*length as usize)
            }
            Type::Struct(fields) => fields.iter().flat_map(Type::lanes).collect(),
            scalar => vec![scalar],
        }
    }

    /// A scalar type, as arithmetic sees it.
    pub fn lane(&self) -> Scalar {
        if let Type::Float(format) = self { Scalar::Float(*format) } else { Scalar::Int(self.bits()) }
    }

    /// The element of a vector, or the type itself.
    pub fn scalar(&self) -> &Type {
        if let Type::Vector(_, element) = self { element } else { self }
    }

    /// The bits of all lanes. Variables count as none.
    pub fn bits(&self) -> u32 {
        match self {
            Type::Int(bits) | Type::Pointer(bits, _) => *bits,
            Type::Float(float) => float.bits(),
            Type::Vector(length, element) | Type::Array(length, element) => length * element.bits(),
            Type::Struct(fields) => fields.iter().map(Type::bits).sum(),
            _ => 0,
        }
    }

    /// The bytes that an access touches, where each lane takes whole bytes.
    pub fn bytes(&self) -> u32 {
        self.lanes().iter().map(|lane| lane.bits().div_ceil(8)).sum()
    }

    /// The distance between two elements of an array, if no integer needs more than `max_alignment`.
    pub fn stride(&self, max_alignment: u32) -> u32 {
        match self {
            Type::Array(length, element) => length * element.stride(max_alignment),
            Type::Int(_) => {
                self.bytes().next_multiple_of(self.bytes().next_power_of_two().min(max_alignment))
            }
            _ => self.bytes(),
        }
    }

    /// What a pointer points to, or an array holds.
    pub fn inner(&self) -> &Type {
        if let Type::Pointer(_, inner) | Type::Array(_, inner) = self { inner } else { self }
    }

    /// The first lane of the member at `path`.
    pub fn lane_of(&self, path: &[u32]) -> usize {
        let Some((&index, rest)) = path.split_first() else { return 0 };
        match self {
            Type::Struct(fields) => {
                let before: usize = fields[..index as usize].iter().map(|field| field.lanes().len()).sum();
                before + fields[index as usize].lane_of(rest)
            }
            _ => index as usize * self.inner().lanes().len() + self.inner().lane_of(rest),
        }
    }
}

/// The types of a rewrite, each once.
#[derive(Default)]
pub(crate) struct TypeTable {
    pub list: Vec<Type>,
    ids: FxHashMap<Type, TypeId>,
}

impl TypeTable {
    pub fn intern(&mut self, ty: Type) -> TypeId {
        *self.ids.entry(ty).or_insert_with_key(|ty| {
            self.list.push(ty.clone());
            self.list.len() - 1
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Void => f.write_str("void"),
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::Float(float) => f.write_str(
                FloatType::NAMED.iter().find(|(_, named)| named == float).map_or("float", |(name, _)| name),
            ),
            Type::Pointer(_, pointee) | Type::AnyPointer(_, pointee) => write!(f, "{pointee}*"),
            Type::Vector(length, element) => write!(f, "<{length} x {element}>"),
            Type::Array(length, element) => write!(f, "[{length} x {element}]"),
            Type::AnyArray(_, element) => write!(f, "[N x {element}]"),
            Type::Struct(fields) => {
                write!(f, "{{{}}}", fields.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
            }
            Type::AnyInt(_) => f.write_str("iN"),
            Type::AnyFloat(_) => f.write_str("fN"),
        }
    }
}
