//! What LLVM knows of the C library by name.

use quod_llvm::effects::{CallSite, Capture, Effects, ModRef};
use quod_llvm::op::{Flags, FloatOp, OnNan, Op, Orders, Rounding, Sign};
use quod_llvm::{Instruction, Type};
use quod_smt::bits::Terms;

use super::calls::Request;
use super::function::Function;
use super::graph::SOURCE;
use super::operations::Kind;
use super::validator::{Step, Validator};
use super::value::{Scalar, Value};

/// A function's name, then a letter for its result and for each parameter, and what it does to memory.
///
/// `i` is an `int`, `n` a `size_t`, `f` a float, `v` nothing and `p` any pointer. The function reads a string at `s`,
/// reads `n` bytes at `r`, and writes at `w`. It keeps none of those, unless the letter is a capital, in which case the
/// result may point there. `a` is a new object, `q` is where the end of a number is stored, and `-` is any type.
#[derive(Clone, Copy)]
pub struct Known(pub &'static str, pub &'static str, &'static str);

const READS: &str = "argmem:read";
const WRITES: &str = "argmem:readwrite";
const ALLOCATES: &str = "inaccessiblemem:readwrite,errnomem:write";
const PARSES: &str = "read,argmem:readwrite,errnomem:readwrite";
const FREES: &str = "argmem:readwrite,inaccessiblemem:readwrite";

const KNOWN: &[Known] = &[
    Known("strlen", "ns", READS),
    Known("strcmp strcoll strcasecmp", "iss", READS),
    Known("strncmp", "irrn", READS),
    Known("memcmp bcmp", "irrn", READS),
    Known("strchr strrchr", "pSi", READS),
    Known("memchr memrchr", "pRin", READS),
    Known("strstr strpbrk", "pSs", READS),
    Known("strspn strcspn", "nss", READS),
    Known("strcpy stpcpy strcat", "pWs", WRITES),
    Known("memcpy memmove", "pWrn", WRITES),
    Known("memset", "pWin", WRITES),
    Known("strncpy strncat", "pWrn", WRITES),
    Known("__strcpy_chk __stpcpy_chk", "pppn", "readwrite"),
    Known("__memcpy_chk __memmove_chk", "pppnn", "readwrite"),
    Known("__memset_chk", "ppinn", "readwrite"),
    Known("strtol strtoll strtoul strtoull", "-Sqi", PARSES),
    Known("strtod strtof", "-Sq", PARSES),
    Known("malloc", "an", ALLOCATES),
    Known("calloc", "ann", ALLOCATES),
    Known("realloc", "awn", "argmem:readwrite,inaccessiblemem:readwrite,errnomem:write"),
    Known("free", "vw", FREES),
    Known(
        "fabs fabsf floor floorf ceil ceilf trunc truncf round roundf rint rintf nearbyint nearbyintf",
        "ff",
        "none",
    ),
    Known("fmin fminf fmax fmaxf copysign copysignf", "fff", "none"),
    Known("abs ffs toascii isascii isdigit", "ii", "none"),
    Known("labs llabs", "nn", "none"),
];

fn named(name: &str) -> Option<Known> {
    KNOWN.iter().find_map(|known| Some(Known(known.0.split(' ').find(|one| *one == name)?, known.1, known.2)))
}

/// Whether a call may be taken for one of the library's function of that name.
pub fn is_builtin(function: &Function, name: &str, site: CallSite) -> bool {
    let (attributes, convention) = (&function.header.attributes, &site.call.convention);
    (!site.has("nobuiltin") || site.has("builtin"))
        && attributes.string("no-builtins").or(attributes.string(&format!("no-builtin-{name}"))).is_none()
        && site.call.bundles.is_empty()
        && quod_llvm::is_among(convention, "ccc arm_apcscc arm_aapcscc arm_aapcs_vfpcc")
        && site.callee.is_some_and(|header| header.convention == *convention)
}

pub fn find(function: &Function, name: &str, site: CallSite) -> Option<Known> {
    let signature = &site.call.signature;
    let fits = |(letter, ty): (char, &Type)| match letter {
        '-' => true,
        'v' => *ty == Type::Void,
        'i' => *ty == Type::Int(32),
        'n' => *ty == Type::Int(function.module.layout.index_bits(0)),
        'f' => {
            *ty == Type::Float(if name.ends_with('f') {
                quod_llvm::FloatType::FLOAT
            } else {
                quod_llvm::FloatType::DOUBLE
            })
        }
        _ => *ty == Type::POINTER,
    };
    let known = named(name)?;
    let types = [&signature.result].into_iter().chain(&signature.parameters);
    let is_it = is_builtin(function, name, site)
        && !signature.variadic
        && known.1.len() == 1 + signature.parameters.len()
        && known.1.chars().zip(types).all(fits);
    is_it.then_some(known)
}

impl Known {
    /// The true arguments of its `allocsize` and of its `allockind`.
    pub fn allocator(self) -> [Option<&'static str>; 2] {
        match self.0 {
            "malloc" => [Some("0"), Some("alloc,uninitialized")],
            "calloc" => [Some("0,1"), Some("alloc,zeroed")],
            "realloc" => [Some("1"), Some("realloc")],
            "free" => [None, Some("free")],
            _ => [None; 2],
        }
    }

    pub fn describe(self, request: &mut Request) {
        // The order of strings depends on the locale.
        let effects =
            Effects::parse(if matches!(self.0, "strcoll" | "strcasecmp") { "read" } else { self.2 });
        request.library = Some(self);
        if self.0.starts_with("__") {
            return request.promises.push("nounwind");
        }
        request.effects = request.effects.meet(effects);
        request.promises.extend([
            "nounwind",
            "willreturn",
            "mustprogress",
            "nocallback",
            "nosync",
            "norecurse",
        ]);
        request.promises.extend(
            (self.1.starts_with('a') || self.0 == "free")
                .then_some(["allocsize", "allockind"])
                .into_iter()
                .flatten(),
        );
        for (written, usual) in request.allocator.iter_mut().zip(self.allocator()) {
            *written = written.take().or(usual.map(String::from));
        }
        request.promises.extend((!matches!(self.0, "free" | "realloc")).then_some("nofree"));
        request
            .promises
            .extend(self.1.starts_with('a').then_some(["noalias", "noundef"]).into_iter().flatten());
        let keeps_end = !request.arguments.get(1).is_some_and(|end| end.is_null);
        for (letter, argument) in
            self.1.chars().skip(1).zip(&mut request.arguments).filter(|one| one.1.ty.is_pointer())
        {
            argument.access =
                argument.access.meet(ModRef { reads: true, writes: matches!(letter, 'w' | 'W' | 'q') });
            // Of the two strings of a copy, LLVM takes the first only to be written.
            argument.access.reads &= !(letter == 'W' && self.0.ends_with("cpy"));
            let kept = if letter.is_uppercase() { argument.capture[1] } else { Capture::default() };
            argument.capture = [
                if self.2 == PARSES && keeps_end && letter == 'S' {
                    argument.capture[0]
                } else {
                    Capture::default()
                },
                kept,
            ];
            if self.2 == PARSES && !keeps_end {
                argument.capture[1] = Capture::default();
            }
            argument.is_returned |= letter == 'W' && self.0 != "stpcpy";
        }
    }
}

impl<'a> Validator<'a> {
    /// Adds what is known of the function, and of what the source must have passed to it.
    pub fn describe_library_call(&mut self, known: Known, request: &mut Request) -> Step<()> {
        known.describe(request);
        let name = if known.0 == "bcmp" && self.has_bcmp_for_memcmp() { "memcmp" } else { known.0 };
        // A function of the library is told by its name, which may not be the one that is written.
        (request.callee, request.label) = (self.graph.constant(0, 1), name.into());
        let args: Vec<Scalar> = request.arguments.iter().map(|one| one.value[0]).collect();
        request.allocates = match known.0 {
            "malloc" => Some((args[0].bits, Some(self.graph.undef(8)))),
            "calloc" => {
                Some((self.graph.terms.mul(args[0].bits, args[1].bits), Some(self.graph.constant(0, 8))))
            }
            "realloc" => Some((args[1].bits, None)),
            _ => None,
        };
        for (letter, &argument) in
            known.1.chars().skip(1).zip(&args).filter(|_| self.side == SOURCE).collect::<Vec<_>>()
        {
            let count = args[args.len() - 1].bits;
            match letter.to_ascii_lowercase() {
                's' => self.require_dereferenceable(argument, 1, false),
                'w' if known.1 == "pWs" => self.require_dereferenceable(argument, 1, false),
                'r' | 'w' if known.1.ends_with('n') && known.0 != "realloc" => {
                    let size = if known.0.ends_with("cmp") && known.0 != "strncmp" {
                        count
                    } else {
                        self.graph.size(1)
                    };
                    let claims = [
                        self.graph.is_defined(argument),
                        self.graph.terms.is_nonzero(argument.bits),
                        self.is_dereferenceable(argument, size),
                    ];
                    let (holds, is_empty) = (self.graph.terms.all(claims), self.graph.terms.is_zero(count));
                    let holds = self.graph.terms.or(is_empty, holds);
                    self.require(holds, "");
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The plainer function that a call comes to, with the arguments that it still needs.
    pub fn plainer(&mut self, known: Known, args: &mut Vec<Value>) -> Step<Known> {
        // No function of the library takes an integer that is not defined.
        for (letter, arg) in known.1.chars().skip(1).zip(args.clone()) {
            if matches!(letter, 'i' | 'n') && !(known.0.contains("memset") && letter == 'i') {
                self.require_defined(&arg, "that the argument is defined");
            }
        }
        let (last, stem) =
            (args[args.len() - 1][0], known.0.trim_start_matches('_').trim_end_matches("_chk"));
        let name = match (self.graph.terms.word(last.bits), known.0) {
            (Some(room), _) if stem != known.0 => {
                let needed = match stem.starts_with("mem") {
                    true => self.graph.terms.word(args[2][0].bits),
                    false => self.constant_string(args[1][0])?.map(|text| text.len() as u64 + 1),
                };
                (needed.unwrap_or(u64::MAX >> (64 - self.graph.word)) <= room).then_some(stem)
            }
            (_, "strcspn") => self.constant_string(last)?.filter(Vec::is_empty).map(|_| "strlen"),
            _ => None,
        };
        let Some(plainer) = name.and_then(named) else { return Ok(known) };
        args.pop();
        Ok(plainer)
    }

    /// To free null is no event, and to free anything but a block is undefined.
    pub fn perform_library_call(
        &mut self,
        known: Known,
        request: Request,
    ) -> Step<(Value, quod_smt::bits::Term)> {
        let pointer = request.arguments[0].value[0];
        if known.0 != "free" {
            let (value, unwinds) = self.perform(request)?;
            if known.0 == "strlen" && self.side == SOURCE {
                self.describe_length(pointer, value[0])?;
            }
            if known.0 == "bcmp" && self.has_bcmp_for_memcmp() {
                return Ok(([self.without_order(value[0])].into(), unwinds));
            }
            return Ok((value, unwinds));
        }
        let null = self.graph.constant(0, self.graph.word);
        let is_null =
            self.graph.combine(&super::operations::compare(Sign::Unsigned, Orders::EQUAL), &[pointer, null]);
        let (twin, is_here) = self.sweep(super::sweep::Use::Passed, pointer);
        let is_surely_null = [self.graph.is_defined(is_null), is_null.bits];
        let ways = [
            self.graph.is_defined(pointer),
            self.graph.is_defined(twin),
            self.graph.terms.all(is_surely_null),
        ];
        let (is_fine, pointer) = (self.graph.terms.any(ways), if is_here { twin } else { pointer });
        self.require(is_fine, "that the pointer is defined");
        let (before, is_nonnull) = (self.state.clone(), self.graph.terms.is_nonzero(pointer.bits));
        self.state.guard = self.graph.terms.and(before.guard, is_nonnull);
        let is_block = self.graph.map_arms(pointer.object, &mut |graph, object| {
            Terms::bool(graph.object(object).is_none_or(|one| one.may_be_freed()))
        });
        self.require(is_block, "that what is freed is a block");
        self.perform(request)?;
        if self.side == SOURCE {
            let (left, context) = (
                self.graph.apply(
                    super::graph::Function::Limit,
                    self.graph.word,
                    &[self.state.epochs[0], pointer.object],
                ),
                self.context(),
            );
            let is_gone = self.graph.terms.is_zero(left);
            self.assume(context, is_gone);
        }
        let after = super::execute::State { guard: before.guard, ..self.state.clone() };
        self.state = self.merge(is_nonnull, &after, before);
        Ok(([].into(), Terms::FALSE))
    }

    /// The result of a function that is modelled on these arguments.
    pub fn library_call(
        &mut self,
        known: Known,
        instruction: &'a Instruction,
        args: &[Value],
    ) -> Step<Option<Value>> {
        let (first, ty) = (args[0][0], &instruction.ty);
        let op = match known.0.trim_end_matches(if known.1.starts_with('f') { "f" } else { "\0" }) {
            "memcpy" | "memmove" => {
                return self
                    .transfer(instruction, args, known.0 == "memmove")
                    .map(|()| Some(args[0].clone()));
            }
            "memset" => {
                let byte = self.resize(args[1][0], 8);
                return self.fill(instruction, first, byte, args[2][0]).map(|()| Some(args[0].clone()));
            }
            "free"
                if self.graph.terms.word(first.bits) == Some(0)
                    && self.graph.is_defined(first) == Terms::TRUE =>
            {
                return Ok(Some([].into()));
            }
            "free" => return Ok(self.release(first, Terms::TRUE).then(|| [].into())),
            "malloc" | "calloc" | "realloc" => return self.allocate(known.0, instruction, args),
            "abs" | "labs" | "llabs" => {
                return self.operate(&Op::Abs, Flags::STRICT, args, &instruction.operands, ty).map(Some);
            }
            "toascii" | "isascii" | "isdigit" | "ffs" => {
                return Ok(Some([self.on_character(known.0, first)].into()));
            }
            "fabs" => FloatOp::Abs,
            "copysign" => FloatOp::CopySign,
            "floor" => FloatOp::Integral(Rounding::Down),
            "ceil" => FloatOp::Integral(Rounding::Up),
            "trunc" => FloatOp::Integral(Rounding::TowardZero),
            "round" => FloatOp::Integral(Rounding::NearestAway),
            "rint" | "nearbyint" => FloatOp::Integral(Rounding::NearestEven),
            "fmin" => FloatOp::Min(OnNan::IgnoreQuiet),
            "fmax" => FloatOp::Max(OnNan::IgnoreQuiet),
            _ => return Ok(self.on_strings(known, instruction, args)?.map(|scalar| [scalar].into())),
        };
        // C leaves the order of the two zeros open.
        let flags = instruction.flags
            | if matches!(op, FloatOp::Min(_) | FloatOp::Max(_)) { Flags::NSZ } else { Flags::NONE };
        self.operate(&Op::Float(op), flags, args, &instruction.operands, ty).map(Some)
    }

    fn on_character(&mut self, name: &str, argument: Scalar) -> Scalar {
        use quod_llvm::op::Binary;
        let number = |this: &mut Self, value: i32| this.graph.constant(value, 32);
        let below = |this: &mut Self, start: i32, count: i32| {
            let (start, count) = (number(this, start), number(this, count));
            let moved = this.binary(Binary::Sub, Flags::NONE, argument, start);
            this.graph.combine(&super::operations::compare(Sign::Unsigned, Orders::LESS), &[moved, count])
        };
        let test = match name {
            "toascii" => {
                let mask = number(self, 127);
                return self.binary(Binary::And, Flags::NONE, argument, mask);
            }
            "isascii" => below(self, 0, 128),
            "isdigit" => below(self, 48, 10),
            _ => {
                let (is_zero, [zero, one]) = (below(self, 0, 1), [0, 1].map(|value| number(self, value)));
                let zeros =
                    self.graph.combine(&Kind::Integer(Op::TrailingZeros, Flags::NONE, 32), &[argument]);
                let position = self.binary(Binary::Add, Flags::NONE, zeros, one);
                return self.graph.combine(&Kind::Select, &[is_zero, zero, position]);
            }
        };
        self.resize(test, 32)
    }
}
