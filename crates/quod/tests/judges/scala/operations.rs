//! The operations that give each type, as templates for `Generator::fill`.

use super::generator::{Feature, Generator};
use super::scope::Type;

impl Generator {
    pub fn templates(&self, ty: Type) -> Vec<&'static str> {
        let mut all = plain(ty).to_vec();
        let mut add = |when: bool, more: &[&'static str]| all.extend(more.iter().filter(|_| when));
        let (shapes, is_number) = (self.has_shapes, ty == self.number);
        add(is_number, &["$p._1", "$f(#)", "$o.getOrElse(#)", "($x :+ #).head", "# - # * #", "# max #"]);
        add(is_number && shapes, SHAPE_NUMBERS);
        add(is_number && shapes, SHAPE_NUMBERS);
        add(is_number && self.has(Feature::Failures), &["# / #", "# % #", "$o.get", "$x.tail.head"]);
        add(is_number && self.has(Feature::Loops), ARRAYS);
        add(is_number && self.has(Feature::MissingFile), &["max(#, #)", "abs(#)", "max(#, #)"]);
        add(is_number && !self.has(Feature::PlainScala), &["min(#, #)"]);
        match ty {
            Type::Boolean => {
                add(shapes, SHAPE_TESTS);
                add(
                    shapes && self.has(Feature::Identity),
                    &["$s eq $s", "$s ne Dot", "$s.hashCode == $s.hashCode"],
                );
                add(self.has(Feature::Identity), &["#.equals($i)", "$l.equals($i)", "$f == $f"]);
                add(
                    self.has(Feature::Doubles),
                    &["$d == $d", "$d < $i", "!($d >= $d)", "($d, 1) == ($d, 1)"],
                );
            }
            Type::Int => {
                add(
                    self.has(Feature::Bits),
                    &["$i << $i", "$i >> 33", "$i >>> $k", "$i ^ ~$i", "$i & $i | $i"],
                );
                add(self.has(Feature::Doubles), &["$d.toInt", "(if (?) $i else $d).toInt"]);
                add(self.has(Feature::Wrapping), &["$l.toInt", "$b.toInt", "$i.abs", "$i / -1"]);
                add(self.has(Feature::Wrapping) && self.has(Feature::PlainScala), &["$x.size * 1500000000"]);
            }
            Type::Long => add(self.has(Feature::Bits), &["$l << $i", "$l >>> 33", "$l & $i"]),
            Type::Shape => {
                add(self.has(Feature::Companions) && self.has(Feature::OwnApply), &["Box(?): Shape"])
            }
            _ => {}
        }
        all
    }
}

fn plain(ty: Type) -> &'static [&'static str] {
    match ty {
        Type::Unit => &["()"],
        Type::Boolean => &[
            "# < #",
            "# == #",
            "# != #",
            "? && ?",
            "? || ?",
            "? & ?",
            "? ^ !?",
            "$i == $l",
            "$b == $i",
            "$p == $p",
            "$o == $o",
            "$x != $x",
            "$x.contains(#)",
            "Some($i) == Some($l)",
            "$p._2",
        ],
        Type::Int => &["$i + $i", "$i - $i", "$i * $k", "$i / $k", "$i % $k", "- $i", "$x.size.toInt"],
        Type::Long => &["$l + $i", "$i * $l", "$l % $k", "$i.toLong", "if (?) $i else $l"],
        Type::BigInt => {
            &["$b + $b", "$b - $i", "$k * $b", "$b / $k", "$b % $k", "- $b", "BigInt($i)", "$b.abs"]
        }
        Type::Double => {
            &["$d + $i", "$d * $d", "$i / $d", "$d % 2", "$l.toDouble", "$i / 2 * 1.0", "math.max($d, $d)"]
        }
        Type::Shape => &[
            "Box(#): Shape",
            "Box(#, #): Shape",
            "Box(b = #, a = #): Shape",
            "Join($s, $s): Shape",
            "Box(#).copy(b = #): Shape",
            "Join($s, $s).copy(right = $s, left = $s): Shape",
            "new Box(#): Shape",
            "$s.turned",
        ],
        Type::List => &[
            "# :: $x",
            "$x ++ $x",
            "$x ::: $x",
            "$x.reverse",
            "List(#)",
            "# +: $x",
            "$x.take($k)",
            "$x.map($f)",
        ],
        Type::Option => &["$x.headOption", "$o.map($f)", "Some(#): Option[N]"],
        Type::Pair => &["(#, ?)", "# -> ?"],
        Type::Function => &["(z: N) => z * #", "(_: N) - #", "{ val w = #; (z: N) => z + w }"],
    }
}

const SHAPE_NUMBERS: &[&str] = &[
    "$s.area",
    "$s.scale()",
    "$s.scale(#)",
    "$s.weight",
    "# +: $s",
    "Box(#).b",
    "Box(#).scale()",
    "Dot.weight",
];

const SHAPE_TESTS: &[&str] = &[
    "$s == $s",
    "$s != Dot",
    "Gap == $s",
    "Box(#) == Box(#)",
    "List($s) == List($s)",
    "List($s, $s).contains($s)",
    "($s, 1) == ($s, 1)",
    "$s.equals($s)",
    "$s.isInstanceOf[Box]",
];

const ARRAYS: &[&str] = &[
    "{ val w = Array(#, #); val v = w; v($k % 2) += #; w(0) - w(1) }",
    "{ val w = Array.fill(3)(#); w(1) = #; w($k % 3) }",
];
