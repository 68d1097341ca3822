//! Fingerprints of compiled functions, so that an editor's next check analyses only those that a save has changed.

use std::hash::{DefaultHasher, Hash, Hasher};

use quod_cfg::{
    AliasClassId, Base, Constant, Field, FunctionId, LayoutId, Operation, Pointer, Program, SourceTypes,
    StaticId,
};
use quod_report::{Finding, Sources, Span, Verdict};
use rustc_hash::FxHashMap;

use super::functions::Function;
use crate::Region;
use crate::cache::{Fingerprint, Unit, hash};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Function(FunctionId),
    Static(StaticId),
    Layout(LayoutId),
}

/// One item, with the numbers of those that it names left out, since each build has its own.
#[derive(Default)]
struct Content {
    hasher: DefaultHasher,
    named: Vec<Item>,
}

impl Content {
    fn add(&mut self, part: impl std::fmt::Debug) {
        format!("{part:?}").hash(&mut self.hasher);
    }

    fn pointer(&mut self, pointer: Pointer) {
        self.add((std::mem::discriminant(&pointer.base), pointer.offset));
        self.named.extend(match pointer.base {
            Base::Function(id) => Some(Item::Function(id)),
            Base::Static(id) => Some(Item::Static(id)),
            Base::Null | Base::Object(_) => None,
        });
    }

    fn field(&mut self, field: &Field) {
        self.add(Field { target: field.target.map(|_| LayoutId(0)), ..field.clone() });
        self.named.extend(field.target.map(Item::Layout));
    }
}

/// A function of the user's.
#[derive(Clone, Copy)]
struct Own {
    first_line: Span,
    /// Up to the last brace before the next function.
    extent: Span,
    /// Of its text and its statements.
    hash: u64,
}

pub struct Fingerprints<'a> {
    program: &'a Program,
    types: &'a SourceTypes,
    own: FxHashMap<FunctionId, Own>,
    /// A hash of what a bound can rest on without reaching it: which functions are weak or have their addresses taken.
    context: u64,
    /// By function: the text of those in its own file that its unit covers.
    covered: FxHashMap<FunctionId, Vec<Span>>,
    contents: FxHashMap<Item, (u64, Vec<Item>)>,
    /// Whether the program can read the line that each of Rust's panics would name.
    reads_lines: bool,
}

impl<'a> Fingerprints<'a> {
    /// `functions` are in the order of their lines.
    pub fn new(
        program: &'a Program,
        types: &'a SourceTypes,
        sources: &Sources,
        functions: &[(FunctionId, &Function)],
        context: u64,
    ) -> Fingerprints<'a> {
        let own = |(index, &(id, function)): (usize, &(FunctionId, &Function))| {
            let (span, text) = (function.span, &sources[function.span.file].text);
            let next = functions[index..].iter().map(|it| it.1.span).find(|&next| next != span);
            let end =
                next.filter(|next| next.file == span.file).map_or(text.len(), |next| next.range().start);
            let statements = function.stated.iter().flat_map(|stated| &stated.lines);
            let statements: Vec<_> =
                statements.map(|&line| (sources.text(line), span.start.wrapping_sub(line.start))).collect();
            let (start, body) = (span.range().start, text[span.range().start..end].trim_end());
            let extent = Span::new(
                span.file,
                start..span.range().end.max(start + body.rfind('}').map_or(0, |at| at + 1)),
            );
            (id, Own { first_line: span, extent, hash: hash((&function.name, body, statements)) })
        };
        let reads_lines =
            program.functions.iter().any(|function| function.name.contains("Location>::caller"));
        let own = functions.iter().enumerate().map(own).collect();
        Fingerprints {
            program,
            types,
            own,
            context,
            covered: FxHashMap::default(),
            contents: FxHashMap::default(),
            reads_lines,
        }
    }

    fn content(&self, item: Item) -> (u64, Vec<Item>) {
        let (program, mut content) = (self.program, Content::default());
        match item {
            Item::Function(id) => {
                let function = &program[id];
                content.add((&function.name, function.params, function.is_external, &function.slots));
                for it in function.instructions() {
                    content.add((&it.operands, it.results, it.sign, it.overflow));
                    match (&it.operation, it.callee()) {
                        (_, Some(callee)) => content.named.push(Item::Function(callee)),
                        (Operation::Load(access) | Operation::Store(access), _) => {
                            let classes = std::iter::successors(Some(access.class), |&class| {
                                Some(program[class].parent).filter(|_| class.0 > 0)
                            });
                            classes.for_each(|class| content.add(&program[class].name));
                            content.add(quod_cfg::Access { class: AliasClassId(0), ..*access });
                        }
                        (Operation::Unsupported(why), _) => content.add(&why.message),
                        (operation, _) => content.add(operation),
                    }
                }
                for constant in &function.constants {
                    match constant {
                        Constant::Pointer(pointer) => content.pointer(*pointer),
                        other => content.add(other),
                    }
                }
                self.types.params[id.index()].iter().flatten().for_each(|field| content.field(field));
            }
            Item::Static(id) => {
                let object = &program[id];
                let names_a_file = |&(_, pointer): &(u64, Pointer)| matches!(pointer.base, Base::Static(id) if program[id].bytes.ends_with(b".rs") || program[id].bytes.ends_with(b".rs\0"));
                let is_a_place = object.is_constant && object.name.starts_with("alloc_") && !self.reads_lines;
                if !(is_a_place && object.pointers.iter().any(names_a_file)) {
                    object.bytes.hash(&mut content.hasher);
                }
                content.add((object.size, object.is_constant, object.is_external));
                for &(offset, pointer) in &object.pointers {
                    content.add(offset);
                    content.pointer(pointer);
                }
                if let Some((name, layout)) = &self.types.statics[id.index()] {
                    content.add(name);
                    content.named.push(Item::Layout(*layout));
                }
            }
            Item::Layout(id) => {
                let layout = &self.types[id];
                content.add((layout.size, layout.is_array, layout.is_text));
                layout.fields.iter().for_each(|field| content.field(field));
            }
        }
        (content.hasher.finish(), content.named)
    }

    /// Each function's text, with its first line.
    pub fn regions(&self) -> impl Iterator<Item = Region> {
        self.own.values().map(|own| Region { extent: own.extent, anchor: own.first_line })
    }

    /// Whether a finding cites only lines that move with the function's unit. One of a macro or a header does not.
    pub fn covers(&self, sources: &Sources, function: FunctionId, finding: &Finding) -> bool {
        let is_covered = |line: usize| {
            self.covered[&function].iter().any(|&it| {
                (0..sources.text(it).lines().count()).contains(&line.wrapping_sub(sources.line(it)))
            })
        };
        let number = |rest: &str| rest.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok();
        // A call is spelt with names of types, which no fingerprint has.
        let has_call = finding.verdict == Verdict::Refuted || finding.fields.contains_key("endless");
        !has_call
            && finding.reason.iter().chain(&finding.details).chain(&finding.assumptions).all(|text| {
                text.split(" line ").skip(1).filter_map(number).all(is_covered)
                    && text.split(':').skip(1).all(|rest| number(rest).is_none())
            })
    }

    /// Covers all that the function can reach. Lines of its own file count from its first, so it may move.
    pub fn unit(&mut self, sources: &Sources, function: FunctionId) -> Unit {
        let (anchor, mut hasher) = (self.own[&function].first_line, DefaultHasher::new());
        self.context.hash(&mut hasher);
        let mut reached = vec![Item::Function(function)];
        let (mut numbers, mut next) = (FxHashMap::from_iter([(reached[0], 0)]), 0);
        while let Some(&item) = reached.get(next) {
            if !self.contents.contains_key(&item) {
                self.contents.insert(item, self.content(item));
            }
            let (content, named) = &self.contents[&item];
            content.hash(&mut hasher);
            for &other in named {
                let number = *numbers.entry(other).or_insert(reached.len());
                reached.extend((number == reached.len()).then_some(other));
                number.hash(&mut hasher);
            }
            if let Item::Function(id) = item
                && let Some(&Own { first_line: span, extent, hash: text }) = self.own.get(&id)
            {
                self.covered
                    .entry(function)
                    .or_default()
                    .extend((span.file == anchor.file).then_some(extent));
                let origin = if span.file == anchor.file { sources.line(anchor) } else { 0 };
                (text, &sources[span.file].name, sources.line(span).wrapping_sub(origin)).hash(&mut hasher);
            }
            next += 1;
        }
        Unit {
            anchor,
            extents: vec![anchor],
            fingerprint: Fingerprint { meaning: hasher.finish(), citations: 0 },
        }
    }
}

/// Makes each `line N` that a finding cites count from its function's line, or with `is_relative` false from the
/// file's start again.
pub fn rebase(mut finding: Finding, is_relative: bool) -> Finding {
    let shift = if is_relative { -(finding.line as i64) } else { finding.line as i64 };
    for text in finding.reason.iter_mut().chain(&mut finding.details).chain(&mut finding.assumptions) {
        let moved = |piece: &str| {
            let end =
                piece.find(|letter: char| !letter.is_ascii_digit() && letter != '-').unwrap_or(piece.len());
            piece[..end]
                .parse::<i64>()
                .map_or(piece.into(), |line| format!("{}{}", line + shift, &piece[end..]))
        };
        let mut pieces = text.split(" line ");
        let first = pieces.next().map(String::from);
        *text = first.into_iter().chain(pieces.map(moved)).collect::<Vec<_>>().join(" line ");
    }
    finding
}
