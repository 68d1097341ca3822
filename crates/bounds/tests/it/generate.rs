//! Random Scala, for the tests that compare the proofs with the interpreter.

use fastrand::Rng;

/// What the random expressions may call.
pub const PRELUDE: &str = "
    sealed trait Shape
    case object Dot extends Shape
    case class Box(w: BigInt, inner: Shape) extends Shape { val wider = w + 1 }
    case class Cell(n: BigInt) { lazy val next: BigInt = n + 2 }
    def plain(a: BigInt, b: BigInt): BigInt = if (a < b) b - a else a
    @inline def inlined(a: BigInt): BigInt = a + a
    @memoize def table(odd: Boolean): BigInt = if (odd) plain(1, 2) else BigInt(0)
    val Limit: BigInt = 3
";

pub struct Generator {
    pub rng: Rng,
    /// The integer variables in scope.
    pub variables: Vec<String>,
    /// Whether to use memoized calls and lazy vals.
    pub caches: bool,
}

impl Generator {
    fn binding(&mut self, body: impl FnOnce(&mut Self, &str) -> String) -> String {
        let name = format!("v{}", self.variables.len());
        self.variables.push(name.clone());
        let text = body(self, &name);
        self.variables.pop();
        text
    }

    pub fn number(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return match self.rng.usize(..6) {
                0 => format!("BigInt({})", self.rng.i32(-2..4)),
                1 => "Limit".into(),
                _ => self.rng.choice(&self.variables).unwrap().clone(),
            };
        };
        let first = self.number(depth);
        match self.rng.usize(..13) {
            0 => format!("({first} {} {})", self.rng.choice(["+", "-"]).unwrap(), self.number(depth)),
            1 => format!(
                "({first} {} {})",
                self.rng.choice(["*", "/", "%"]).unwrap(),
                self.rng.choice([-3, 2, 3]).unwrap()
            ),
            2 | 3 => format!("(if ({}) {first} else {})", self.condition(depth), self.number(depth)),
            4 => self.binding(|this, name| format!("{{ val {name} = {first}; {} }}", this.number(depth))),
            5 => {
                let (shape, other) = (self.shape(depth), self.number(depth));
                self.binding(|this, name| {
                    let (guard, body) = (this.condition(0), this.number(depth));
                    format!("({shape} match {{ case Box({name}, Dot | Box(1, _)) if {guard} => {body}; case b: Box => b.wider + {first}; case _ => {other} }})")
                })
            }
            6 => format!("plain({first}, {})", self.number(depth)),
            7 => format!("inlined({first})"),
            8 if self.caches => format!("(table({}) + {first})", self.condition(depth)),
            9 => self.binding(|this, name| {
                format!("{{ val f = ({name}: BigInt) => {}; f({first}) }}", this.number(depth))
            }),
            10 => format!("{{ tick({first}); ({}, 0)._1 }}", self.number(depth)),
            11 if self.caches => format!(
                "{{ val c = Cell({first} % 2); c.next + (if ({}) c.next else Limit) }}",
                self.condition(depth)
            ),
            _ => format!("{{ assert({first} == {first} || true); -{} }}", self.variables[0]),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let comparison = self.rng.choice(["<", "<=", "==", "!="]).unwrap();
        match (depth.checked_sub(1), self.rng.usize(..5)) {
            (Some(depth), 0) => {
                format!("({} && !{} && {})", self.condition(depth), self.condition(depth), self.condition(0))
            }
            (Some(depth), 1) => format!("({} || {})", self.condition(depth), self.condition(depth)),
            (Some(depth), 2) => format!("({} == {})", self.shape(depth), self.shape(depth)),
            (depth, _) => format!("({} {comparison} {})", self.number(depth.unwrap_or(0)), self.number(0)),
        }
    }

    fn shape(&mut self, depth: u32) -> String {
        match (depth.checked_sub(1), self.rng.usize(..4)) {
            (Some(depth), 0) => format!("(if ({}) Dot else {})", self.condition(depth), self.shape(depth)),
            (Some(depth), 1 | 2) => format!("(Box({}, {}): Shape)", self.number(depth), self.shape(depth)),
            (None, 0) => format!("(Box({}, Dot): Shape)", self.number(0)),
            _ => "(Dot: Shape)".into(),
        }
    }
}
