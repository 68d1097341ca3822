//! Valid functions without memory and loops.

use std::collections::BTreeMap;

use fastrand::Rng;

/// The kind of a result, and an instruction. `^I` is a type and `$I` an operand of it. The kinds are integer,
/// wider integer, Boolean, float and wider float, all with the same lanes, and the scalars `c` and `e`. `~` is
/// fast-math flags. Between backquotes are alternatives.
const INTEGERS: [(char, &str); 20] = [
    ('I', "`add|sub|mul|shl` `||nuw|nsw|nuw nsw` ^I $I, $I"),
    ('I', "`add|sub|and|xor|or|or disjoint` ^I $I, $I"),
    ('W', "`add|sub|and|xor|or|lshr|add nsw` ^W $W, $W"),
    ('I', "`lshr|ashr|lshr|ashr|udiv|sdiv` `||exact` ^I $I, $I"),
    ('I', "`urem|srem` ^I $I, $I"),
    ('B', "icmp `|||samesign` `eq|ne|ult|ule|ugt|uge|slt|sle|sgt|sge` ^I $I, $I"),
    ('B', "`and|or|xor` ^B $B, $B"),
    ('I', "select ^B $B, ^I $I, ^I $I"),
    ('B', "select ^B $B, ^B $B, ^B $B"),
    ('W', "`zext|sext|zext nneg` ^I $I to ^W"),
    ('I', "`zext|sext` ^B $B to ^I"),
    ('I', "trunc `||nuw|nsw` ^W $W to ^I"),
    ('I', "freeze ^I $I"),
    ('I', "`|tail` call ^I @llvm.`smin|smax|umin|umax|sadd.sat|uadd.sat|ssub.sat|usub.sat`(^I $I, ^I $I)"),
    ('I', "call ^I @llvm.`sshl.sat|ushl.sat|scmp|ucmp|expect`(^I $I, ^I $I)"),
    ('I', "call ^I @llvm.`abs|ctlz|cttz`(^I $I, i1 `true|false`)"),
    ('I', "call `||noundef|range(^e 1, 5)` ^I @llvm.`ctpop|bitreverse`(^I $I)"),
    ('W', "call ^W @llvm.bswap(^W $W)"),
    ('I', "call ^I @llvm.`fshl|fshr`(^I $I, ^I $I, ^I $I)"),
    ('O', "call ^O @llvm.`s|u``add|sub|mul`.with.overflow(^I $I, ^I $I)"),
];
const FLOATS: [(char, &str); 15] = [
    ('F', "`fadd|fsub|fmul|fdiv|frem` ~ ^F $F, $F"),
    ('F', "fneg ~ ^F $F"),
    ('B', "fcmp ~ `oeq|ogt|oge|olt|ole|one|ord|uno|ueq|ugt|uge|ult|ule|une` ^F $F, $F"),
    ('F', "select ~ ^B $B, ^F $F, ^F $F"),
    ('F', "call ~ ^F @llvm.`fabs|fabs|sqrt|floor|ceil|trunc|round|rint|roundeven|canonicalize`(^F $F)"),
    ('F', "call ~ ^F @llvm.`copysign|minnum|maxnum|minimum|maximum|minimumnum|maximumnum`(^F $F, ^F $F)"),
    ('F', "call ~ ^F @llvm.`fma|fmuladd`(^F $F, ^F $F, ^F $F)"),
    ('B', "call ^B @llvm.is.fpclass(^F $F, i32 `3|96|264|516|60|1`)"),
    ('F', "`sitofp|uitofp|uitofp nneg` ^I $I to ^F"),
    ('I', "`fptosi|fptoui` ^F $F to ^I"),
    ('I', "call ^I @llvm.`fptosi|fptoui`.sat(^F $F)"),
    ('G', "fpext ^F $F to ^G"),
    ('F', "fptrunc ^G $G to ^F"),
    ('W', "bitcast ^F $F to ^W"),
    ('F', "bitcast ^W $W to ^F"),
];
const VECTORS: [(char, &str); 4] = [
    ('e', "extractelement ^I $I, i32 `0|1`"),
    ('I', "insertelement ^I $I, ^e $e, i32 `0|1`"),
    ('I', "shufflevector ^I $I, ^I $I, <2 x i32> <i32 `0|1|2|3`, i32 `0|1|2|3|poison`>"),
    ('e', "call ^e @llvm.vector.reduce.`add|mul|and|or|xor|smin|smax|umin|umax`(^I $I)"),
];
const MEMBERS: [(char, &str); 2] = [('I', "extractvalue ^O $O, 0"), ('B', "extractvalue ^O $O, 1")];
const HALVES: &str = "0xH`0000|8000|0000|8000|3C00|BC00|4000|3800|C500|7C00|FC00|7E00|0001|7BFF|4248`";

/// Picks one of the alternatives between each pair of backquotes.
pub fn pick(random: &mut Rng, template: &str) -> String {
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => piece.to_string(),
        _ => random.choice(piece.split('|').collect::<Vec<_>>()).unwrap().into(),
    };
    template.split('`').enumerate().map(piece).collect()
}

pub struct Generator {
    pub random: Rng,
    /// Whether floats get `nsz` and the flags that license rewrites.
    pub is_loose: bool,
    is_vector: bool,
    has_floats: bool,
    bits: u32,
    /// The registers in scope, by kind.
    values: BTreeMap<char, Vec<String>>,
    names: usize,
    pub text: String,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        let mut random = Rng::with_seed(seed);
        let (is_vector, has_floats, bits) = (random.u8(..4) == 0, random.u8(..3) == 0, random.u32(4..=8));
        let (values, text) = (BTreeMap::new(), String::new());
        Generator { random, is_loose: false, is_vector, has_floats, bits, values, names: 0, text }
    }

    pub fn ty(&self, kind: char) -> String {
        let scalar = match kind {
            'O' => return format!("{{ {}, {} }}", self.ty('I'), self.ty('B')),
            'I' | 'e' => format!("i{}", self.bits),
            'W' => "i16".into(),
            'F' => "half".into(),
            'G' => "float".into(),
            _ => "i1".into(),
        };
        if self.is_vector && kind.is_uppercase() { format!("<2 x {scalar}>") } else { scalar }
    }

    fn constant(&mut self, kind: char) -> String {
        if kind == 'O' {
            return "zeroinitializer".into();
        }
        let top = 1 << (self.bits - 1);
        let [first, second] = [(); 2].map(|()| match kind {
            'B' | 'c' => self.random.bool().to_string(),
            'F' => pick(&mut self.random, HALVES),
            'G' => pick(&mut self.random, "`0.0|-0.0|1.5|65536.0|0x3FB99999A0000000`"),
            _ => [0, 1, -1, 2, 3, -top, top - 1, self.random.i32(-top..top)][self.random.usize(..8)]
                .to_string(),
        });
        match self.ty(kind).strip_prefix("<2 x ").map(|rest| rest.trim_end_matches('>')) {
            Some(lane) if self.random.bool() => format!("splat ({lane} {first})"),
            Some(lane) => format!("<{lane} {first}, {lane} {second}>"),
            None => first,
        }
    }

    /// Recent registers are the likeliest.
    fn operand(&mut self, kind: char) -> String {
        match self.values.get(&kind).filter(|_| self.random.u8(..4) > 0) {
            Some(names) => {
                names[self.random.usize(..names.len()).max(self.random.usize(..names.len()))].clone()
            }
            None => self.constant(kind),
        }
    }

    pub fn expand(&mut self, template: &str) -> String {
        let flags = if self.is_loose { "`||nnan|ninf|nsz|fast|arcp`" } else { "`|||nnan|ninf|nnan ninf`" };
        let (picked, mut text) = (pick(&mut self.random, &template.replace('~', flags)), String::new());
        let mut chars = picked.chars();
        while let Some(next) = chars.next() {
            match next {
                '^' => text += &self.ty(chars.next().unwrap()),
                '$' => text += &self.operand(chars.next().unwrap()),
                ' ' if text.ends_with(' ') => {}
                _ => text.push(next),
            }
        }
        text
    }

    fn define(&mut self, kind: char, template: &str) {
        let (instruction, name) = (self.expand(template), format!("%v{}", self.names));
        self.names += 1;
        self.text += &format!("  {name} = {instruction}\n");
        self.values.entry(kind).or_default().push(name);
    }

    /// Adds an instruction, and gives the kind of its result.
    pub fn instruction(&mut self) -> char {
        let table = match self.random.u8(..6) {
            0 if self.is_vector => &VECTORS[..],
            1..5 if self.has_floats => &FLOATS,
            _ => &INTEGERS,
        };
        let (mut kind, mut template) = table[self.random.usize(..table.len())];
        if kind == 'O' {
            self.define(kind, template);
            (kind, template) = MEMBERS[self.random.usize(..2)];
        }
        self.define(kind, template);
        kind
    }

    /// Two arms, and a `phi` where they join.
    fn diamond(&mut self) {
        let exit = match (self.is_vector, self.random.bool()) {
            (false, true) => "br i1 $B, label %left, label %right",
            (true, true) => "br i1 %c, label %left, label %right",
            _ => "switch ^e $e, label %left [ ^e 1, label %right ^e `2|-1`, label %right ]",
        };
        let (exit, mut incoming) = (self.expand(exit), vec![]);
        self.text += &format!("  {exit}\n");
        for label in ["left", "right"] {
            let outer = self.values.clone();
            self.text += &format!("{label}:\n");
            self.instruction();
            incoming.push(format!("[ {}, %{label} ]", self.operand('I')));
            self.text += "  br label %join\n";
            self.values = outer;
        }
        self.text += "join:\n";
        self.define('I', &format!("phi ^I {}", incoming.join(", ")));
    }

    /// The type of the result, the parameters in their brackets, and the body in its braces.
    pub fn function(&mut self) -> [String; 3] {
        let second = if self.has_floats { 'F' } else { 'I' };
        let parameters =
            [('I', "%x"), (second, "%y"), ('c', "%c"), (if self.is_vector { 'e' } else { 'W' }, "%z")];
        let parameters = parameters.map(|(kind, name)| {
            self.values.entry(kind).or_default().push(name.into());
            let promise = match kind {
                'F' => "`|||nofpclass(nan)|nofpclass(inf zero)`",
                'I' => "`|||range(^e 0, 4)|range(^e -2, 3)`",
                _ => "",
            };
            self.expand(&format!("^{kind} noundef {promise} {name}"))
        });
        for step in 0..self.random.usize(1..6) {
            if step == 1 && self.random.u8(..3) == 0 {
                self.diamond();
            }
            self.instruction();
        }
        let kind = self.instruction();
        [self.ty(kind), format!("({})", parameters.join(", ")), self.finish(kind)]
    }

    /// The body, which returns the last value of this kind.
    pub fn finish(&self, kind: char) -> String {
        format!("{{\n{}  ret {} {}\n}}\n", self.text, self.ty(kind), self.values[&kind].last().unwrap())
    }
}
