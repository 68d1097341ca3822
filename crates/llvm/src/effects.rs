//! What attributes promise that a function does to memory and to its pointer arguments.

use crate::{Argument, Attribute, Attributes, Call, Header, Type};

/// Whether memory may be read, and whether it may be written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ModRef {
    /// It may be read.
    pub reads: bool,
    /// It may be written.
    pub writes: bool,
}

impl ModRef {
    /// Both.
    pub const ANY: ModRef = ModRef { reads: true, writes: true };
    /// Neither.
    pub const NONE: ModRef = ModRef { reads: false, writes: false };

    fn named(name: &str) -> ModRef {
        ModRef { reads: name.starts_with("read"), writes: name.ends_with("write") }
    }

    /// What `readnone`, `readonly` and `writeonly` leave.
    pub fn of(attributes: &Attributes) -> ModRef {
        let lacks = |name| !attributes.has(name) && !attributes.has("readnone");
        ModRef { reads: lacks("writeonly"), writes: lacks("readonly") }
    }

    /// What both allow.
    pub fn meet(self, other: ModRef) -> ModRef {
        ModRef { reads: self.reads && other.reads, writes: self.writes && other.writes }
    }

    /// What either allows.
    pub fn join(self, other: ModRef) -> ModRef {
        ModRef { reads: self.reads || other.reads, writes: self.writes || other.writes }
    }

    /// Whether it allows a write, or else a read.
    pub fn allows(self, writes: bool) -> bool {
        if writes { self.writes } else { self.reads }
    }
}

/// The meaning of `memory(...)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Effects {
    /// What pointer arguments are based on.
    pub arguments: ModRef,
    /// What the module cannot reach, the target's state among it.
    pub inaccessible: ModRef,
    /// `errno`
    pub errno: ModRef,
    /// All the rest.
    pub other: ModRef,
}

impl Effects {
    /// The same for each kind of memory.
    pub const fn uniform(access: ModRef) -> Effects {
        Effects { arguments: access, inaccessible: access, errno: access, other: access }
    }

    /// Reads the text between the parentheses, without blanks.
    pub fn parse(text: &str) -> Effects {
        text.split(',').fold(Effects::uniform(ModRef::NONE), |all, part| match part.split_once(':') {
            None => Effects::uniform(ModRef::named(part)),
            Some(("argmem", access)) => Effects { arguments: ModRef::named(access), ..all },
            Some(("errnomem", access)) => Effects { errno: ModRef::named(access), ..all },
            Some(("inaccessiblemem", access)) => Effects { inaccessible: ModRef::named(access), ..all },
            Some((_, access)) => {
                Effects { inaccessible: all.inaccessible.join(ModRef::named(access)), ..all }
            }
        })
    }

    /// Those of a function or a call, also as LLVM wrote them before version 16.
    pub fn of(attributes: &Attributes) -> Effects {
        let limit = |one: &Attribute| match (one.name, &one.argument) {
            ("memory", Argument::Text(text)) => Some(Effects::parse(text)),
            ("argmemonly", _) => Some(Effects::parse("argmem:readwrite")),
            ("inaccessiblememonly", _) => Some(Effects::parse("inaccessiblemem:readwrite")),
            ("inaccessiblemem_or_argmemonly", _) => {
                Some(Effects::parse("argmem:readwrite,inaccessiblemem:readwrite"))
            }
            _ => None,
        };
        attributes.0.iter().filter_map(limit).fold(Effects::uniform(ModRef::of(attributes)), Effects::meet)
    }

    /// What both allow.
    pub fn meet(self, other: Effects) -> Effects {
        Effects {
            arguments: self.arguments.meet(other.arguments),
            inaccessible: self.inaccessible.meet(other.inaccessible),
            errno: self.errno.meet(other.errno),
            other: self.other.meet(other.other),
        }
    }

    /// What it may do to memory of any kind.
    pub fn overall(self) -> ModRef {
        self.arguments.join(self.inaccessible).join(self.errno).join(self.other)
    }
}

/// What of a pointer may outlive a call. A later component includes the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capture {
    /// 0 for nothing, 1 for whether it is null, 2 for all of it.
    pub address: u8,
    /// 0 for nothing, 1 for the right to read, 2 for the right to write too.
    pub provenance: u8,
}

impl Capture {
    /// What `captures(...)` allows other than through the result, and through the result.
    pub fn of(attributes: &Attributes) -> [Capture; 2] {
        let components = |text: &str| {
            let rank = |names: [&str; 2]| {
                names
                    .iter()
                    .rposition(|name| text.split(',').any(|one| one == *name))
                    .map_or(0, |at| at as u8 + 1)
            };
            Capture {
                address: rank(["address_is_null", "address"]),
                provenance: rank(["read_provenance", "provenance"]),
            }
        };
        match attributes.get("captures").map(|found| &found.argument) {
            _ if attributes.has("nocapture") => [Capture::default(); 2],
            Some(Argument::Text(text)) => {
                let (other, result) = text.split_once("ret:").unwrap_or((text, text));
                [components(other), components(result)]
            }
            _ => [Capture { address: 2, provenance: 2 }; 2],
        }
    }

    /// What both allow.
    pub fn meet(self, other: Capture) -> Capture {
        Capture {
            address: self.address.min(other.address),
            provenance: self.provenance.min(other.provenance),
        }
    }
}

/// What a call and the header of its callee promise together.
#[derive(Clone, Copy)]
pub struct CallSite<'m> {
    /// The call.
    pub call: &'m Call,
    /// The callee, if it is known and is called at its own type.
    pub callee: Option<&'m Header>,
}

impl<'m> CallSite<'m> {
    /// The attributes of the function.
    pub fn function(self) -> impl Iterator<Item = &'m Attributes> + Clone {
        [&self.call.attributes].into_iter().chain(self.callee.map(|header| &header.attributes))
    }

    /// Those of the result.
    pub fn result(self) -> impl Iterator<Item = &'m Attributes> + Clone {
        [&self.call.result].into_iter().chain(self.callee.map(|header| &header.result))
    }

    /// Those of an argument.
    pub fn argument(self, index: usize) -> impl Iterator<Item = &'m Attributes> + Clone {
        let declared = self.callee.and_then(|header| header.parameters.get(index));
        self.call.arguments.get(index).into_iter().chain(declared.map(|parameter| &parameter.attributes))
    }

    /// Whether the function has an attribute.
    pub fn has(self, name: &str) -> bool {
        self.function().any(|attributes| attributes.has(name))
    }

    /// Whether an argument has an attribute.
    pub fn argument_has(self, index: usize, name: &str) -> bool {
        self.argument(index).any(|attributes| attributes.has(name))
    }

    /// What the call may do to memory.
    pub fn effects(self) -> Effects {
        self.function().map(Effects::of).fold(Effects::uniform(ModRef::ANY), Effects::meet)
    }

    /// What it may do through an argument. One that is passed `byval` is only copied.
    pub fn access(self, index: usize) -> ModRef {
        match self.argument_has(index, "byval") {
            true => ModRef { reads: true, writes: false },
            false => self.argument(index).map(ModRef::of).fold(self.effects().arguments, ModRef::meet),
        }
    }

    /// What it may keep of an argument, as [`Capture::of`].
    pub fn capture(self, index: usize) -> [Capture; 2] {
        let all = self.argument(index).map(Capture::of).reduce(|a, b| [a[0].meet(b[0]), a[1].meet(b[1])]);
        all.filter(|_| !self.argument_has(index, "byval")).unwrap_or_default()
    }

    /// Whether its attributes are true of the intrinsic or the function of the C library that has this symbol. They may
    /// promise more than it keeps, and a model that takes no notice of them would miss that.
    pub fn suits_model(self, symbol: &str) -> bool {
        const NEVER: [&str; 6] =
            ["byval", "sret", "initializes", "dead_on_return", "dead_on_unwind", "writable"];
        let (signature, mentions) =
            (&self.call.signature, |parts: &[&str]| parts.iter().any(|part| symbol.contains(part)));
        let accesses = !symbol.starts_with("llvm.") || symbol.starts_with("llvm.mem");
        let (writes, allocates) =
            (mentions(&["cpy", "move", "memset", "strcat", "free"]), mentions(&["alloc"]));
        let gives_pointer = signature.result.is_pointer() && !allocates;
        let suits = |(index, ty): (usize, &Type)| {
            let (access, is_written, has) =
                (self.access(index), writes && index == 0, |name| self.argument_has(index, name));
            let may_read = access.reads || is_written && !mentions(&["strcat"]);
            (!has("returned") || is_written && gives_pointer && !mentions(&["stpcpy"]))
                && !NEVER.into_iter().any(has)
                && !(has("noalias") && mentions(&["move"]))
                && (!accesses || !ty.is_pointer() || may_read && (access.writes || !is_written))
                && (index > 0
                    || !gives_pointer
                    || self.capture(0)[1] == Capture { address: 2, provenance: 2 })
        };
        signature.parameters.iter().enumerate().all(suits)
            && (allocates || !self.result().any(|one| one.has("noalias")))
            && !["speculatable", "nocreateundeforpoison"].iter().any(|name| self.call.attributes.has(name))
    }
}
