//! Finds the places and transitions of a model together: each new place is followed to the transitions that take
//! from it, and those may give to further places.

use std::collections::VecDeque;

use quod_ir::{ExprKind, FunctionKind, Op, Type, Value};
use quod_report::{Deadline, Diagnostic};
use rustc_hash::FxHashMap;

use super::grammar::{Exit, Grammar, resumed};
use super::segment::{End, Next, Path, Segments};
use super::{Act, Cell, Deed, Family, Gap, Kind, Limits, Model, Place, Sliced, Transition};
use crate::IndexSet;
use crate::names::{self, Call, Name, Named, Task, Token};
use crate::subject::Subject;

/// A transition in the making.
#[derive(Clone)]
struct Draft {
    pre: Vec<Token>,
    kind: Kind,
    /// It starts inside `atomic`.
    locked: bool,
}

struct Builder<'a> {
    subject: &'a Subject,
    sliced: &'a Sliced,
    limits: &'a Limits,
    deadline: &'a Deadline,
    segments: Segments<'a>,
    grammar: Grammar<'a>,
    model: Model,
    counts: FxHashMap<Family, usize>,
    /// The places that are within their limits and have yet to be followed.
    unvisited: VecDeque<u32>,
    /// For each cell, the values so far, and the paths that go on with each of them.
    values: FxHashMap<Cell, Vec<Value>>,
    readers: FxHashMap<Cell, Vec<(Draft, Path)>>,
    paths: Vec<(Draft, Path)>,
    /// By the number of a call in a queue: how it starts, and the places that say what it follows.
    starts: FxHashMap<Value, (Draft, Path)>,
    follows: FxHashMap<Value, Vec<u32>>,
    /// By transition: whether it starts inside `atomic`, and whether it ends there. `None` if it is no thread's.
    locks: Vec<Option<(bool, bool)>>,
    overflowed: bool,
}

pub fn build(
    subject: &Subject,
    sliced: &Sliced,
    limits: &Limits,
    memory: u64,
    deadline: &Deadline,
) -> Result<Model, Diagnostic> {
    refuse_heap(subject)?;
    let model = Model {
        places: IndexSet::default(),
        transitions: vec![],
        initial: vec![],
        gaps: vec![],
        derivations: vec![],
        recursive_cancels: vec![],
        forgotten: None,
    };
    let (counts, unvisited, values, readers, paths, locks) = Default::default();
    let (segments, grammar) = (Segments::new(subject, sliced), Grammar::new(sliced, limits, subject));
    let mut builder = Builder {
        subject,
        sliced,
        limits,
        deadline,
        segments,
        grammar,
        model,
        counts,
        unvisited,
        values,
        readers,
        paths,
        starts: FxHashMap::default(),
        follows: FxHashMap::default(),
        locks,
        overflowed: false,
    };
    let too_large =
        || Diagnostic::general("the net is too large for the memory limit; raise it with --memory");
    builder.mark_start();
    loop {
        deadline.check().map_err(|limit| Diagnostic::general(limit.to_string()))?;
        let size = builder.model.places.len() + builder.model.transitions.len() + builder.paths.len();
        if builder.overflowed || size as u64 > memory / 4000 {
            return Err(too_large());
        }
        if let Some((draft, path)) = builder.paths.pop() {
            builder
                .segments
                .follow(path)
                .into_iter()
                .for_each(|(path, end)| builder.conclude(&draft, path, end));
        } else if let Some(place) = builder.unvisited.pop_front() {
            builder.visit(place);
        } else {
            let model = builder.finish();
            return if model.symbol_resets() > memory / 1000 { Err(too_large()) } else { Ok(model) };
        }
    }
}

/// Arrays and lazy values are state that has no place.
fn refuse_heap(subject: &Subject) -> Result<(), Diagnostic> {
    let mut refusal = Ok(());
    subject.walk(&subject.reachable, &mut |expr| match expr.kind {
        _ if matches!(expr.ty, Type::Array(_)) => {
            refusal = Err(Diagnostic::at(expr.span, "an array has no place in a net"))
        }
        ExprKind::Op(Op::Call(callee), _) if subject.program[callee].kind == FunctionKind::Memoized => {
            refusal = Err(Diagnostic::at(expr.span, "a lazy or memoized value has no place in a net"));
        }
        _ => {}
    });
    refusal
}

impl Builder<'_> {
    fn mark_start(&mut self) {
        let subject = self.subject;
        let call = Call { buffer: names::MAIN_BUFFER, function: subject.entry, args: vec![] };
        for place in [Place::Pending(Task { call, waits: vec![] }), Place::Idle(names::MAIN_BUFFER)] {
            self.mark(place);
        }
    }

    fn mark(&mut self, place: Place) {
        let token = self.token(place);
        self.model.initial.push(token.place);
    }

    /// Marks the first value of a cell, the first time that the cell comes up.
    fn open(&mut self, cell: Cell) {
        if let std::collections::hash_map::Entry::Vacant(readers) = self.readers.entry(cell) {
            readers.insert(vec![]);
            let value = match cell {
                Cell::Global(global) => {
                    self.subject.world.globals[global.index()].clone().unwrap_or(Value::Unit)
                }
                Cell::Event(_) => Value::Bool(false),
                Cell::Head(_) | Cell::Tail(_) => Value::Unit,
            };
            self.mark(Place::Holds(cell, value));
        }
    }

    fn token(&mut self, mut place: Place) -> Token {
        let names = if self.subject.has_dynamic_names() { place.normalise() } else { vec![] };
        let (index, new) = self.model.places.insert_full(place);
        if new {
            let family = match &self.model.places[index] {
                Place::Holds(Cell::Global(global), _) => Some(Family::Values(*global)),
                Place::Pending(task) => Some(Family::Tasks(task.call.function)),
                Place::Running(control) => Some(Family::States(control.function)),
                _ => None,
            };
            let over_limit = |&family: &Family| {
                let count = self.counts.entry(family).or_default();
                *count += 1;
                *count > self.limits.of(family)
            };
            match family.filter(over_limit) {
                Some(family) => self.model.gaps.push((index as u32, Gap::Limit(family))),
                None => self.unvisited.push_back(index as u32),
            }
        }
        Token { place: index as u32, names }
    }

    fn visit(&mut self, index: u32) {
        let mut place = self.model.places[index as usize].clone();
        let names = place.normalise();
        let own = Token { place: index, names: names.clone() };
        match place {
            Place::Holds(cell, value) => {
                for (draft, path) in self.readers.get(&cell).into_iter().flatten() {
                    self.paths
                        .extend(readings(path, cell, &value).into_iter().map(|path| (draft.clone(), path)));
                }
                self.values.entry(cell).or_default().push(value);
            }
            Place::Running(control) => {
                let draft = Draft { pre: vec![own], kind: Kind::Proceed, locked: control.atomic > 0 };
                self.paths.push((draft, Path::new(control, names)));
            }
            Place::Pending(task) => self.dispatch(own, task),
            Place::Follows(_, _, call) => {
                self.starts
                    .get(&call)
                    .cloned()
                    .into_iter()
                    .for_each(|start| self.start_in_order(start, index));
                self.follows.entry(call).or_default().push(index);
            }
            Place::Symbol(item, later) => self.expand(own, item, &later),
            Place::Diverging { buffer, .. } => self.add(
                Transition { pre: vec![own.clone()], post: vec![own], buffer, ..Transition::default() },
                None,
            ),
            _ => {}
        }
    }

    fn dispatch(&mut self, own: Token, Task { call, waits }: Task) {
        let is_new = !self.model.places.contains(&Place::Idle(call.buffer));
        let idle = self.token(Place::Idle(call.buffer));
        if is_new && !names::is_dynamic(call.buffer) {
            self.model.initial.push(idle.place);
        }
        let mut start =
            Path::new(self.segments.start(call.buffer, call.function, call.args.clone()), own.names.clone());
        let number = self.sliced.ordered.contains(&call.buffer).then(|| self.segments.number(&call));
        start.record(Deed::Start(call));
        start.has_moved = true;
        let draft = Draft { kind: Kind::Start(own.place), pre: vec![own, idle], locked: false };
        if let Some(call) = number {
            for pair in self.follows.get(&call).cloned().unwrap_or_default() {
                self.start_in_order((draft.clone(), start.clone()), pair);
            }
            self.starts.insert(call, (draft, start));
            return;
        }
        if waits.is_empty() {
            self.paths.push((draft.clone(), start.clone()));
        }
        for event in waits {
            let (mut draft, mut path) = (draft.clone(), start.clone());
            if names::is_dynamic(event) {
                draft.pre.push(self.token(Place::Fired(event)));
                path.fired.push(event);
            } else {
                self.open(Cell::Event(event));
                path.cells.push((Cell::Event(event), Value::Bool(true), Value::Bool(true)));
            }
            self.paths.push((draft, path));
        }
    }

    fn start_in_order(&mut self, (mut draft, mut path): (Draft, Path), pair: u32) {
        let Place::Follows(queue, before, own) = self.model.places[pair as usize].clone() else { return };
        self.open(Cell::Head(queue));
        draft.pre.push(Token { place: pair, names: vec![] });
        path.cells.push((Cell::Head(queue), before, own));
        self.paths.push((draft, path));
    }

    fn read(&mut self, draft: &Draft, path: Path, cell: Cell) {
        self.open(cell);
        for value in self.values.get(&cell).into_iter().flatten() {
            self.paths.extend(readings(&path, cell, value).into_iter().map(|path| (draft.clone(), path)));
        }
        self.readers.entry(cell).or_default().push((draft.clone(), path));
    }

    fn conclude(&mut self, draft: &Draft, mut path: Path, end: End) {
        let buffer = path.control.buffer;
        let places = match end {
            End::Needs(cell) => return self.read(draft, path, cell),
            End::Summarised => return self.summarise(draft, path),
            End::Blocked => return,
            End::Cut => vec![Place::Running(path.control.clone())],
            End::Returned(_) => vec![Place::Idle(buffer)],
            End::Assumed => vec![Place::Over(buffer)],
            End::Failed => {
                path.record(Deed::Fail);
                vec![Place::Over(buffer), Place::Failed]
            }
            End::Stuck(why) => vec![self.stuck(Gap::Stuck(why))],
        };
        let created =
            path.fresh.iter().filter(|&&name| names::is_buffer(name)).map(|&name| Place::Idle(name));
        let fired: IndexSet<Name> = path.fired.iter().copied().collect();
        let cells = path.cells.iter().map(|(cell, _, now)| Place::Holds(*cell, now.clone()));
        let places: Vec<Place> = places
            .into_iter()
            .chain(created)
            .chain(fired.into_iter().map(Place::Fired))
            .chain(cells)
            .chain(path.follows.iter().cloned())
            .collect();
        let post: Vec<Token> = places.into_iter().map(|place| self.token(place)).collect();
        let pre = self.inputs(draft, &path);
        let locks = Some((draft.locked, path.control.atomic > 0));
        let Path { cancels, fresh, script, posts, .. } = path;
        let transition = Transition { pre, post, cancels, fresh, buffer, kind: draft.kind, script };
        for tasks in self.guesses(posts) {
            self.add(
                Transition { post: [tasks, transition.post.clone()].concat(), ..transition.clone() },
                locks,
            );
        }
    }

    fn inputs(&mut self, draft: &Draft, path: &Path) -> Vec<Token> {
        let cells =
            path.cells.iter().map(|(cell, before, _)| self.token(Place::Holds(*cell, before.clone())));
        cells.chain(draft.pre.iter().cloned()).collect()
    }

    /// The tokens of `posts`, for each guess of the dynamic event that wakes each task. A wrong guess only keeps a
    /// task waiting, which a scheduler may do anyway, and every run has a right one.
    fn guesses(&mut self, posts: Vec<Task>) -> Vec<Vec<Token>> {
        let mut guesses = vec![vec![]];
        for task in posts {
            let (dynamic, fixed): (Vec<Name>, Vec<Name>) =
                task.waits.iter().partition(|&&event| names::is_dynamic(event));
            if dynamic.len() < 2 {
                let token = self.token(Place::Pending(task));
                guesses.iter_mut().for_each(|tokens| tokens.push(token.clone()));
                continue;
            }
            let waiting = |event| {
                Place::Pending(Task { call: task.call.clone(), waits: [&fixed[..], &[event]].concat() })
            };
            let options: Vec<Token> = dynamic.into_iter().map(|event| self.token(waiting(event))).collect();
            guesses = guesses
                .iter()
                .flat_map(|tokens| {
                    options.iter().map(|option| [&tokens[..], std::slice::from_ref(option)].concat())
                })
                .collect();
            if guesses.len() > 10_000 {
                self.overflowed = true;
                return vec![];
            }
        }
        guesses
    }

    fn stuck(&mut self, gap: Gap) -> Place {
        let known = self.model.gaps.iter().find(|(place, known)| {
            *known == gap && matches!(self.model.places[*place as usize], Place::Stuck(_))
        });
        if let Some(&(place, _)) = known {
            return self.model.places[place as usize].clone();
        }
        let place = Place::Stuck(self.model.gaps.len());
        let token = self.token(place.clone());
        self.model.gaps.push((token.place, gap));
        place
    }

    fn add(&mut self, transition: Transition, locks: Option<(bool, bool)>) {
        self.model.transitions.push(transition);
        self.locks.push(locks);
    }

    /// A recursive call picks how it will end, leaves a symbol for its posts, and then returns.
    fn summarise(&mut self, draft: &Draft, mut path: Path) {
        let Next::Recurse(function, _) = &path.control.next else { unreachable!("it has stopped at a call") };
        let footprint = self.sliced.recursions[function].footprint.iter().flatten();
        if let Some(cell) = footprint.copied().find(|&cell| path.cell(cell).is_none()) {
            return self.read(draft, path, cell);
        }
        let store = path.cells.iter().map(|(cell, value, _)| (*cell, value.clone())).collect();
        let Some(items) = self.grammar.summarise(&mut self.segments, &path.control, store, self.deadline)
        else {
            self.overflowed = true;
            return;
        };
        let (buffer, pre, locks) =
            (path.control.buffer, self.inputs(draft, &path), Some((draft.locked, draft.locked)));
        for item in items {
            let after = match self.grammar.items[item].exit.clone() {
                Exit::Returned(value, store) => {
                    let cells = store.into_iter().map(|(cell, value)| Place::Holds(cell, value));
                    cells.chain([Place::Running(resumed(path.control.clone(), value))]).collect()
                }
                Exit::Failed => vec![Place::Over(buffer), Place::Failed],
                Exit::Unfinished => vec![Place::Over(buffer)],
                Exit::Looping { quiet } => vec![Place::Diverging { buffer, quiet }],
                Exit::Gap(gap) => vec![self.stuck(self.grammar.gaps[gap].clone())],
            };
            let after: Vec<Token> = after.into_iter().map(|place| self.token(place)).collect();
            // The caller's names wait here with it.
            let calling = Token {
                names: path.names.clone(),
                ..self.token(Place::Calling(buffer, self.model.transitions.len()))
            };
            let (act, symbol) = self.derive(item, &[]);
            let cancels = self.grammar.items[item]
                .cancels
                .iter()
                .map(|&call| self.grammar.cancelled[call].clone())
                .collect();
            let post = symbol.into_iter().chain([calling.clone()]).collect();
            self.add(
                Transition {
                    pre: pre.clone(),
                    post,
                    cancels,
                    buffer,
                    script: vec![act],
                    ..Transition::default()
                },
                locks,
            );
            self.add(
                Transition {
                    pre: vec![calling],
                    post: after,
                    buffer,
                    kind: Kind::Return,
                    ..Transition::default()
                },
                locks,
            );
        }
    }

    fn derive(&mut self, item: usize, later: &[usize]) -> (Act, Option<Token>) {
        let symbol = self.grammar.posting[item].then(|| self.token(Place::Symbol(item, later.to_vec())));
        (
            Act { buffer: 0, deed: Deed::Derive { item, symbol: symbol.as_ref().map(|token| token.place) } },
            symbol,
        )
    }

    /// A call's cancels have acted on the earlier tasks at its start. Here they drop the call's own earlier posts.
    fn expand(&mut self, own: Token, item: usize, later: &[usize]) {
        for index in 0..self.grammar.productions[item].len() {
            let production = &self.grammar.productions[item][index];
            let (edge, children) = (production.edge, production.children.clone());
            let (mut later, mut acts, mut post) = (later.to_vec(), vec![], vec![]);
            for child in children.into_iter().rev() {
                let (act, symbol) = self.derive(child, &later);
                acts.insert(0, act);
                post.extend(symbol);
                later.extend(&self.grammar.items[child].cancels);
                later.sort_unstable();
                later.dedup();
            }
            let mut posts = self.grammar.edges[edge].posts.clone();
            posts.retain(|task| later.iter().all(|&call| self.grammar.cancelled[call] != task.call));
            post.extend(posts.into_iter().map(|task| self.token(Place::Pending(task))));
            let script = [self.grammar.edges[edge].script.clone(), acts].concat();
            self.add(
                Transition {
                    pre: vec![own.clone()],
                    post,
                    kind: Kind::Expand,
                    script,
                    ..Transition::default()
                },
                None,
            );
        }
    }

    fn finish(mut self) -> Model {
        if self.locks.iter().flatten().any(|locks| locks.1) {
            let unlocked = self.token(Place::Unlocked);
            self.model.initial.push(unlocked.place);
            for (transition, locks) in self.model.transitions.iter_mut().zip(&self.locks) {
                let Some((before, after)) = locks else { continue };
                transition.pre.extend((!before).then(|| unlocked.clone()));
                transition.post.extend((!after).then(|| unlocked.clone()));
            }
        }
        Model {
            derivations: self.grammar.derivations(),
            recursive_cancels: self.grammar.cancelled.iter().cloned().collect(),
            forgotten: self.segments.forgotten,
            ..self.model
        }
    }
}

/// `path` after it finds `value` in `cell`. Each name in the value may be one that the path has, or another.
fn readings(path: &Path, cell: Cell, value: &Value) -> Vec<Path> {
    let mut options = vec![(path.clone(), vec![])];
    for name in value.clone().normalise() {
        let buffer = names::is_buffer(name);
        let mut longer = vec![];
        for (mut path, chosen) in options {
            let known = path
                .names
                .iter()
                .filter(|&&known| names::is_buffer(known) == buffer && !path.fresh.contains(&known));
            longer.extend(
                known
                    .filter(|known| !chosen.contains(*known))
                    .map(|&known| (path.clone(), [&chosen[..], &[known]].concat())),
            );
            let other = path.new_name(buffer);
            longer.push((path, [&chosen[..], &[other]].concat()));
        }
        options = longer;
    }
    let read = |(mut path, chosen): (Path, Vec<Name>)| {
        let value = value.clone().renamed(&mut |name| chosen[names::index(name)]);
        path.cells.push((cell, value.clone(), value));
        path
    };
    options.into_iter().map(read).collect()
}
