//! Takes a type apart into the scalars that slots can hold.

use quod_cfg::{FloatType, Type};
use quod_llvm::{self as llvm, DataLayout};

use crate::Modelled;

/// Compilers keep larger values in memory.
const MAX_PARTS: usize = 1024;

/// A scalar in a value.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    pub ty: Type,
    /// Where it starts when the value is in memory. `None` for a lane that is not a whole number of bytes.
    pub offset: Option<u64>,
    pub size: u64,
}

pub fn of(layout: &DataLayout, ty: &llvm::Type) -> Modelled<Vec<Part>> {
    let mut parts = vec![];
    add(layout, ty, Some(0), &mut parts).ok_or_else(|| format!("a value of type `{ty}` is not supported"))?;
    Ok(parts)
}

pub fn types(layout: &DataLayout, ty: &llvm::Type) -> Modelled<Vec<Type>> {
    Ok(of(layout, ty)?.iter().map(|part| part.ty).collect())
}

fn add(layout: &DataLayout, whole: &llvm::Type, offset: Option<u64>, parts: &mut Vec<Part>) -> Option<()> {
    let ty = match whole {
        llvm::Type::Void | llvm::Type::Metadata => return Some(()),
        llvm::Type::Int(1) => Type::Bool,
        llvm::Type::Int(bits) => Type::bits(*bits),
        llvm::Type::Float(llvm::FloatType::FLOAT) => Type::Float(FloatType::F32),
        llvm::Type::Float(llvm::FloatType::DOUBLE) => Type::Float(FloatType::F64),
        llvm::Type::Float(_) | llvm::Type::Extended => Type::Bytes(layout.store_size(whole) as u32),
        llvm::Type::Pointer(0) => Type::Pointer,
        llvm::Type::Pointer(_) => return None,
        llvm::Type::Vector(_) | llvm::Type::Array(_) | llvm::Type::Struct(_) => {
            let members = whole.members().filter(|&members| members <= MAX_PARTS as u64)?;
            // Members with no bytes have no parts either, however many they are.
            let mut members = (0..members).filter(|_| layout.bits(whole) > 0);
            return members.try_for_each(|index| {
                let offset = offset.zip(member_offset(layout, whole, index)).map(|(outer, own)| outer + own);
                add(layout, whole.member(index)?, offset, parts)
            });
        }
    };
    parts.push(Part { ty, offset, size: layout.store_size(whole) });
    (parts.len() <= MAX_PARTS).then_some(())
}

/// `None` for a lane that is not a whole number of bytes.
pub fn member_offset(layout: &DataLayout, whole: &llvm::Type, index: u64) -> Option<u64> {
    match whole {
        llvm::Type::Struct(structure) => Some(structure.fields[index as usize].1),
        llvm::Type::Array(array) => Some(index * layout.stride(&array.element)),
        _ => Some(layout.bits(whole.scalar())).filter(|bits| bits % 8 == 0).map(|bits| index * bits / 8),
    }
}

/// How many parts come before the member at this path.
pub fn before(layout: &DataLayout, mut whole: &llvm::Type, path: &[u32]) -> Modelled<usize> {
    let mut count = 0;
    for &index in path {
        let member = |index: u32| whole.member(index.into()).expect("what has been parsed is well typed");
        for earlier in 0..index {
            count += of(layout, member(earlier))?.len();
        }
        whole = member(index);
    }
    Ok(count)
}
