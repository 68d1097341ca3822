//! Makes a function's inputs, and gives them the names that the source has for them.

use quod_cfg::{AliasClassId, Borrow, Field, FunctionId, LayoutId, Sign, SlotId, StaticId, Type};

use crate::{Access, Analyser, Element, Input, Object};

/// Of pointers from a parameter to a cell.
pub const MAX_DEPTH: usize = 4;

pub fn size(name: String, access: Access) -> Input {
    Input { name, access, ty: Type::bits(64), sign: Sign::Unsigned, target: None, shares: false, start: None }
}

/// The name of the end of a sequence, from that of its length.
fn address(length: &str) -> String {
    format!("{}.end", length.rsplit_once('.').map_or(length, |parts| parts.0))
}

impl Analyser<'_> {
    /// Its parameters, and whatever its contract mentions. Fails with a name that stands for nothing.
    pub(crate) fn first_inputs(&self, function: FunctionId) -> Result<Vec<Input>, String> {
        let (code, mut inputs) = (&self.program[function], vec![]);
        for (index, slot) in code.slots[..code.params].iter().enumerate() {
            let field =
                self.types.params.get(function.index()).and_then(|params| params.get(index)?.as_ref());
            let usual = if slot.ty == Type::bits(32) { Sign::Signed } else { Sign::Unsigned };
            let name = if slot.name.starts_with(char::is_alphabetic) {
                slot.name.to_string()
            } else {
                format!("register{}", index + 1)
            };
            let (name, sign) = field.map_or((name, usual), |field| (field.name.clone(), field.sign));
            let (access, target) =
                (Access::Param(SlotId(index as u32)), field.and_then(|field| field.target));
            let shares = field.is_some_and(|field| field.borrow == Borrow::Shared);
            // An iterator that is passed by value has its start in the parameter before its end.
            let start = field.and_then(|field| field.start).and(index.checked_sub(1)).and_then(|before| {
                let first = self.types.params[function.index()][before].as_ref()?;
                let known =
                    inputs.iter().find(|it: &&Input| it.access == Access::Param(SlotId(before as u32)));
                known.filter(|_| Some(first.offset) == field.and_then(|it| it.start)).cloned().map(Box::new)
            });
            let name = if start.is_none() && field.is_some_and(|it| it.start.is_some()) {
                address(&name)
            } else {
                name
            };
            self.add_input(&mut inputs, Input { name, access, ty: slot.ty, sign, target, shares, start });
        }
        for name in self.contracts.get(&function).map(|contract| contract.names()).unwrap_or_default() {
            self.find_input(&mut inputs, name).then_some(()).ok_or(name)?;
        }
        Ok(inputs)
    }

    /// With the sizes of what it points to. Gives its number.
    pub(crate) fn add_input(&self, inputs: &mut Vec<Input>, mut input: Input) -> usize {
        if let Some(start) = input.start.take() {
            let is_it = |known: &Input| match (known.access, start.access) {
                (Access::Field(a, first, _), Access::Field(b, second, _)) => (a, first) == (b, second),
                (a, b) => a == b,
            };
            let first = inputs.iter().position(is_it).unwrap_or_else(|| self.add_input(inputs, *start));
            let (end, length) = (inputs.len(), input.name.clone());
            inputs.push(Input { name: address(&length), ..input });
            let has_stride = self.stride(&inputs[first]).is_some();
            inputs.extend(has_stride.then(|| size(length, Access::Count([first, end]))));
            return end;
        }
        let index = inputs.len();
        let (object, name) = (Object::Input(inputs.len()), input.name.clone());
        let (is_pointer, has_links) =
            (input.ty == Type::Pointer, input.target.is_some_and(|it| !self.links[it.index()].is_empty()));
        inputs.push(input);
        inputs.extend(is_pointer.then(|| size(format!("extent({name})"), Access::Extent(object))));
        inputs.extend(has_links.then(|| size(format!("nodes({name})"), Access::Nodes(object))));
        index
    }

    /// The bytes of what an input points to.
    pub(crate) fn stride(&self, input: &Input) -> Option<i128> {
        let size = self.types[input.target.filter(|_| input.ty == Type::Pointer)?].size;
        Some(size.into()).filter(|size| (1..=crate::forms::MAX_FACTOR).contains(size))
    }

    /// Adds the input with a name, and the pointers on the way to it. Whether there is one.
    fn find_input(&self, inputs: &mut Vec<Input>, name: &str) -> bool {
        let statics = (0..self.types.statics.len() as u32).map(|id| Object::Static(StaticId(id)));
        let mut open: Vec<(Object, usize)> =
            statics.chain((0..inputs.len()).map(Object::Input)).map(|object| (object, 0)).collect();
        while let Some((object, depth)) =
            open.pop().filter(|_| !inputs.iter().any(|it| it.name == name && it.ty != Type::Pointer))
        {
            let (Some(layout), any) = (self.layout_of(inputs, object), AliasClassId(0)) else { continue };
            let mut candidates = vec![self.length_input(inputs, object)];
            for field in &self.types[layout].fields {
                let ty = if field.target.is_some() {
                    Type::Pointer
                } else {
                    Type::bits(8 * field.size.max(1) as u32)
                };
                let element = Element {
                    stride: self.types[layout].size.into(),
                    offset: field.offset.into(),
                    size: field.size,
                    sign: field.sign,
                };
                candidates.push(self.field_input(inputs, object, field.offset.into(), ty, any));
                candidates.extend(
                    self.largest_input(inputs, object, element, ty, any).filter(|_| ty != Type::Pointer),
                );
            }
            for input in candidates {
                let leads_there = input.ty == Type::Pointer
                    && depth < MAX_DEPTH
                    && name.contains(input.name.trim_start_matches('*'));
                if (input.name == name || leads_there)
                    && inputs.iter().all(|known| known.access != input.access)
                {
                    open.push((Object::Input(self.add_input(inputs, input)), depth + 1));
                }
            }
        }
        inputs.iter().any(|input| input.name == name)
    }

    fn layout_of(&self, inputs: &[Input], object: Object) -> Option<LayoutId> {
        match object {
            Object::Input(index) => inputs[index].target,
            Object::Static(id) => Some(self.types.statics.get(id.index())?.as_ref()?.1),
        }
    }

    fn name_of(&self, inputs: &[Input], object: Object) -> String {
        match object {
            Object::Input(index) => inputs[index].name.clone(),
            Object::Static(id) if let Some(Some((name, _))) = self.types.statics.get(id.index()) => {
                let is_of_a_name = |letter: char| letter.is_alphanumeric() || letter == '_';
                let hides = |it: &Input| {
                    matches!(it.access, Access::Param(_))
                        && it.name.split(|it| !is_of_a_name(it)).any(|word| word == name)
                };
                let namesakes = self
                    .types
                    .statics
                    .iter()
                    .enumerate()
                    .filter(|it| it.1.as_ref().is_some_and(|it| it.0 == *name));
                match namesakes.map(|it| it.0).collect::<Vec<_>>() {
                    all if all.len() > 1 => format!("{name}#{}", all.partition_point(|&it| it <= id.index())),
                    _ if inputs.iter().any(hides) => format!("::{name}"),
                    _ => name.clone(),
                }
            }
            Object::Static(id) => self.program[id].name.clone(),
        }
    }

    fn field_of(&self, inputs: &[Input], object: Object, offset: i128, ty: Type) -> Option<&Field> {
        self.types[self.layout_of(inputs, object)?].field(offset.try_into().ok()?, self.program.size_of(ty)?)
    }

    pub(crate) fn field_input(
        &self,
        inputs: &[Input],
        object: Object,
        offset: i128,
        ty: Type,
        class: AliasClassId,
    ) -> Input {
        let (outer, field) = (self.name_of(inputs, object), self.field_of(inputs, object, offset, ty));
        let end = offset + i128::from(self.program.size_of(ty).unwrap_or(0));
        let name = match field {
            None => format!("{outer}.bytes[{offset}..{end}]"),
            Some(field) if outer.starts_with('*') && field.name.starts_with("{}") => {
                field.name.replace("{}", &format!("({outer})"))
            }
            Some(field) => field.name.replace("{}", &outer),
        };
        let (sign, target) = field.map_or((Sign::Unsigned, None), |field| (field.sign, field.target));
        let is_shared = matches!(object, Object::Input(index) if inputs[index].shares);
        let shares = field.is_some_and(|field| field.shares(is_shared));
        let start = field.and_then(|field| field.start);
        let name = if start.is_some() && ty != Type::Pointer { address(&name) } else { name };
        let start = start
            .filter(|_| ty == Type::Pointer)
            .map(|start| self.field_input(inputs, object, start.into(), ty, AliasClassId(0)).into());
        Input { name, access: Access::Field(object, offset, class), ty, sign, target, shares, start }
    }

    pub(crate) fn length_input(&self, inputs: &[Input], object: Object) -> Input {
        size(format!("strlen({})", self.name_of(inputs, object)), Access::Length(object))
    }

    pub(crate) fn largest_input(
        &self,
        inputs: &[Input],
        object: Object,
        element: Element,
        ty: Type,
        class: AliasClassId,
    ) -> Option<Input> {
        let field = self
            .field_of(inputs, object, element.offset, ty)?
            .name
            .replace("*{}", "{}")
            .replace("{}[0]", "{}")
            .replace("{}->", "{}.");
        let name =
            format!("largest({})", field.replace("{}", &format!("{}[_]", self.name_of(inputs, object))));
        Some(Input { ty, ..size(name, Access::Largest(object, element, class)) })
    }
}
