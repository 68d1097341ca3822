//! What a name or a path means at a place in a body, where blocks have added variables and imports.

use quod_ir::{Expr, VarId};

use super::Typer;
use super::calls::Site;
use crate::ast::{self, Statement};
use crate::declarations::{LIBRARY, Opened, ScopeId, Source, Term};
use crate::error::Result;
use crate::types::Ty;

impl<'a> Typer<'a, '_> {
    /// Comes again for each import when its statement is reached, since it may open a variable of the block.
    pub(super) fn import(&mut self, statement: &'a Statement) {
        let Statement::Import(import) = statement else { return };
        self.context.imports.retain(|opened| !std::ptr::eq(opened.import, import));
        // It gives the operators of an order, which quod knows without it.
        if matches!(&import.path[..], [only] if matches!(self.binding(&only.text), Some(super::Binding::Ordering)))
        {
            return;
        }
        let source = self.source_at(&import.path);
        self.context.imports.push(Opened { import, source });
    }

    fn source_at(&self, path: &[ast::Name]) -> Source {
        match path.first() {
            Some(first) if self.is_local(first) => Source::Value(None),
            _ => self.declarations.source_at(&self.context, path),
        }
    }

    pub(super) fn is_local(&self, name: &ast::Name) -> bool {
        self.binding(&name.text).is_some() || self.this_with_member(&name.text).is_some()
    }

    pub(super) fn this_with_member(&self, name: &str) -> Option<VarId> {
        let has_it = |class| !self.declarations.members_seen_from(self.context.scope, class, name).is_empty();
        self.locals
            .this
            .filter(|&this| matches!(self.variable_type(this), Ty::Class(class, _) if has_it(class)))
    }

    /// Whether the `terms` that were found for `word` are none, or the library's.
    pub(super) fn is_standard(&self, terms: &[Term], word: &str) -> bool {
        terms.is_empty() || self.declarations.own_terms(LIBRARY, word) == Some(terms)
    }

    /// What Scala or quod calls this name, unless it is the user's own.
    pub(super) fn standard_name(&self, name: &'a ast::Name) -> Option<&'a str> {
        let (terms, word) =
            self.declarations.terms(&self.context, name).ok().filter(|_| !self.is_local(name))?;
        terms.is_empty().then_some(word)
    }

    pub(super) fn terms_at(&self, path: &[ast::Name]) -> Result<Vec<Term>> {
        let (name, prefix) = path.split_last().expect("paths are not empty");
        Ok(match self.source_at(prefix) {
            _ if prefix.is_empty() => self.declarations.terms(&self.context, name)?.0,
            Source::Scope(scope) => self.declarations.terms_seen_from(self.context.scope, scope, &name.text),
            _ => vec![],
        })
    }

    /// The variable or the `val` that a path names, if it is one.
    pub(super) fn value_at(&mut self, path: &'a [ast::Name]) -> Result<Option<Expr>> {
        let name = &path[path.len() - 1];
        let mut site =
            Site { types: &[], lists: Default::default(), expected: None, eta: false, span: name.span };
        if path.len() == 1 && self.is_local(name) {
            return self.named(name, &mut site).map(Some);
        }
        match &self.terms_at(path)?[..] {
            terms @ [Term::Def(def)] if self.declarations[*def].class.is_none() => {
                self.term(terms, name, &mut site).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(super) fn scope_named(&self, expr: &ast::Expr) -> Option<ScopeId> {
        let source = match &expr.kind {
            ast::ExprKind::This if self.locals.this.is_none() => Source::Scope(self.context.scope),
            ast::ExprKind::Name(name) => self.source_at(std::slice::from_ref(name)),
            ast::ExprKind::Select(outer, name) => {
                self.declarations.inner_source(self.scope_named(outer)?, &name.text)
            }
            _ => return None,
        };
        if let Source::Scope(scope) = source { Some(scope) } else { None }
    }
}
