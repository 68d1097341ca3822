//! The headers of functions, global variables, and aliases.

use super::Parser;
use crate::{Argument, Attribute, Global, GlobalKind, Header, Parameter, Parsed, Signature, Type, Variable};

/// `scan` has read the linkage. The rest says how a loader finds the symbol.
const PREFIXES: [&str; 4] = [
    "private internal external extern_weak available_externally linkonce linkonce_odr weak weak_odr common appending",
    "dso_local dso_preemptable",
    "default hidden protected",
    "dllimport dllexport",
];
const UNNAMED: &str = "unnamed_addr local_unnamed_addr";

impl Parser<'_> {
    /// Gives the linkage, or else `dllimport`, or else `""`.
    fn prefixes(&mut self) -> Parsed<&'static str> {
        let start = self.lexer.here();
        let [linkage, locality, visibility, storage] =
            PREFIXES.map(|words| self.lexer.eat_among(words).unwrap_or_default());
        let is_visible = matches!(visibility, "" | "default");
        let clash = matches!(linkage, "private" | "internal") && !(is_visible && storage.is_empty())
            || storage == "dllexport" && visibility == "hidden"
            || storage == "dllimport" && (locality == "dso_local" || !is_visible);
        self.require(!clash, start, "these words exclude each other")?;
        Ok(if storage == "dllimport" && linkage.is_empty() { storage } else { linkage })
    }

    pub fn header(&mut self, global: &Global) -> Parsed<Header> {
        let (start, mut attachments) = (self.lexer.here(), vec![]);
        self.lexer.take();
        while !global.is_defined && self.lexer.first() == b'!' {
            attachments.push(self.attachment()?);
        }
        let linkage = self.prefixes()?;
        let suits = match global.is_defined {
            true => !matches!(linkage, "extern_weak" | "common" | "appending" | "dllimport"),
            false => matches!(linkage, "" | "external" | "extern_weak" | "dllimport"),
        };
        self.require(suits, start, &format!("this function cannot be `{linkage}`"))?;
        let (convention, result, returned) = (self.convention()?, self.value_attributes()?, self.ty()?);
        self.global()?;
        let (parameters, variadic) = self.parameters(|this| {
            let (start, ty, attributes) = (this.lexer.here(), this.ty()?, this.value_attributes()?);
            this.require(ty != Type::Void, start, "no value has this type")?;
            let name = this.lexer.name(b'%').map(Box::from);
            Ok((ty, Parameter { name, attributes, span: this.lexer.since(start) }))
        })?;
        let (mut types, mut parameters): (Vec<_>, Vec<_>) = parameters.into_iter().unzip();
        if crate::intrinsic::lacks_strictness(&global.name, types.len()) {
            types.push(Type::BOOL);
            parameters.push(Parameter { name: None, attributes: Default::default(), span: start });
        }
        self.lexer.eat_among(UNNAMED);
        self.address_space()?;
        let mut attributes = self.function_attributes()?;
        for word in ["section", "partition", "comdat", "align", "gc"] {
            let start = self.lexer.here();
            match word {
                _ if !self.lexer.eat(word) => {}
                "comdat" => self.comdat(global)?,
                "align" => {
                    let argument = Argument::Number(self.alignment()?);
                    attributes.0.push(Attribute { name: word, argument, span: self.lexer.since(start) });
                }
                _ => _ = self.lexer.string()?,
            }
        }
        if let word @ ("prefix" | "prologue") = self.lexer.peek() {
            return self.unsupported(format!("`{word}` data"));
        }
        let personality = self.lexer.eat("personality").then(|| self.typed_constant()).transpose()?;
        while global.is_defined && self.lexer.first() == b'!' {
            attachments.push(self.attachment()?);
        }
        let signature = Signature { result: returned, parameters: types.into(), variadic };
        let span = self.lexer.since(start);
        let header =
            Header { signature, convention, result, parameters, attributes, attachments, personality, span };
        if global.is_defined { Ok(header) } else { self.finish(header) }
    }

    /// What follows `comdat`, which only says when the linker keeps a global.
    fn comdat(&mut self, owner: &Global) -> Parsed<()> {
        let start = self.lexer.here();
        let name = match self.lexer.peek() {
            "(" => self
                .parenthesised(|this| this.lexer.name(b'$').ok_or_else(|| this.lexer.expected("a comdat")))?,
            _ => (*owner.name).into(),
        };
        self.require(self.module.comdats.contains(&*name), start, &format!("`${name}` is not defined"))
    }

    pub fn variable(&mut self, global: &Global) -> Parsed<Variable> {
        self.prefixes()?;
        let is_thread_local = self.lexer.eat("thread_local");
        if is_thread_local && self.lexer.peek() == "(" {
            self.lexer.skip_brackets()?;
        }
        self.lexer.eat_among(UNNAMED);
        self.address_space()?;
        if self.lexer.peek() == "externally_initialized" {
            return self.unsupported("`externally_initialized`");
        }
        let keyword = self
            .lexer
            .eat_among("global constant alias ifunc")
            .ok_or_else(|| self.lexer.expected("`global`"))?;
        let (start, ty) = (self.lexer.here(), self.ty()?);
        let initialiser = if global.kind == GlobalKind::Variable {
            self.require(!matches!(ty, Type::Void | Type::Metadata), start, "no value has this type")?;
            let value = global.is_defined.then(|| self.constant(&ty)).transpose()?;
            value.map(|value| crate::Operand { ty: ty.clone(), value })
        } else {
            if self.lexer.peek() == "(" {
                self.signature(ty.clone())?;
            }
            self.lexer.expect(",")?;
            let target = if self.at_type() { self.value_type()? } else { Type::POINTER };
            self.require(matches!(target, Type::Pointer(_)), start, "an alias stands for an address")?;
            Some(crate::Operand { value: self.constant(&target)?, ty: target })
        };
        let is_constant = keyword == "constant";
        let mut variable =
            Variable { ty, initialiser, is_constant, is_thread_local, alignment: None, attachments: vec![] };
        while self.lexer.eat(",") {
            if self.lexer.eat("align") {
                variable.alignment = Some(self.alignment()?);
            } else if self.lexer.first() == b'!' {
                variable.attachments.push(self.attachment()?);
            } else if self.lexer.eat("comdat") {
                self.comdat(global)?;
            } else if self.lexer.eat_among("section partition code_model").is_some() {
                self.lexer.string()?;
            } else {
                let for_sanitisers =
                    "no_sanitize_address no_sanitize_hwaddress sanitize_address_dyninit sanitize_memtag";
                self.lexer
                    .eat_among(for_sanitisers)
                    .ok_or_else(|| self.lexer.expected("a property of a variable"))?;
            }
        }
        // A variable's attributes are strings for the back end.
        self.function_attributes()?;
        self.finish(variable)
    }
}
