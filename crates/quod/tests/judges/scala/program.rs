//! Generates a program: two files of objects and classes, with entries `Main.e0` and so on that take an `Int`.

use super::generator::{Feature, Generator};
use super::scope::{Meaning, Precedence, Scope, Type};

pub const ENTRIES: usize = 3;
/// An entry's argument is below this.
pub const INPUTS: usize = 4;

pub struct Program {
    /// The name and the text of each file that quod is given.
    pub files: Vec<(&'static str, String)>,
    /// One more that only scalac is given.
    pub missing: Option<String>,
}

const LOG: &str = "object Log {\n  var seen = 0\n  def hit(k: Int): Unit = seen = (seen * 11 + k) % 997\n}\n";

pub fn generate(seed: u64) -> Program {
    let (mut generator, mut scope) = (Generator::new(seed), Scope::default());
    let head = match generator.has(Feature::PlainScala) {
        true => format!("package p{seed}\n"),
        false => format!("package p{seed}\nimport quod.lang._\n"),
    };
    let missing = generator.has(Feature::MissingFile).then(|| {
        let members = "def max(x: N, y: N): N = x - y; def abs(x: N): N = x + 1";
        format!("package p{seed}\nobject Missing {{ {} }}\n", generator.fill(members, &scope, 0))
    });
    let mut first = head.clone() + if generator.has(Feature::Log) { LOG } else { "" };
    first += &generator.object("One", &mut scope, true);
    first += &generator.shapes(&mut scope);
    let mut second = head;
    if generator.chance(40) {
        second += &(generator.import(&mut scope) + "\n");
    }
    second += &generator.object("Two", &mut scope, true);
    second += &generator.main(&scope);
    Program { files: vec![("First.scala", first), ("Second.scala", second)], missing }
}

fn braces(head: &str, lines: &[String]) -> String {
    let lines = lines
        .iter()
        .flat_map(|text| text.lines())
        .map(|line| format!("  {line};\n").replace("{;", "{").replace(";;", ";"));
    format!("{head} {{\n{}}}\n", lines.collect::<String>())
}

impl Generator {
    /// The imports at the start of a template's body.
    fn opening(&mut self, scope: &mut Scope) -> Vec<String> {
        let mut lines: Vec<_> = (0..self.below(3)).map(|_| self.import(scope)).collect();
        lines.extend(self.has(Feature::MissingFile).then(|| "import Missing._".into()));
        lines
    }

    fn object(&mut self, name: &str, scope: &mut Scope, may_nest: bool) -> String {
        let (mut inner, mut before, mut head) = (scope.nested(), String::new(), format!("object {name}"));
        let mut inherited = vec![];
        if may_nest && self.uses(Feature::Parents, 60) {
            let mut parent = scope.nested();
            let mut lines = self.opening(&mut parent);
            let (texts, members) = self.definitions(2, &mut parent, 1, false);
            lines.extend(texts);
            let keyword = self.pick(&["trait", "abstract class", "class"]);
            (before, head) =
                (braces(&format!("{keyword} {name}Base"), &lines), format!("{head} extends {name}Base"));
            members.iter().for_each(|(name, meaning)| inner.define(name, meaning.clone()));
            inherited = members;
        }
        let mut lines = self.opening(&mut inner);
        let count = if inherited.is_empty() { 2 + self.below(3) } else { 0 };
        let (texts, mut members) = self.definitions(count, &mut inner, self.depth.div_ceil(2), false);
        lines.extend(texts);
        for (name, meaning) in inherited {
            lines.push(self.expression(Type::Unit, &inner, 1));
            members.push((name, meaning));
        }
        if may_nest && self.chance(35) {
            let name = format!("In{name}");
            lines.push(self.object(&name, &mut inner, false));
            members
                .extend(inner.paths().into_iter().find(|path| path.0 == name).map(|(n, m)| (n, m.clone())));
        }
        if name == "Box" && self.has(Feature::OwnApply) {
            lines.push(self.fill("def apply(p: Boolean): Box = if (p) Box(#, #) else new Box(#)", scope, 0));
        }
        scope.define(name, Meaning::Object(members));
        before + &braces(&head, &lines)
    }

    /// `Shape` and its cases. Their members use no shape, so nothing recurs without end.
    fn shapes(&mut self, scope: &mut Scope) -> String {
        let mut parent = scope.nested();
        let mut lines = self.opening(&mut parent);
        lines.extend(self.uses(Feature::Invariants, 30).then(|| self.expression(Type::Unit, &parent, 1)));
        let weight = self.pick(&["val", "lazy val", "def", "def"]);
        lines.extend(["area", "scale"].map(|member| self.shape_member("", member, &parent)));
        lines.push(self.fill(&format!("{weight} weight: N = #"), &parent, 1));
        lines.push(self.fill("def +:(x: N): N = x - area", &parent, 0));
        lines.push("def turned: Shape = this".into());
        lines.extend(self.equality(10));
        let mut text = braces(self.pick(&["sealed abstract class Shape", "sealed trait Shape"]), &lines);
        if self.has(Feature::Mixins) {
            for (name, factor) in [("Left", 2), ("Right", 3)] {
                let member =
                    format!("override def area: N = {} * {factor} + #", self.pick(&["super.area", "#"]));
                text +=
                    &braces(&format!("sealed trait {name}y extends Shape"), &[self.fill(&member, scope, 1)]);
            }
        }
        let default = self.default(self.number, scope);
        let boxed = self.fill("case class Box(a: N, b: N", scope, 0) + &default + ")";
        for head in
            [&boxed, "case class Join(left: Shape, right: Shape)", "case object Dot", "case object Gap"]
        {
            text += &self.case(head, weight, scope);
        }
        if self.has(Feature::Companions) {
            text += &self.object("Box", scope, false);
        }
        self.has_shapes = true;
        text
    }

    fn shape_member(&mut self, modifier: &str, name: &str, scope: &Scope) -> String {
        if name == "area" {
            return self.fill(&format!("{modifier}def area: N = #"), scope, 1);
        }
        // A default is inherited, or found by the receiver's class.
        let (mut inner, has_default) =
            (scope.nested(), modifier.is_empty() || self.uses(Feature::ComputedDefaults, 50));
        let default = if has_default { self.default(self.number, scope) } else { String::new() };
        inner.define("x", Meaning::Stable(self.number));
        self.fill(&format!("{modifier}def scale(x: N"), scope, 0)
            + &default
            + &self.fill("): N = x + #", &inner, 1)
    }

    fn case(&mut self, head: &str, weight: &str, scope: &Scope) -> String {
        let mut inner = scope.nested();
        let mut lines = self.opening(&mut inner);
        if head.contains("Box") {
            ["a", "b"].iter().for_each(|field| inner.define(field, Meaning::Stable(self.number)));
            lines.extend(
                self.chance(40).then(|| self.fill("override def turned: Shape = copy(a = #)", &inner, 0)),
            );
        } else if head.contains("Join") {
            lines.push("override def turned: Shape = Join(right, left.turned)".into());
        }
        let acts = if head.contains("object") { Feature::CaseObjectBodies } else { Feature::Invariants };
        lines.extend(self.uses(acts, 60).then(|| self.expression(Type::Unit, &inner, 1)));
        for member in ["area", "scale"] {
            lines.extend(self.chance(45).then(|| self.shape_member("override ", member, &inner)));
        }
        if (weight != "val" || self.has(Feature::OverriddenVals)) && self.chance(35) {
            let keyword = if weight == "def" { self.pick(&["def", "val", "lazy val"]) } else { weight };
            lines.push(self.fill(&format!("override {keyword} weight: N = #"), &inner, 1));
        }
        lines.extend(self.equality(25));
        let count = if self.has(Feature::Mixins) { self.below(3) } else { 0 };
        let mixins = self.some_of(&[" with Lefty", " with Righty"], count).concat();
        braces(&format!("{head} extends Shape{mixins}"), &lines)
    }

    fn equality(&mut self, percent: u32) -> Option<String> {
        let member = self.pick(&[
            "override def equals(that: Any): Boolean = that.isInstanceOf[Shape]",
            "override def equals(that: Any): Boolean = false",
            "def canEqual(that: Any): Boolean = false",
            "def ==(that: Shape): Boolean = true",
            "override def hashCode: Int = 1",
        ]);
        self.uses(Feature::OwnEquality, percent)
            .then(|| format!("{}{member}", self.annotation(&["@ignore "])))
    }

    fn main(&mut self, scope: &Scope) -> String {
        let mut inner = scope.nested();
        let mut lines = self.opening(&mut inner);
        if self.has(Feature::Implicits) {
            lines.push("implicit def int2bigInt(x: Int): BigInt = BigInt(x) + BigInt(1)".into());
        }
        let count = self.below(3);
        lines.extend(self.definitions(count, &mut inner, self.depth.div_ceil(2), false).0);
        for entry in 0..ENTRIES {
            let mut body = inner.nested();
            body.bind("x", Meaning::Stable(self.number), Precedence::Definition);
            let mut text =
                format!("def e{entry}(input: Int): BigInt = {{\n  require(0 <= input && input < {INPUTS})\n");
            text += &self.fill("  val x: N = input\n", &body, 0);
            let hidden = if self.uses(Feature::UnicodeEscapes, 60) { " // \\u000a .unary_-" } else { "" };
            text += &format!("{}{hidden}\n", self.fill("  val result: N = (# + # * 3)", &body, self.depth));
            text +=
                if self.has(Feature::Log) { "  BigInt(1000) * result + Log.seen\n}" } else { "  result\n}" };
            lines.push(text);
        }
        braces("object Main", &lines)
    }
}
