//! Generates an expression of a given type.

use super::generator::{Feature, Generator};
use super::scope::{Meaning, Scope, Signature, Type};

impl Generator {
    pub fn expression(&mut self, ty: Type, scope: &Scope, depth: usize) -> String {
        if ty == Type::Unit {
            return self.statement(scope, depth);
        }
        if depth == 0 {
            let named = if self.chance(75) { self.reference(ty, scope, 0) } else { None };
            return named.unwrap_or_else(|| self.literal(ty));
        }
        let inner = depth - 1;
        let general = match self.below(20) {
            0..=5 => self.reference(ty, scope, depth),
            6 | 7 => {
                let [test, yes, no] = [Type::Boolean, ty, ty].map(|ty| self.expression(ty, scope, inner));
                Some(format!("(if ({test}) {yes} else {no})"))
            }
            8 | 9 => Some(self.block(ty, scope, inner)),
            10 | 11 => Some(self.matching(ty, scope, inner)),
            12 | 13 if self.has(Feature::Log) => {
                Some(format!("({{ Log.hit({}); {} }})", 1 + self.below(9), self.expression(ty, scope, inner)))
            }
            _ => None,
        };
        general.unwrap_or_else(|| self.operation(ty, scope, inner))
    }

    pub fn literal(&mut self, ty: Type) -> String {
        let is_large = self.uses(Feature::Wrapping, 25);
        let small = self.below(8) as i32 - 2;
        match ty {
            Type::Unit => "()".into(),
            Type::Boolean => self.chance(50).to_string(),
            Type::Int if is_large => {
                self.pick(&["Int.MaxValue", "Int.MinValue", "0xFFFFFFFF", "1500000000"]).into()
            }
            Type::Long if is_large => self.pick(&["Long.MaxValue", "4294967296L", "0xFFFFFFFFL"]).into(),
            Type::Int => format!("({small})"),
            Type::Long => format!("({small}L)"),
            Type::BigInt => format!("BigInt({small})"),
            Type::Double => self.pick(&["0.1", "2.5", "0.0", "(-0.0)", "3.0", "1e308", "(0.0 / 0.0)"]).into(),
            Type::Shape if self.chance(50) => self.pick(&["(Dot: Shape)", "(Gap: Shape)"]).into(),
            Type::Shape => self.fill("(Box(#): Shape)", &Scope::default(), 0),
            Type::List => self.fill("List(#, #)", &Scope::default(), 0),
            Type::Option if self.chance(30) => self.fill("(None: Option[N])", &Scope::default(), 0),
            Type::Option => self.fill("(Some(#): Option[N])", &Scope::default(), 0),
            Type::Pair => self.fill("(#, ?)", &Scope::default(), 0),
            Type::Function => self.fill("((z: N) => z + #)", &Scope::default(), 0),
        }
    }

    /// Replaces `#` by a number, `?` by a Boolean, `$` and a letter by another type, and the word `N` by the
    /// number type. `$k` is a small literal.
    pub fn fill(&mut self, template: &str, scope: &Scope, depth: usize) -> String {
        let (mut text, mut rest) = (String::new(), template.chars().peekable());
        while let Some(symbol) = rest.next() {
            let ty = match (symbol, rest.next_if(|_| symbol == '$')) {
                ('#', _) => self.number,
                ('?', _) => Type::Boolean,
                (_, Some('k')) => {
                    text += &(1 + self.below(4)).to_string();
                    continue;
                }
                (_, Some('i')) => Type::Int,
                (_, Some('l')) => Type::Long,
                (_, Some('b')) => Type::BigInt,
                (_, Some('d')) => Type::Double,
                (_, Some('s')) => Type::Shape,
                (_, Some('x')) => Type::List,
                (_, Some('o')) => Type::Option,
                (_, Some('p')) => Type::Pair,
                (_, Some('f')) => Type::Function,
                (_, Some('u')) => Type::Unit,
                ('N', _) if !rest.peek().is_some_and(|next| next.is_alphabetic()) => {
                    text += &self.spell(self.number);
                    continue;
                }
                _ => {
                    text.push(symbol);
                    continue;
                }
            };
            text += &self.expression(ty, scope, depth);
        }
        text
    }

    fn operation(&mut self, ty: Type, scope: &Scope, depth: usize) -> String {
        if self.uses(Feature::Failures, 4) {
            return format!(
                "(if ({}) throw new Exception(\"no\") else {})",
                self.rarely(scope),
                self.literal(ty)
            );
        }
        if ty == self.number && self.chance(35) {
            return self.lambda_call(scope, depth);
        }
        let templates = self.templates(ty);
        let template = self.pick(&templates);
        format!("({})", self.fill(template, scope, depth))
    }

    /// A test that most runs fail.
    pub fn rarely(&mut self, scope: &Scope) -> String {
        self.fill("# == $k", scope, 0)
    }

    fn lambda_call(&mut self, scope: &Scope, depth: usize) -> String {
        let (name, mut inner) = (self.pick(&["a", "b", "x"]), scope.nested());
        inner.define(name, Meaning::Stable(self.number));
        let (before, body, after) = self.pick(&[
            (format!("(({name}: N) => "), "#", ")(#)"),
            (format!("$o.map({name} => "), "#", ").getOrElse(#)"),
            (format!("$x.map({name} => "), "#", ").foldLeft(#)(_ * 2 + _)"),
            (format!("$x.filter({name} => "), "?", ").foldRight(#)(_ - _)"),
            (format!("(if ($x.exists({name} => "), "?", ")) # else #)"),
        ]);
        self.fill(&before, scope, depth.min(1))
            + &self.fill(body, &inner, depth)
            + &self.fill(after, scope, 0)
    }

    /// A use of something in scope. A call needs `depth` for its arguments.
    fn reference(&mut self, ty: Type, scope: &Scope, depth: usize) -> Option<String> {
        let mut uses: Vec<(String, Option<&Signature>)> = vec![];
        for (path, meaning) in scope.paths() {
            // Names that are not selections are the ones that can be resolved wrongly.
            let weight = if path.contains('.') { 1 } else { 3 };
            let found: Vec<_> = match meaning {
                Meaning::Stable(own) | Meaning::Variable(own) if *own == ty => vec![None],
                Meaning::Overloads(all) if depth > 0 => {
                    all.iter().filter(|one| one.result == ty).flat_map(|one| [Some(one); 3]).collect()
                }
                _ => vec![],
            };
            uses.extend(found.repeat(weight).into_iter().map(|signature| (path.clone(), signature)));
        }
        match (!uses.is_empty()).then(|| self.pick(&uses))? {
            (path, Some(signature)) => Some(path + &self.arguments(signature, scope, depth - 1)),
            (path, None) => Some(path),
        }
    }

    fn arguments(&mut self, signature: &Signature, scope: &Scope, depth: usize) -> String {
        let mut text = String::new();
        for list in &signature.lists {
            if matches!(&list[..], [only] if only.ty == Type::Pair) && self.uses(Feature::AutoTupling, 80) {
                text += &self.fill("(#, ?)", scope, depth);
                continue;
            }
            let is_named = (!signature.is_overloaded || self.has(Feature::NamedOverloads)) && self.chance(30);
            let order = if is_named { self.some_of(list, list.len()) } else { list.clone() };
            let mut given = vec![];
            for (index, parameter) in order.iter().enumerate() {
                match parameter.has_default && self.chance(55) {
                    true if is_named => continue,
                    true if order[index..].iter().all(|later| later.has_default) => break,
                    _ => {}
                }
                // A narrower number is widened, unless another overload takes it as it is.
                let is_wide = matches!(parameter.ty, Type::Long | Type::BigInt | Type::Double);
                let ty = if is_wide && self.chance(20) { Type::Int } else { parameter.ty };
                let name = if is_named { format!("{} = ", parameter.name) } else { String::new() };
                given.push(name + &self.expression(ty, scope, depth));
            }
            text += &format!("({})", given.join(", "));
        }
        text
    }

    fn statement(&mut self, scope: &Scope, depth: usize) -> String {
        let variables = scope.paths().into_iter().filter_map(|(path, meaning)| match meaning {
            Meaning::Variable(ty) => Some((path, *ty)),
            _ => None,
        });
        let (variables, inner): (Vec<_>, _) = (variables.collect(), depth.saturating_sub(1));
        if !variables.is_empty() && self.chance(50) {
            let (path, ty) = self.pick(&variables);
            let operator = if ty == self.number { self.pick(&["=", "+=", "-=", "*="]) } else { "=" };
            format!("{path} {operator} {}", self.expression(ty, scope, depth))
        } else if depth > 0 && self.uses(Feature::Loops, 40) {
            let (mut body, head) = (scope.nested(), self.pick(LOOPS));
            body.define("i", Meaning::Stable(Type::Int));
            self.fill(head.0, scope, 0) + &self.statement(&body, inner) + head.1
        } else if let Some(ty) = scope.returns.filter(|_| self.uses(Feature::Return, 50)) {
            format!("if ({}) return {}", self.fill("?", scope, inner), self.expression(ty, scope, inner))
        } else if self.uses(Feature::Failures, 35) {
            format!("{}(!({}))", self.pick(&["assert", "require"]), self.rarely(scope))
        } else if self.uses(Feature::Log, 70) {
            self.fill("Log.hit($k)", scope, 0)
        } else {
            let ty = self.any_type();
            self.expression(ty, scope, depth)
        }
    }

    pub fn block(&mut self, ty: Type, scope: &Scope, depth: usize) -> String {
        let (count, mut inner) = (1 + self.below(2), scope.nested());
        let import = if self.chance(25) { self.import(&mut inner) + "; " } else { String::new() };
        let (definitions, _) = self.definitions(count, &mut inner, depth, true);
        format!("({{ {import}{}; {} }})", definitions.join("; "), self.expression(ty, &inner, depth))
    }

    fn matching(&mut self, ty: Type, scope: &Scope, depth: usize) -> String {
        let subject = match self.any_type() {
            Type::Function => self.number,
            _ if self.has_shapes && self.chance(50) => Type::Shape,
            other => other,
        };
        let mut text =
            format!("(({}: {}) match {{", self.expression(subject, scope, depth), self.spell(subject));
        for _ in 0..1 + self.below(3) {
            let mut inner = scope.nested();
            let pattern = self.pattern(subject, scope, &mut inner, &mut vec!["a", "b", "x", "y"], 2);
            let guard =
                if self.chance(25) { self.fill(" if ?", &inner, depth.min(1)) } else { String::new() };
            text += &format!(" case {pattern}{guard} => {};", self.expression(ty, &inner, depth));
        }
        if !self.uses(Feature::Failures, 10) {
            text += &format!(" case _ => {}", self.expression(ty, scope, 0));
        }
        text + " })"
    }

    fn pattern(
        &mut self,
        ty: Type,
        outer: &Scope,
        inner: &mut Scope,
        free: &mut Vec<&str>,
        depth: usize,
    ) -> String {
        let stable = outer.paths().into_iter().filter_map(|(path, meaning)| {
            let is_identifier = path.contains('.') || path.starts_with(char::is_uppercase);
            (is_identifier && matches!(meaning, Meaning::Stable(own) if *own == ty)).then_some(path)
        });
        let stable: Vec<_> = stable.collect();
        if !stable.is_empty() && (depth == 2 || self.has(Feature::NestedConstants)) && self.chance(30) {
            return self.pick(&stable);
        }
        if depth == 0 || (depth == 1 && self.chance(60)) {
            let Some(name) = free.pop() else { return "_".into() };
            inner.define(name, Meaning::Stable(ty));
            return name.into();
        }
        let shape = self.pick(match ty {
            Type::Boolean => &["true", "false"][..],
            Type::Int => &["0", "1 | 2", "-1", "3"],
            Type::Long => &["0L", "1L | 2L", "3"],
            Type::Double => &["0.0", "2.5", "3"],
            Type::Shape => &[
                "Dot",
                "Gap",
                "Dot | Gap",
                "Box(#, #)",
                "Join($, $)",
                "_: Box",
                "_: Dot.type",
                "Box(_, _) | Dot",
            ],
            Type::List => &["Nil", "# :: _", "List(#, #)", "# :: # :: _"],
            Type::Option => &["None", "Some(#)"],
            Type::Pair => &["(#, true)", "(#, _)"],
            _ => &["_"],
        });
        let part = |symbol| match symbol {
            '#' => self.pattern(self.number, outer, inner, free, depth - 1),
            '$' => self.pattern(Type::Shape, outer, inner, free, depth - 1),
            _ => symbol.to_string(),
        };
        format!("({})", shape.chars().map(part).collect::<String>())
    }
}

/// What stands before and after the body, which may use `i`.
const LOOPS: &[(&str, &str)] = &[
    ("for (i <- 0 until $k) { ", " }"),
    ("for (i <- $k to 0 by -2 if ?) { ", " }"),
    ("for (i <- Array($i, $k)) { ", " }"),
    ("({ var j = 0; while (j < $k && ?) { val i = j; j += 1; ", " } })"),
    ("({ var j = 0; do { val i = j; j += 1; ", " } while (j < 2) })"),
];
