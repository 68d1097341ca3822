//! The source's types, as debug information describes them. No layout is assumed, since rustc reorders fields.

use crate::{Metadata, Module, Node};

/// A node that describes a type, or a member of one.
#[derive(Clone, Copy)]
pub struct SourceType<'m> {
    /// Where it is.
    pub module: &'m Module,
    /// Its `DI` node.
    pub node: &'m Node,
}

impl<'m> SourceType<'m> {
    /// The node that some metadata is or refers to.
    pub fn of(module: &'m Module, metadata: &'m Metadata) -> Option<SourceType<'m>> {
        module.node(metadata).map(|node| SourceType { module, node })
    }

    /// The node in one of its fields.
    pub fn at(self, field: &str) -> Option<SourceType<'m>> {
        SourceType::of(self.module, self.node.field(field))
    }

    /// As in `pointer_type`.
    pub fn tag(self) -> &'m str {
        self.node.text("tag").trim_start_matches("DW_TAG_")
    }

    /// With any type arguments.
    pub fn name(self) -> &'m str {
        self.node.text("name")
    }

    /// Its name without type arguments.
    pub fn stem(self) -> &'m str {
        super::without_arguments(self.name())
    }

    /// It, and the types behind its aliases and qualifiers.
    fn layers(self) -> impl Iterator<Item = SourceType<'m>> {
        let is_layer = |ty: &SourceType| {
            crate::is_among(ty.tag(), "typedef const_type volatile_type restrict_type atomic_type")
        };
        std::iter::successors(Some(self), move |ty| Some(ty).filter(|ty| is_layer(ty))?.at("baseType"))
            .take(super::MAX_CHAIN)
    }

    /// The type behind its aliases and qualifiers.
    pub fn plain(self) -> SourceType<'m> {
        self.layers().last().unwrap_or(self)
    }

    /// Whether one of those qualifiers is `const`.
    pub fn is_const(self) -> bool {
        self.layers().any(|ty| ty.tag() == "const_type")
    }

    /// What it points to, holds, or is a member of type of.
    pub fn base(self) -> Option<SourceType<'m>> {
        self.at("baseType").map(SourceType::plain)
    }

    /// The number in a field, or 0.
    pub fn bits(self, field: &str) -> u64 {
        self.node.number(field).unwrap_or(0) as u64
    }

    /// In bytes.
    pub fn size(self) -> u64 {
        self.bits("size") / 8
    }

    /// Of a member, in bytes.
    pub fn offset(self) -> u64 {
        self.bits("offset") / 8
    }

    /// Whether it has a flag such as `Artificial`.
    pub fn has_flag(self, flag: &str) -> bool {
        self.node.text("flags").contains(flag)
    }

    fn list(self, field: &str) -> impl Iterator<Item = SourceType<'m>> + use<'m> {
        let operands = self.at(field).into_iter().flat_map(|list| list.node.operands());
        operands.filter_map(move |operand| SourceType::of(self.module, operand))
    }

    /// Its members, enumerators or dimensions.
    pub fn elements(self) -> impl Iterator<Item = SourceType<'m>> {
        self.list("elements")
    }

    /// The members and base classes that take room in a value.
    pub fn fields(self) -> impl Iterator<Item = SourceType<'m>> {
        self.elements().filter(|member| {
            matches!(member.tag(), "member" | "inheritance")
                && !member.has_flag("StaticMember")
                && !member.has_flag("Artificial")
        })
    }

    /// Its type argument at this position.
    pub fn argument(self, index: usize) -> Option<SourceType<'m>> {
        self.list("templateParams").nth(index)?.at("type").map(SourceType::plain)
    }

    /// Whether it is defined in the library of Rust or of C++.
    pub fn is_standard(self) -> bool {
        let root =
            self.module.chain(Some(self.node), "scope").filter(|scope| scope.kind == "DINamespace").last();
        root.is_some_and(|root| crate::is_among(root.text("name"), "std core alloc hashbrown"))
    }

    /// Whether it has any value, as far as some levels of its members tell.
    pub fn is_inhabited(self, depth: u32) -> bool {
        let is_inhabited =
            |member: SourceType| depth > 8 || member.base().is_none_or(|ty| ty.is_inhabited(depth + 1));
        match self.elements().find(|part| part.tag() == "variant_part") {
            Some(variants) => variants.elements().any(is_inhabited),
            None if self.tag() == "enumeration_type" => self.elements().next().is_some(),
            None => self.name() != "!" && self.fields().all(is_inhabited),
        }
    }

    /// The offset and the type of the nearest member that passes `test`, however deep in other members it is.
    pub fn find(self, test: impl Fn(SourceType) -> bool) -> Option<(u64, SourceType<'m>)> {
        const MAX_MEMBERS: usize = 1000;
        let mut queue = vec![(0u64, self)];
        for next in 0..MAX_MEMBERS {
            let (offset, ty) = *queue.get(next)?;
            for member in ty.fields() {
                let found = (offset.wrapping_add(member.offset()), member.base()?);
                if test(member) {
                    return Some(found);
                }
                queue.push(found);
            }
        }
        None
    }

    /// The offset and the type of the nearest member with this name.
    pub fn member(self, name: &str) -> Option<(u64, SourceType<'m>)> {
        self.find(|member| member.name() == name)
    }

    /// The offset and the type of the nearest member that is a pointer.
    pub fn first_pointer(self) -> Option<(u64, SourceType<'m>)> {
        self.find(|member| member.base().is_some_and(|ty| ty.tag() == "pointer_type"))
    }
}
