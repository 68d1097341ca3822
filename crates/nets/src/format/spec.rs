//! Reads mist's `.spec` format.

use quod_report::{Diagnostic, FileId, Sources, Span};
use rustc_hash::FxHashMap;

use super::constraint::{Range, intersect, target};
use super::{Problem, number, shortened};
use crate::net::{Initial, MAX_TOKENS, Move, Net, OMEGA, Place, Rule, Tokens, bag, tokens};

type Parsed<T> = Result<T, Diagnostic>;

pub(super) const KEYWORDS: [&str; 7] = ["vars", "rules", "init", "target", "invariants", "true", "in"];

/// Reads a `.spec` file.
pub fn read(sources: &Sources, file: FileId) -> Parsed<Problem> {
    let text = &sources[file].text;
    let mut parser =
        Parser { text, file, token: "", end: 0, places: FxHashMap::default(), net: Net::default() };
    parser.advance();
    parser.file()
}

struct Parser<'a> {
    text: &'a str,
    file: FileId,
    /// Empty at the end of the file.
    token: &'a str,
    end: usize,
    places: FxHashMap<&'a str, Place>,
    net: Net,
}

/// `place' = sum(sources) + constant`
struct Update {
    place: Place,
    sources: Vec<Place>,
    constant: i128,
    span: Span,
}

impl Parser<'_> {
    fn advance(&mut self) {
        let bytes = self.text.as_bytes();
        let mut start = self.end;
        loop {
            match bytes.get(start) {
                Some(b'#') => {
                    start += bytes[start..].iter().take_while(|&&b| b != b'\n' && b != b'\r').count()
                }
                Some(byte) if byte.is_ascii_whitespace() => start += 1,
                _ => break,
            }
        }
        let rest = &bytes[start..];
        let length =
            match rest.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count() {
                0 if rest.starts_with(b"->") || rest.starts_with(b">=") => 2,
                0 => self.text[start..].chars().next().map_or(0, char::len_utf8),
                word => word,
            };
        self.end = start + length;
        self.token = &self.text[start..self.end];
    }

    fn span(&self) -> Span {
        Span::new(self.file, self.end - self.token.len()..self.end)
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.token == token;
        if found {
            self.advance();
        }
        found
    }

    fn expected<T>(&self, what: &str) -> Parsed<T> {
        let found = match self.token {
            "" => "the end of the file".into(),
            token if token.is_ascii() => format!("`{}`", shortened(token)),
            token => format!("`{token}` ({})", token.escape_unicode()),
        };
        Err(Diagnostic::at(self.span(), format!("expected {what}, found {found}")))
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    fn at_name(&self) -> bool {
        self.token.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && !KEYWORDS.contains(&self.token)
    }

    fn at_conjunction(&self) -> bool {
        self.at_name() || self.token == "true"
    }

    fn place(&mut self) -> Parsed<Place> {
        match self.places.get(self.token).copied() {
            Some(place) => {
                self.advance();
                Ok(place)
            }
            None if self.at_name() => Err(Diagnostic::at(
                self.span(),
                format!("`{}` is not among the `vars`", shortened(self.token)),
            )),
            None => self.expected("a variable"),
        }
    }

    fn number(&mut self) -> Parsed<Tokens> {
        let n = number(self.token).map_err(|why| Diagnostic::at(self.span(), why))?;
        self.advance();
        Ok(n)
    }

    fn file(mut self) -> Parsed<Problem> {
        let mut span = self.span();
        self.expect("vars")?;
        while self.at_name() {
            // mist leaves a variable free if `init` does not name it.
            let place = self.net.add_place(self.token, Initial::at_least(0));
            if self.places.insert(self.token, place).is_some() {
                return Err(Diagnostic::at(self.span(), format!("`{}` is declared twice", self.token)));
            }
            self.advance();
        }
        self.expect("rules")?;
        while self.at_conjunction() {
            let rule = self.rule()?;
            self.net.rules.push(rule);
        }
        let init = self.span();
        self.expect("init")?;
        for Range { place, least, most } in if self.at_conjunction() { self.conjunction()? } else { vec![] } {
            if least > most {
                return Err(Diagnostic::at(
                    init,
                    format!("no initial value is left for `{}`", self.net.name(place)),
                ));
            }
            self.net.initial[place as usize] = Initial { least, most };
        }
        let mut targets = vec![];
        if self.token == "target" {
            span = self.span();
            self.advance();
            while self.at_conjunction() {
                targets.push(target(&self.conjunction()?));
            }
        }
        // The claimed invariants may be false, and the true ones are found again where they help.
        if self.eat("invariants") {
            while self.at_conjunction() {
                self.conjunction()?;
            }
        }
        if !self.token.is_empty() {
            return self.expected("`,`, the next section or the end of the file");
        }
        Ok(Problem { net: self.net, targets, span })
    }

    fn conjunction(&mut self) -> Parsed<Vec<Range>> {
        let mut ranges = vec![];
        loop {
            if !self.eat("true") {
                ranges.push(self.range()?);
            }
            if !self.eat(",") {
                intersect(&mut ranges);
                return Ok(ranges);
            }
        }
    }

    fn range(&mut self) -> Parsed<Range> {
        let place = self.place()?;
        let (least, most) = if self.eat(">=") {
            (self.number()?, OMEGA)
        } else if self.eat("=") {
            self.number().map(|n| (n, n))?
        } else if self.eat("in") {
            self.expect("[")?;
            let least = self.number()?;
            self.expect(",")?;
            let most = self.number()?;
            self.expect("]")?;
            (least, most)
        } else {
            return self.expected("`>=`, `=` or `in`");
        };
        Ok(Range { place, least, most })
    }

    fn rule(&mut self) -> Parsed<Rule> {
        let start = self.span();
        let guard = self.conjunction()?;
        self.expect("->")?;
        let mut updates = vec![];
        while self.token != ";" && (updates.is_empty() || self.eat(",")) {
            updates.push(self.update()?);
        }
        let span = start.to(self.span());
        self.expect(";")?;
        updates.sort_by_key(|update| update.place);
        if let Some(pair) = updates.windows(2).find(|pair| pair[0].place == pair[1].place) {
            let name = self.net.name(pair[1].place);
            return Err(Diagnostic::at(pair[1].span, format!("this rule updates `{name}` twice")));
        }
        Ok(Rule { name: format!("r{}", self.net.rules.len() + 1), span, ..rule(guard, &updates)? })
    }

    fn update(&mut self) -> Parsed<Update> {
        let span = self.span();
        let mut update = Update { place: self.place()?, sources: vec![], constant: 0, span };
        self.expect("'")?;
        self.expect("=")?;
        loop {
            if self.token.starts_with(|c: char| c.is_ascii_digit()) {
                update.constant += i128::from(self.number()?);
            } else {
                update.sources.push(self.place()?);
            }
            while self.eat("-") {
                update.constant -= i128::from(self.number()?);
            }
            if !self.eat("+") {
                return Ok(update);
            }
        }
    }
}

/// Splits simultaneous updates into what the guard takes, what moves, and what is put back.
fn rule(mut guard: Vec<Range>, updates: &[Update]) -> Parsed<Rule> {
    for update in updates.iter().filter(|update| update.constant < 0) {
        if let ([place], Ok(least)) = (&update.sources[..], Tokens::try_from(-update.constant)) {
            guard.push(Range { place: *place, least, most: OMEGA });
        }
    }
    intersect(&mut guard);
    let crate::Target { at_least: pre, at_most } = target(&guard);
    let is_updated = |place: Place| updates.binary_search_by_key(&place, |update| update.place).is_ok();
    let mut post: Vec<_> = pre.iter().copied().filter(|arc| !is_updated(arc.0)).collect();
    let mut debt = vec![];
    for update in updates {
        let sum = update.constant + update.sources.iter().map(|&p| i128::from(tokens(&pre, p))).sum::<i128>();
        if sum.abs().max(update.constant.abs()) > MAX_TOKENS.into() {
            return Err(Diagnostic::at(update.span, "a number may be at most 10^18"));
        }
        if sum < 0 { &mut debt } else { &mut post }.push((update.place, sum.unsigned_abs() as Tokens));
    }
    let shifting = || updates.iter().filter(|update| update.sources != [update.place]);
    let mut moved: Vec<Place> =
        shifting().flat_map(|u| u.sources.iter().chain([&u.place])).copied().collect();
    // An exact test leaves nothing behind. Saying so keeps more of it when upper bounds are dropped.
    let exact: Vec<Place> =
        at_most.iter().filter(|cap| cap.1 <= tokens(&pre, cap.0)).map(|cap| cap.0).collect();
    moved.extend(&exact);
    moved.sort_unstable();
    moved.dedup();
    let mut moves: Vec<Move> = moved.iter().map(|&from| Move::reset(from)).collect();
    if !moves.is_empty() {
        let kept = moved.iter().filter(|&&place| !is_updated(place)).map(|&place| (place, place));
        let read = updates.iter().flat_map(|update| update.sources.iter().map(|&from| (from, update.place)));
        for (from, to) in kept.chain(read).filter(|flow| exact.binary_search(&flow.0).is_err()) {
            if let Ok(at) = moved.binary_search(&from) {
                moves[at].to.push(to);
            }
        }
        moves.retain(|moved| moved.to != [moved.from]);
    }
    Ok(Rule { pre, post: bag(post), moves, debt, at_most, ..Rule::default() })
}
