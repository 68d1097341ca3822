//! Types.

use std::sync::Arc;

use super::Parser;
use crate::module::Lazy;
use crate::op::named;
use crate::{FloatType, Parsed, Problem, Sequence, Signature, Type};

const MAX_INTEGER_BITS: u32 = 1 << 23;
const MAX_LANES: u64 = 1 << 16;

impl Parser<'_> {
    /// Whether a type starts here.
    pub(super) fn at_type(&self) -> bool {
        let word = self.lexer.peek();
        matches!(self.lexer.first(), b'%' | b'[' | b'{' | b'<')
            || word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok())
            || crate::is_among(
                word,
                "ptr void half bfloat float double fp128 x86_fp80 ppc_fp128 metadata token label",
            )
    }

    /// Any type but a function's.
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        // What a typed pointer points to is not read: it may be opaque, or the structure that holds the pointer.
        if matches!(self.lexer.first(), b'%' | b'[' | b'{' | b'<') {
            let before = self.lexer;
            self.skip_compound_type()?;
            if let Some(pointer) = self.typed_pointer()? {
                return Ok(pointer);
            }
            self.lexer = before;
            return self.nested(|this| this.compound_type(None));
        }
        let (start, ty) = (self.lexer.here(), self.simple_type()?);
        let is_pointee = !matches!(ty, Type::Void | Type::Metadata | Type::Pointer(_));
        self.require(is_pointee || self.lexer.peek() != "*", start, "no `*` may follow this type")?;
        Ok(self.typed_pointer()?.unwrap_or(ty))
    }

    /// The type of a register, a field or an element.
    pub(super) fn value_type(&mut self) -> Parsed<Type> {
        let (start, ty) = (self.lexer.here(), self.ty()?);
        self.require(!matches!(ty, Type::Void | Type::Metadata), start, "no value has this type").map(|()| ty)
    }

    fn skip_compound_type(&mut self) -> Parsed<()> {
        let mut open = 0usize;
        loop {
            match self.lexer.first() {
                b'[' | b'{' | b'(' => self.lexer.skip_brackets()?,
                0 => return Err(self.lexer.expected("`>`")),
                first => {
                    open = (open + usize::from(first == b'<')).saturating_sub(usize::from(first == b'>'));
                    self.lexer.take();
                }
            }
            if open == 0 {
                return Ok(());
            }
        }
    }

    /// Takes the stars after a type, and the parameters of a function that one points to.
    fn typed_pointer(&mut self) -> Parsed<Option<Type>> {
        let mut pointer = None;
        while matches!(self.lexer.first(), b'*' | b'(') || self.lexer.peek() == "addrspace" {
            let before = self.lexer;
            if self.lexer.first() == b'(' {
                self.lexer.skip_brackets()?;
            }
            let space = self.address_space()?;
            if !self.lexer.eat("*") {
                self.lexer = before;
                break;
            }
            pointer = Some(Type::Pointer(space.unwrap_or(0)));
        }
        Ok(pointer)
    }

    pub(super) fn address_space(&mut self) -> Parsed<Option<u32>> {
        self.lexer.eat("addrspace").then(|| self.parenthesised(|this| this.lexer.number())).transpose()
    }

    fn simple_type(&mut self) -> Parsed<Type> {
        let word = self.lexer.peek();
        let ty = match word {
            "ptr" => {
                self.lexer.take();
                return Ok(Type::Pointer(self.address_space()?.unwrap_or(0)));
            }
            _ if let Some(Ok(bits @ 1..=MAX_INTEGER_BITS)) = word.strip_prefix('i').map(str::parse) => {
                Type::Int(bits)
            }
            "void" => Type::Void,
            "metadata" => Type::Metadata,
            "x86_fp80" => Type::Extended,
            "ppc_fp128" | "x86_mmx" | "x86_amx" | "token" | "target" => {
                return self.unsupported(format!("the type `{word}`"));
            }
            _ => Type::Float(named(&FloatType::NAMED, word).ok_or_else(|| self.lexer.expected("a type"))?),
        };
        self.lexer.take();
        Ok(ty)
    }

    /// `name` is that of the structure that is being defined.
    fn compound_type(&mut self, name: Option<&str>) -> Parsed<Type> {
        let (start, layout) = (self.lexer.here(), &self.module.layout);
        if let Some(name) = self.lexer.name(b'%') {
            let definition = self.module.types.get(&*name);
            let definition =
                definition.ok_or_else(|| Problem::invalid(start, format!("`%{name}` is not defined")))?;
            return self.named_type(&name, definition);
        }
        let too_large = || Problem::Unsupported("a type of over 2^62 bytes".into(), start);
        let is_angled = self.lexer.eat("<");
        if self.lexer.eat("{") {
            let fields = self.list("}", Self::value_type)?;
            if is_angled {
                self.lexer.expect(">")?;
            }
            let structure = layout.structure(name.map(Box::from), is_angled, fields).ok_or_else(too_large)?;
            return Ok(Type::Struct(Arc::new(structure)));
        }
        if !is_angled {
            self.lexer.expect("[")?;
        } else if self.lexer.peek() == "vscale" {
            return self.unsupported("a scalable vector");
        }
        let length = self.lexer.number()?;
        self.lexer.expect("x")?;
        let sequence = Arc::new(Sequence { length, element: self.value_type()? });
        self.lexer.expect(if is_angled { ">" } else { "]" })?;
        if !is_angled {
            return layout
                .holds(length, &sequence.element)
                .then_some(Type::Array(sequence))
                .ok_or_else(too_large);
        }
        self.require(
            length > 0 && sequence.element.members().is_none(),
            start,
            "a vector has lanes of a scalar type",
        )?;
        let too_long = || Problem::Unsupported(format!("a vector of over {MAX_LANES} lanes"), start);
        (length <= MAX_LANES).then_some(Type::Vector(sequence)).ok_or_else(too_long)
    }

    pub(crate) fn named_type(&self, name: &str, definition: &Lazy<Type>) -> Parsed<Type> {
        definition.get(|at| self.elsewhere(at).nested(|this| this.type_definition(name))).cloned()
    }

    fn type_definition(&mut self, name: &str) -> Parsed<Type> {
        let ty = match self.lexer.peek() {
            // Only a variable that is defined elsewhere can have it, and it is then not known to have any bytes.
            "opaque" => {
                self.lexer.take();
                let structure = self.module.layout.structure(Some(name.into()), false, vec![]);
                Type::Struct(Arc::new(structure.expect("it is empty")))
            }
            "{" => self.compound_type(Some(name))?,
            "<" if self.lexer.second() == "{" => self.compound_type(Some(name))?,
            _ => self.ty()?,
        };
        self.finish(ty)
    }

    /// The parameters of a function type, from its `(` on.
    pub(super) fn signature(&mut self, result: Type) -> Parsed<Signature> {
        let (parameters, variadic) = self.parameters(Self::ty)?;
        Ok(Signature { result, parameters: parameters.into(), variadic })
    }

    /// A list in parentheses, and whether it ends in `...`.
    pub(super) fn parameters<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<(Vec<T>, bool)> {
        let mut variadic = false;
        self.lexer.expect("(")?;
        let items = self.list(")", |this| {
            if variadic {
                return Err(this.lexer.expected("`)`"));
            }
            variadic = this.lexer.eat("...");
            (!variadic).then(|| item(this)).transpose()
        })?;
        Ok((items.into_iter().flatten().collect(), variadic))
    }
}
