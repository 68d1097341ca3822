//! What metadata promises of the accesses that may overlap: `!tbaa`, and the scopes of `!noalias`.

use std::sync::Arc;

use crate::{Instruction, Metadata, Module, Node, Parsed, Problem};

/// Types nest no deeper in any program, and a cycle of them is invalid.
const MAX_DEPTH: usize = 64;

/// A node of the type tree. It is its content, so those of two modules compare.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct TypeNode {
    name: Box<str>,
    /// The fields by rising offset, or the parent of a scalar. A root has none.
    fields: Vec<(Arc<TypeNode>, u64)>,
}

/// An access of type `access`, at `offset` in an object of type `base`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypeTag {
    base: Arc<TypeNode>,
    access: Arc<TypeNode>,
    offset: u64,
}

/// All that one access promises.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tag {
    /// Its `!tbaa`.
    pub ty: Option<TypeTag>,
    /// Its `!alias.scope`, and its `!noalias`. A scope is the name of its domain, and its own.
    pub scopes: [Vec<[Box<str>; 2]>; 2],
}

/// Reads tags, and each type only once.
pub struct Tags<'m> {
    module: &'m Module,
    types: rustc_hash::FxHashMap<*const Node, Arc<TypeNode>>,
    /// The scopes and domains, in the order that they were met.
    met: Vec<*const Node>,
}

fn number(metadata: &Metadata) -> Option<u64> {
    if let Metadata::Value(operand) = metadata { operand.literal() } else { None }
}

impl<'m> Tags<'m> {
    /// For the instructions of this module.
    pub fn new(module: &'m Module) -> Tags<'m> {
        Tags { module, types: Default::default(), met: vec![] }
    }

    fn ty(&mut self, metadata: &'m Metadata, depth: usize) -> Option<Arc<TypeNode>> {
        let node = self.module.node(metadata).filter(|_| depth < MAX_DEPTH)?;
        if let Some(known) = self.types.get(&std::ptr::from_ref(node)) {
            return Some(known.clone());
        }
        let ((_, Metadata::String(name)), rest) = node.fields.split_first()? else { return None };
        let field = |pair: &'m [(_, Metadata)]| {
            Some((self.ty(&pair[0].1, depth + 1)?, pair.get(1).map_or(Some(0), |offset| number(&offset.1))?))
        };
        let found = Arc::new(TypeNode {
            name: name.clone(),
            fields: rest.chunks(2).map(field).collect::<Option<_>>()?,
        });
        self.types.insert(node, found.clone());
        Some(found)
    }

    fn type_tag(&mut self, metadata: &'m Metadata) -> Option<TypeTag> {
        match &*self.module.node(metadata)?.fields {
            // LLVM upgrades a tag that is only a type.
            [(_, Metadata::String(_)), ..] => {
                self.ty(metadata, 0).map(|ty| TypeTag { base: ty.clone(), access: ty, offset: 0 })
            }
            [base, access, offset, rest @ ..]
                if rest.iter().all(|constant| number(&constant.1) == Some(0)) =>
            {
                Some(TypeTag {
                    base: self.ty(&base.1, 0)?,
                    access: self.ty(&access.1, 0)?,
                    offset: number(&offset.1)?,
                })
            }
            _ => None,
        }
    }

    fn name(&mut self, node: &'m Node) -> Box<str> {
        let text = |one: &Metadata| if let Metadata::String(text) = one { Some(text.clone()) } else { None };
        // Inlining one function twice gives two scopes of one name.
        let name = node.operands().find_map(text).unwrap_or_default();
        let is_namesake = |other: &*const Node| *other == std::ptr::from_ref(node);
        let position = self.met.iter().position(is_namesake).unwrap_or_else(|| {
            self.met.push(node);
            self.met.len() - 1
        });
        format!("{name} {position}").into()
    }

    fn scopes(&mut self, list: &'m Metadata) -> Option<Vec<[Box<str>; 2]>> {
        let list = self.module.node(list)?;
        let scope = |scope| {
            let scope = self.module.node(scope)?;
            let domain = self.module.node(scope.operands().nth(1)?)?;
            Some([self.name(domain), self.name(scope)])
        };
        list.operands().map(scope).collect()
    }

    /// Numbers the scopes that a call of `llvm.experimental.noalias.scope.decl` declares. Two versions of a function
    /// declare theirs in one order.
    pub fn declare(&mut self, list: &'m Metadata) -> Vec<[Box<str>; 2]> {
        self.scopes(list).unwrap_or_default()
    }

    /// That of an instruction.
    pub fn of(&mut self, instruction: &'m Instruction) -> Parsed<Tag> {
        let mut tag = Tag::default();
        for attachment in &instruction.attachments {
            let refuse =
                || Problem::Unsupported(format!("this form of `!{}`", attachment.kind), attachment.span);
            match &*attachment.kind {
                "tbaa" => tag.ty = Some(self.type_tag(&attachment.node).ok_or_else(refuse)?),
                "alias.scope" => tag.scopes[0] = self.scopes(&attachment.node).ok_or_else(refuse)?,
                "noalias" => tag.scopes[1] = self.scopes(&attachment.node).ok_or_else(refuse)?,
                _ => {}
            }
        }
        Ok(tag)
    }

    /// The offset, the size and the tag of each field that the `!tbaa.struct` of a copy lists.
    pub fn fields(&mut self, instruction: &'m Instruction) -> Vec<(u64, u64, TypeTag)> {
        let list = instruction.attachments.iter().find(|one| &*one.kind == "tbaa.struct");
        let rows = list.and_then(|list| self.module.node(&list.node)).map_or(&[][..], |node| &node.fields);
        let field = |row: &'m [(_, Metadata); 3]| {
            Some((number(&row[0].1)?, number(&row[1].1)?, self.type_tag(&row[2].1)?))
        };
        rows.as_chunks().0.iter().filter_map(field).collect()
    }
}

impl TypeTag {
    /// The types that lie at its address, from the outermost to the root, each with the offset in it.
    fn path(&self) -> impl Iterator<Item = (&TypeNode, u64)> {
        std::iter::successors(Some((&*self.base, self.offset)), |&(ty, offset)| {
            let (inner, start) = ty.fields.iter().rfind(|field| field.1 <= offset)?;
            Some((&**inner, offset - start))
        })
    }

    /// Whether each access that this one may overlap, `other` may overlap too.
    fn is_within(&self, other: &TypeTag) -> bool {
        self.path().any(|(ty, offset)| *ty == *other.base && offset == other.offset)
    }

    /// Whether one access may overlap the other. Tags of two trees say nothing of each other.
    pub fn may_alias(&self, other: &TypeTag) -> bool {
        let root = |tag: &TypeTag| tag.path().last().map(|found| found.0.name.clone());
        self.is_within(other) || other.is_within(self) || root(self) != root(other)
    }
}

impl Tag {
    /// Whether their types let two accesses overlap.
    pub fn types_may_alias(&self, other: &Tag) -> bool {
        self.ty.as_ref().zip(other.ty.as_ref()).is_none_or(|(a, b)| a.may_alias(b))
    }

    /// Whether an access that keeps these promises keeps those too.
    pub fn implies(&self, other: &Tag) -> bool {
        let ([own, apart], [others, others_apart]) = (&self.scopes, &other.scopes);
        // To be in more scopes of a domain is a weaker promise, and so is to be in none.
        let covers = |scope: &[Box<str>; 2]| {
            let mut same = own.iter().filter(|one| one[0] == scope[0]).peekable();
            same.peek().is_some() && same.all(|one| others.contains(one))
        };
        other.ty.as_ref().is_none_or(|weaker| self.ty.as_ref().is_some_and(|own| own.is_within(weaker)))
            && others.iter().all(covers)
            && others_apart.iter().all(|scope| apart.contains(scope))
    }
}
