//! Reads the `.koat` format of the Termination Competition. `docs/bounds-reference.md` describes it.

use quod_math::{Int, Integer};
use quod_report::{Diagnostic, FileId, Sources, Span};
use rustc_hash::FxHashMap;

use crate::{Bound, Condition, Location, Poly, Resource, System, Tag, Target, Transition, Var};

/// What the rules of a file cost.
pub const STEPS: Resource = Resource(0);

const MOST_RULES: usize = 100_000;
const DEEPEST_NESTING: usize = 200;
const MOST_DIGITS: usize = 1000;
const HIGHEST_POWER: usize = 64;

/// What a file holds.
#[derive(Clone, Debug)]
pub struct Koat {
    /// Each transition's tag is the position of its rule in `rules`.
    pub system: System,
    /// The name of the first location, and where the file names it.
    pub start: (String, Span),
    /// The start's arguments: the names of the first state variables.
    pub inputs: Vec<String>,
    /// Where each rule is.
    pub rules: Vec<Span>,
}

type Parsed<T> = Result<T, Diagnostic>;

/// Reads one file.
pub fn parse(sources: &Sources, file: FileId) -> Parsed<Koat> {
    let text = &sources[file].text;
    let mut reader = Reader {
        text,
        file,
        token: 0..0,
        previous_end: 0,
        depth: 0,
        locations: FxHashMap::default(),
        scope: FxHashMap::default(),
        temporaries: 0,
    };
    reader.advance();
    reader.sections()
}

struct Reader<'t> {
    text: &'t str,
    file: FileId,
    /// The next token. It is empty at the end.
    token: std::ops::Range<usize>,
    previous_end: usize,
    depth: usize,
    /// With the number of arguments.
    locations: FxHashMap<&'t str, (Location, usize)>,
    /// The variables of the rule at hand.
    scope: FxHashMap<&'t str, Var>,
    temporaries: u32,
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || "_.'$".contains(letter)
}

impl<'t> Reader<'t> {
    fn peek(&self) -> &'t str {
        &self.text[self.token.clone()]
    }

    fn advance(&mut self) -> &'t str {
        let (taken, mut rest) = (self.peek(), self.text[self.token.end..].trim_start());
        while rest.starts_with('#') {
            rest = rest.trim_start_matches(|letter| letter != '\n' && letter != '\r').trim_start();
        }
        let symbols = [":|:", "->", "-{", "}>", "&&", "/\\", "||", "\\/", ">=", "<=", "==", "!="];
        let length = match rest.chars().next() {
            None => 0,
            Some(first) if is_in_name(first) => rest.find(|letter| !is_in_name(letter)).unwrap_or(rest.len()),
            Some(first) => symbols
                .iter()
                .find(|symbol| rest.starts_with(**symbol))
                .map_or(first.len_utf8(), |symbol| symbol.len()),
        };
        let start = self.text.len() - rest.len();
        (self.previous_end, self.token) = (self.token.end, start..start + length);
        taken
    }

    fn span(&self) -> Span {
        Span::new(self.file, self.token.clone())
    }

    fn since(&self, start: Span) -> Span {
        start.to(Span::new(self.file, self.previous_end..self.previous_end))
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        Err(match self.peek() {
            "" => {
                let last = Span::new(self.file, self.previous_end..self.previous_end);
                Diagnostic::at(last, format!("expected {what}, but the file ends"))
            }
            found => {
                let found: String = found.chars().take(40).flat_map(char::escape_debug).collect();
                Diagnostic::at(self.span(), format!("expected {what}, found `{found}`"))
            }
        })
    }

    fn eat(&mut self, token: &str) -> bool {
        (self.peek() == token).then(|| self.advance()).is_some()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    fn name(&mut self, what: &str) -> Parsed<&'t str> {
        let is_name = self.peek().starts_with(|first: char| is_in_name(first) && !first.is_numeric());
        if is_name { Ok(self.advance()) } else { self.expected(what) }
    }

    /// `(a, b)`, or nothing at all.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![];
        if self.eat("(") && !self.eat(")") {
            items.push(item(self)?);
            while !self.eat(")") {
                if !self.eat(",") {
                    return self.expected("`,` or `)`");
                }
                items.push(item(self)?);
            }
        }
        Ok(items)
    }

    fn sections(mut self) -> Parsed<Koat> {
        let (mut start, mut transitions, mut rules, mut seen) = (None, vec![], vec![], vec![]);
        let mut parameters: FxHashMap<Location, Vec<&str>> = FxHashMap::default();
        while !self.peek().is_empty() {
            self.expect("(")?;
            let (span, section) = (self.span(), self.peek());
            if seen.contains(&section) {
                return Err(Diagnostic::at(span, format!("the file has `{section}` twice")));
            }
            seen.push(section);
            if self.eat("GOAL") {
                self.expect("COMPLEXITY")?;
            } else if self.eat("STARTTERM") {
                ["(", "FUNCTIONSYMBOLS"].into_iter().try_for_each(|token| self.expect(token))?;
                start = Some((self.span(), self.name("the first location")?));
                self.expect(")")?;
            } else if self.eat("VAR") {
                while self.peek() != ")" {
                    self.name("a variable or `)`")?;
                }
            } else if self.eat("RULES") {
                while self.peek() != ")" {
                    let first = self.span();
                    if rules.len() == MOST_RULES {
                        return Err(Diagnostic::at(first, format!("the file has over {MOST_RULES} rules")));
                    }
                    let (transition, names) = self.rule(Tag(rules.len() as u64))?;
                    parameters.entry(transition.from).or_insert(names);
                    transitions.push(transition);
                    rules.push(self.since(first));
                }
            } else {
                return self.expected("`GOAL`, `STARTTERM`, `VAR` or `RULES`");
            }
            self.expect(")")?;
        }
        let Some((span, name)) = start else {
            let error = Diagnostic::at(Span::new(self.file, 0..0), "the file names no first location");
            return Err(error.hint("add `(STARTTERM (FUNCTIONSYMBOLS start))`"));
        };
        let first = self.locations.get(name).and_then(|(start, _)| Some((*start, parameters.remove(start)?)));
        let (start, inputs) =
            first.ok_or_else(|| Diagnostic::at(span, format!("no rule starts at `{name}`")))?;
        let (system, inputs) =
            (System { start, transitions, ..System::default() }, inputs.into_iter().map(String::from));
        Ok(Koat { system, start: (name.into(), span), inputs: inputs.collect(), rules })
    }

    fn location(&mut self, name: &'t str, span: Span, arguments: usize) -> Parsed<Location> {
        let next = Location(self.locations.len() as u32);
        match *self.locations.entry(name).or_insert((next, arguments)) {
            (location, known) if known == arguments => Ok(location),
            (_, known) => Err(Diagnostic::at(
                span,
                format!("the arguments of `{name}` number {arguments} here, and {known} before"),
            )),
        }
    }

    /// With the names of its parameters.
    fn rule(&mut self, tag: Tag) -> Parsed<(Transition, Vec<&'t str>)> {
        (self.scope, self.temporaries) = (FxHashMap::default(), 0);
        let (span, name) = (self.span(), self.name("a rule or `)`")?);
        let parameters = self.list(|this| {
            let (span, name) = (this.span(), this.name("a variable")?);
            match this.scope.insert(name, Var::state(this.scope.len() as u32)) {
                None => Ok(name),
                Some(_) => Err(Diagnostic::at(span, format!("`{name}` is on the left twice"))
                    .hint("use two variables, and compare them in the guard")),
            }
        })?;
        let from = self.location(name, span, parameters.len())?;
        let mut cost = Poly::ONE;
        if self.eat("-{") {
            cost = self.sum()?;
            if self.eat(",") {
                cost = self.sum()?;
            }
            self.expect("}>")?;
        } else {
            self.expect("->")?;
        }
        let targets = match self.peek().strip_prefix("Com_").and_then(|count| count.parse::<usize>().ok()) {
            Some(count) => {
                let (span, _, targets) = (self.span(), self.advance(), self.list(Self::target)?);
                if targets.len() != count {
                    return Err(Diagnostic::at(
                        span,
                        format!("the targets of this `Com_{count}` number {}", targets.len()),
                    ));
                }
                targets
            }
            None => vec![self.target()?],
        };
        let mut guard = vec![];
        if self.eat(":|:") {
            guard = self.guard()?;
        } else if self.eat("[") {
            guard = self.guard()?;
            self.expect("]")?;
        }
        Ok((
            Transition { from, guard, targets, costs: vec![(STEPS, Bound::positive(cost))], tag },
            parameters,
        ))
    }

    fn target(&mut self) -> Parsed<Target> {
        let (span, name, arguments) = (self.span(), self.name("a location")?, self.list(Self::sum)?);
        let location = self.location(name, span, arguments.len())?;
        let updates =
            (0..).map(Var::state).zip(arguments).filter(|(var, value)| value.as_variable() != Some(*var));
        Ok(Target { location, updates: updates.collect() })
    }

    fn guard(&mut self) -> Parsed<Vec<Condition>> {
        let mut conditions = vec![self.comparison()?];
        while self.eat("&&") || self.eat("/\\") {
            conditions.push(self.comparison()?);
        }
        if matches!(self.peek(), "||" | "\\/") {
            return Err(
                Diagnostic::at(self.span(), "a guard cannot have an `or`").hint("write a rule for each case")
            );
        }
        Ok(conditions)
    }

    fn comparison(&mut self) -> Parsed<Condition> {
        let left = self.sum()?;
        let compare: fn(Poly, Poly) -> Condition = match self.peek() {
            "<=" => Condition::at_most,
            "<" => Condition::below,
            ">=" => |left, right| Condition::at_most(right, left),
            ">" => |left, right| Condition::below(right, left),
            "=" | "==" => Condition::equal,
            "!=" => Condition::unequal,
            _ => return self.expected("a comparison"),
        };
        self.advance();
        Ok(compare(left, self.sum()?))
    }

    fn sum(&mut self) -> Parsed<Poly> {
        let mut parts = vec![self.product()?];
        while matches!(self.peek(), "+" | "-") {
            parts.push(if self.advance() == "+" { self.product()? } else { -self.product()? });
        }
        Ok(parts.into_iter().sum())
    }

    fn product(&mut self) -> Parsed<Poly> {
        let (span, mut product) = (self.span(), self.power()?);
        while self.eat("*") {
            let factor = self.power()?;
            product = self.multiply(&product, &factor, span)?;
        }
        if matches!(self.peek(), "/" | "%") {
            return Err(Diagnostic::at(self.span(), "the format has no division")
                .hint("for Q = X / 2, put `2 * Q <= X && X <= 2 * Q + 1` in the guard"));
        }
        Ok(product)
    }

    fn multiply(&self, left: &Poly, right: &Poly, start: Span) -> Parsed<Poly> {
        left.times(right)
            .ok_or_else(|| Diagnostic::at(self.since(start), "this is too large when multiplied out"))
    }

    fn power(&mut self) -> Parsed<Poly> {
        let mut is_negated = false;
        while self.eat("-") {
            is_negated = !is_negated;
        }
        let (span, mut value) = (self.span(), self.operand()?);
        if self.eat("^") {
            let Some(exponent) = self.peek().parse().ok().filter(|exponent| *exponent <= HIGHEST_POWER)
            else {
                return self.expected(&format!("a number up to {HIGHEST_POWER}"));
            };
            self.advance();
            value = (0..exponent).try_fold(Poly::ONE, |power, _| self.multiply(&power, &value, span))?;
        }
        Ok(if is_negated { -value } else { value })
    }

    fn operand(&mut self) -> Parsed<Poly> {
        let token = self.peek();
        if token == "(" {
            self.depth += 1;
            if self.depth > DEEPEST_NESTING {
                return Err(Diagnostic::at(
                    self.span(),
                    format!("brackets nest over {DEEPEST_NESTING} deep"),
                ));
            }
            let (_, inner) = (self.advance(), self.sum()?);
            self.depth -= 1;
            return self.expect(")").map(|()| inner);
        }
        if !token.is_empty() && token.bytes().all(|digit| digit.is_ascii_digit()) {
            if token.len() > MOST_DIGITS {
                return Err(Diagnostic::at(
                    self.span(),
                    format!("this number has over {MOST_DIGITS} digits"),
                ));
            }
            return Ok(Int::from(self.advance().parse::<Integer>().expect("they are digits")).into());
        }
        let name = self.name("an integer or a variable")?;
        let fresh = || {
            self.temporaries += 1;
            Var::temporary(self.temporaries - 1)
        };
        Ok((*self.scope.entry(name).or_insert_with(fresh)).into())
    }
}
