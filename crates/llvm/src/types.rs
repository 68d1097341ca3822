//! Types. Clones are cheap, and a typed pointer such as `i32*` is read as `ptr`.

use std::fmt;
use std::sync::Arc;

/// The bits of an IEEE 754 format's two fields after the sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatType {
    /// Of the exponent.
    pub exponent: u32,
    /// Of the significand, less its leading bit.
    pub fraction: u32,
}

impl FloatType {
    /// `half`
    pub const HALF: FloatType = FloatType { exponent: 5, fraction: 10 };
    /// `bfloat`
    pub const BFLOAT: FloatType = FloatType { exponent: 8, fraction: 7 };
    /// `float`
    pub const FLOAT: FloatType = FloatType { exponent: 8, fraction: 23 };
    /// `double`
    pub const DOUBLE: FloatType = FloatType { exponent: 11, fraction: 52 };
    /// `fp128`
    pub const FP128: FloatType = FloatType { exponent: 15, fraction: 112 };
    /// The numbers of `x86_fp80`, which stores its leading bit as well.
    pub const EXTENDED: FloatType = FloatType { exponent: 15, fraction: 63 };
    /// The IEEE formats by name.
    pub const NAMED: [(&str, FloatType); 5] = [
        ("half", FloatType::HALF),
        ("bfloat", FloatType::BFLOAT),
        ("float", FloatType::FLOAT),
        ("double", FloatType::DOUBLE),
        ("fp128", FloatType::FP128),
    ];

    /// The sign and both fields.
    pub fn bits(self) -> u32 {
        1 + self.exponent + self.fraction
    }
}

/// The type of one lane of an arithmetic operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    /// Of so many bits.
    Int(u32),
    /// In this format.
    Float(FloatType),
}

impl Scalar {
    /// The format of what is known to be a float.
    pub fn format(self) -> FloatType {
        if let Scalar::Float(format) = self {
            format
        } else {
            unreachable!("{self:?} was checked to be a float")
        }
    }

    /// Its width.
    pub fn bits(self) -> u32 {
        match self {
            Scalar::Int(bits) => bits,
            Scalar::Float(float) => float.bits(),
        }
    }
}

/// The type of a value. With `Eq`, two uses of one named type compare by address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// No value.
    Void,
    /// Of so many bits.
    Int(u32),
    /// An IEEE format.
    Float(FloatType),
    /// `x86_fp80`, C's `long double` on x86.
    Extended,
    /// In this address space.
    Pointer(u32),
    /// Lanes of a fixed number.
    Vector(Arc<Sequence>),
    /// Elements one stride apart.
    Array(Arc<Sequence>),
    /// Fields at their offsets.
    Struct(Arc<StructType>),
    /// Of an intrinsic's parameter.
    Metadata,
}

/// What a vector or an array holds.
#[derive(Debug, PartialEq, Eq)]
pub struct Sequence {
    /// The number of elements.
    pub length: u64,
    /// Their type.
    pub element: Type,
}

/// A structure, laid out by its module's [`DataLayout`](crate::DataLayout).
#[derive(Debug, PartialEq, Eq)]
pub struct StructType {
    /// Without its `%`. A literal structure has none.
    pub name: Option<Box<str>>,
    /// Whether it has no padding.
    pub packed: bool,
    /// Each with its offset in bytes.
    pub fields: Box<[(Type, u64)]>,
    /// In bytes, with the padding at its end.
    pub size: u64,
    /// The greatest that a field needs, in bytes.
    pub alignment: u64,
}

/// The type of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// What it returns.
    pub result: Type,
    /// Its fixed parameters.
    pub parameters: Box<[Type]>,
    /// Whether more may follow.
    pub variadic: bool,
}

impl Type {
    /// `i1`
    pub const BOOL: Type = Type::Int(1);
    /// `ptr`
    pub const POINTER: Type = Type::Pointer(0);

    /// The element of a vector, or the type itself.
    pub fn scalar(&self) -> &Type {
        if let Type::Vector(vector) = self { &vector.element } else { self }
    }

    /// The length of a vector.
    pub fn lanes(&self) -> Option<u64> {
        if let Type::Vector(vector) = self { Some(vector.length) } else { None }
    }

    /// `element`, in a vector of as many lanes if this is one.
    pub fn with_element(&self, element: Type) -> Type {
        match self.lanes() {
            Some(length) => Type::Vector(Arc::new(Sequence { length, element })),
            None => element,
        }
    }

    /// How many members a vector, an array or a structure has.
    pub fn members(&self) -> Option<u64> {
        match self {
            Type::Vector(sequence) | Type::Array(sequence) => Some(sequence.length),
            Type::Struct(structure) => Some(structure.fields.len() as u64),
            _ => None,
        }
    }

    /// The type of a member, if there is one at `index`.
    pub fn member(&self, index: u64) -> Option<&Type> {
        match self {
            Type::Vector(sequence) | Type::Array(sequence) => {
                (index < sequence.length).then_some(&sequence.element)
            }
            Type::Struct(structure) => {
                structure.fields.get(usize::try_from(index).ok()?).map(|field| &field.0)
            }
            _ => None,
        }
    }

    /// Whether it is an integer or a vector of them.
    pub fn is_integral(&self) -> bool {
        matches!(self.scalar(), Type::Int(_))
    }

    /// Whether it is a float or a vector of them.
    pub fn is_floating(&self) -> bool {
        matches!(self.scalar(), Type::Float(_) | Type::Extended)
    }

    /// Whether it is a pointer or a vector of them.
    pub fn is_pointer(&self) -> bool {
        matches!(self.scalar(), Type::Pointer(_))
    }

    /// Whether it is an array or a structure.
    pub fn is_aggregate(&self) -> bool {
        matches!(self, Type::Array(_) | Type::Struct(_))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Void => f.write_str("void"),
            Type::Int(bits) => write!(f, "i{bits}"),
            Type::Float(float) => f.write_str(
                FloatType::NAMED.iter().find(|named| named.1 == *float).map_or("float", |named| named.0),
            ),
            Type::Extended => f.write_str("x86_fp80"),
            Type::Pointer(0) => f.write_str("ptr"),
            Type::Pointer(space) => write!(f, "ptr addrspace({space})"),
            Type::Vector(vector) => write!(f, "<{} x {}>", vector.length, vector.element),
            Type::Array(array) => write!(f, "[{} x {}]", array.length, array.element),
            Type::Struct(structure) if let Some(name) = &structure.name => write!(f, "%{name}"),
            Type::Struct(structure) => {
                let fields =
                    structure.fields.iter().map(|field| field.0.to_string()).collect::<Vec<_>>().join(", ");
                if structure.packed { write!(f, "<{{ {fields} }}>") } else { write!(f, "{{ {fields} }}") }
            }
            Type::Metadata => f.write_str("metadata"),
        }
    }
}
