//! Random programs in a tiny language of their own, and their Scala text.

use fastrand::Rng;

pub const FLAGS: usize = 3;
/// Function 0 is `main`, then come the handlers, and the last is a procedure.
pub const FUNCTIONS: usize = 5;
const PROCEDURE: usize = FUNCTIONS - 1;

#[derive(Clone, Copy, Default, Debug)]
pub struct Features {
    pub loops: bool,
    pub recursion: bool,
    pub cancel: bool,
    pub fixed_events: bool,
    pub new_events: bool,
    pub fixed_buffer: bool,
    pub new_buffers: bool,
}

#[derive(Clone, Copy)]
pub enum Test {
    Flag(usize, bool),
    Nondet,
}

#[derive(Clone, Copy)]
pub enum Event {
    Fixed(usize),
    /// The function's parameter, and the variable that starts as a copy of it.
    Parameter,
    Local,
    Global,
}

#[derive(Clone, Copy)]
pub enum Buffer {
    Current,
    Worker,
    New,
}

pub enum Statement {
    Set(usize, bool),
    Assert(Test),
    Assume(Test),
    If(Test, Vec<Statement>, Vec<Statement>),
    While(Test, Vec<Statement>),
    Atomic(Vec<Statement>),
    Call(usize),
    Post(usize, Event, Buffer, Vec<Event>),
    Cancel(usize, Event, Buffer),
    Sync(Event),
    NewLocal,
    Publish,
}

pub struct Generator {
    pub rng: Rng,
    pub features: Features,
}

impl Generator {
    pub fn program(&mut self) -> Vec<Vec<Statement>> {
        let mut bodies: Vec<_> = (0..FUNCTIONS).map(|function| self.block(function, 2)).collect();
        bodies[0] = (0..self.rng.u8(2..4)).map(|_| self.post(0)).collect();
        if self.features.recursion {
            let mut deeper = self.block(PROCEDURE, 0);
            deeper.insert(self.rng.usize(..=deeper.len()), Statement::Call(PROCEDURE));
            bodies[PROCEDURE] = vec![Statement::If(self.test(), deeper, self.block(PROCEDURE, 1))];
        }
        if self.features.new_events {
            bodies[1].insert(0, Statement::NewLocal);
        }
        bodies
    }

    fn flag(&mut self) -> Test {
        Test::Flag(self.rng.usize(..FLAGS), self.rng.bool())
    }

    fn test(&mut self) -> Test {
        if self.rng.u8(..3) == 0 { Test::Nondet } else { self.flag() }
    }

    fn event(&mut self) -> Event {
        match self.rng.u8(..9) {
            _ if !self.features.new_events => Event::Fixed(self.rng.usize(..2)),
            0..4 => Event::Local,
            4..7 => Event::Parameter,
            7 => Event::Global,
            _ => Event::Fixed(0),
        }
    }

    fn argument(&mut self) -> Event {
        if self.features.new_events { self.event() } else { Event::Fixed(0) }
    }

    fn buffer(&mut self) -> Buffer {
        match self.rng.u8(..5) {
            0 | 1 if self.features.fixed_buffer => Buffer::Worker,
            2 | 3 if self.features.new_buffers => Buffer::New,
            _ => Buffer::Current,
        }
    }

    /// Most posts go to a later handler, so that many programs end.
    fn post(&mut self, from: usize) -> Statement {
        let first = if from + 1 < PROCEDURE && self.rng.u8(..3) > 0 { from + 1 } else { 1 };
        let has_events = self.features.fixed_events || self.features.new_events;
        let waits = (0..if has_events { [0, 0, 0, 0, 0, 1, 1, 2][self.rng.usize(..8)] } else { 0 })
            .map(|_| self.event())
            .collect();
        Statement::Post(self.rng.usize(first..PROCEDURE), self.argument(), self.buffer(), waits)
    }

    fn block(&mut self, function: usize, depth: u8) -> Vec<Statement> {
        (0..self.rng.u8(1..4)).map(|_| self.statement(function, depth)).collect()
    }

    fn statement(&mut self, function: usize, depth: u8) -> Statement {
        let features = self.features;
        loop {
            return match self.rng.u8(..40) {
                0..8 => Statement::Set(self.rng.usize(..FLAGS), self.rng.u8(..3) > 0),
                8..13 => self.post(function),
                13..15 => Statement::Assert(Test::Flag(self.rng.usize(..FLAGS), self.rng.u8(..3) == 0)),
                15 if self.rng.bool() => Statement::Assume(self.flag()),
                16..24 if depth > 0 => {
                    let otherwise = if self.rng.bool() { vec![] } else { self.block(function, 0) };
                    Statement::If(self.test(), self.block(function, depth - 1), otherwise)
                }
                24 if features.loops && depth > 0 => {
                    Statement::While(self.test(), self.block(function, depth - 1))
                }
                25..27 if (features.fixed_buffer || features.new_buffers) && depth > 0 => {
                    Statement::Atomic(self.block(function, depth - 1))
                }
                27..30 if features.recursion || function != PROCEDURE => Statement::Call(PROCEDURE),
                30..33 if features.cancel => {
                    let buffer = if features.fixed_buffer && self.rng.bool() {
                        Buffer::Worker
                    } else {
                        Buffer::Current
                    };
                    Statement::Cancel(self.rng.usize(1..PROCEDURE), self.argument(), buffer)
                }
                33..38 if features.fixed_events || features.new_events => Statement::Sync(self.event()),
                38 if features.new_events => Statement::NewLocal,
                39 if features.new_events => Statement::Publish,
                _ => continue,
            };
        }
    }
}

pub fn scala(bodies: &[Vec<Statement>], features: Features) -> String {
    let mut text: String = (0..FLAGS).map(|flag| format!("\nvar g{flag} = false")).collect();
    text += "\nval e0 = new Event; val e1 = new Event; var shared = e1";
    text += if features.fixed_buffer { "; val worker = new Buffer" } else { "" };
    for (function, body) in bodies.iter().enumerate() {
        let head = if function == 0 {
            "main(): Unit = { val p = e0;".into()
        } else {
            format!("f{function}(p: Event): Unit = {{")
        };
        text += &format!("\ndef {head} var e = p; {} }}", block(body));
    }
    text
}

fn block(statements: &[Statement]) -> String {
    let test = |test: &Test| match test {
        Test::Flag(flag, value) => format!("{}g{flag}", if *value { "" } else { "!" }),
        Test::Nondet => "nondet()".into(),
    };
    let event = |event: &Event| match event {
        Event::Fixed(index) => format!("e{index}"),
        Event::Parameter => "p".into(),
        Event::Local => "e".into(),
        Event::Global => "shared".into(),
    };
    let buffer = |buffer: &Buffer| match buffer {
        Buffer::Current => "",
        Buffer::Worker => ", in = worker",
        Buffer::New => ", in = new Buffer",
    };
    let statement = |statement: &Statement| match statement {
        Statement::Set(flag, value) => format!("g{flag} = {value}"),
        Statement::Assert(holds) => format!("assert({})", test(holds)),
        Statement::Assume(holds) => format!("assume({})", test(holds)),
        Statement::If(holds, yes, no) => {
            format!("if ({}) {{ {} }} else {{ {} }}", test(holds), block(yes), block(no))
        }
        Statement::While(holds, body) => format!("while ({}) {{ {} }}", test(holds), block(body)),
        Statement::Atomic(body) => format!("atomic {{ {} }}", block(body)),
        Statement::Call(function) => format!("f{function}(e)"),
        Statement::Post(function, argument, to, waits) => {
            let waits: Vec<String> = waits.iter().map(event).collect();
            let on =
                if waits.is_empty() { String::new() } else { format!(", on = Set({})", waits.join(", ")) };
            format!("async(f{function}({}){}{on})", event(argument), buffer(to))
        }
        Statement::Cancel(function, argument, from) => {
            format!("cancel(f{function}({}){})", event(argument), buffer(from))
        }
        Statement::Sync(fired) => format!("{}.sync()", event(fired)),
        Statement::NewLocal => "e = new Event".into(),
        Statement::Publish => "shared = e".into(),
    };
    statements.iter().map(statement).collect::<Vec<_>>().join("; ")
}
