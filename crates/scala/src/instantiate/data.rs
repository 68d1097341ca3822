//! The data types of the program: one for each class hierarchy or tuple, at each list of type arguments.

use quod_ir::{Constructor, CtorId, Data, DataId, Expr, ExprKind, Field, Op, Type};
use quod_report::Diagnostic;

use super::{Instantiator, MAX_INSTANCES_OF_ONE, MAX_TYPE_NAME_BYTES, runaway_types};
use crate::ast::{ClassKind, DefKind};
use crate::declarations::{ClassId, Implementation, is_plain_class};
use crate::error::Error;

impl Instantiator<'_> {
    pub(super) fn data(&mut self, root: Option<ClassId>, args: Vec<Type>) -> DataId {
        if let Some(&id) = self.data.get(&(root, args.clone())) {
            return id;
        }
        let id = DataId(self.program.data.len() as u32);
        self.data.insert((root, args.clone()), id);
        let classes = root.map(|root| &self.declarations[root].constructors);
        let first = self.program.constructors.len() as u32;
        let constructors: Vec<CtorId> =
            (first..first + classes.map_or(1, Vec::len) as u32).map(CtorId).collect();
        let mut names = self.names(&args);
        let too_large = names.len() > MAX_TYPE_NAME_BYTES;
        names.truncate(names.floor_char_boundary(MAX_TYPE_NAME_BYTES));
        let name = match root.map(|root| &self.declarations[root].ast.name.text) {
            Some(name) if args.is_empty() => name.clone(),
            Some(name) => format!("{name}[{names}]"),
            None => format!("({names})"),
        };
        self.program.data.push(Data {
            name,
            constructors: constructors.clone(),
            tuple: root.is_none(),
            recursive: false,
            open: root
                .and_then(|root| self.declarations.open_class(root))
                .map(|class| self.declarations[class].ast.name.text.clone()),
            widened: root.is_some_and(|root| self.declarations.widened.borrow().contains(&root)),
        });
        let bare = Constructor {
            name: String::new(),
            data: id,
            fields: vec![],
            singleton: false,
            public: true,
            members: vec![],
            has_identity: false,
        };
        self.program.constructors.extend(constructors.iter().map(|_| bare.clone()));
        let Some(root) = root else {
            let field =
                |(index, ty)| Field { name: format!("_{}", index + 1), ty, narrowed: None, is_cell: false };
            self.program[constructors[0]].fields = args.into_iter().enumerate().map(field).collect();
            return id;
        };
        let instances = self.data_instances.entry(root).or_default();
        *instances += 1;
        let span = self.declarations[root].ast.name.span;
        let flaw = if too_large || *instances > MAX_INSTANCES_OF_ONE {
            Some(runaway_types(span))
        } else if constructors.is_empty() {
            Some(Error::unsupported(span, "an abstract class or trait with no case class").diagnostic)
        } else {
            let mut described = self.declarations[root].constructors.iter().zip(constructors);
            described
                .try_for_each(|(&class, ctor)| self.describe(class, ctor, &args))
                .err()
                .map(|error| error.diagnostic)
        };
        self.flawed_data.extend(flaw.map(|flaw| (id, flaw)));
        id
    }

    fn describe(&mut self, class: ClassId, ctor: CtorId, args: &[Type]) -> crate::error::Result<()> {
        let declarations = self.declarations;
        let ast = declarations[class].ast;
        let singleton = ast.kind == ClassKind::Object;
        for (index, field) in ast.fields.iter().enumerate() {
            let ty = declarations.field_type(class, index)?;
            let ty = if field.modifiers.is_var { crate::types::Ty::Array(ty.into()) } else { ty };
            let field = Field {
                name: field.name.text.clone(),
                ty: self.ty(&ty, args),
                narrowed: self.narrowed(&ty, args),
                is_cell: field.modifiers.is_var,
            };
            self.program[ctor].fields.push(field);
        }
        let ancestors: Vec<ClassId> = declarations.ancestors(class).collect();
        for &def in ancestors.iter().rev().flat_map(|&ancestor| &declarations[ancestor].defs) {
            let member = &declarations[def];
            self.program[ctor].has_identity |= member.ast.modifiers.lazy;
            if !declarations.is_initialised(def) {
                continue;
            }
            let name = &member.ast.name;
            if member.ast.kind != DefKind::Statement
                && !declarations.members(class, &name.text).contains(&Implementation::Def(def))
            {
                return Err(Error::unsupported(name.span, "overriding a `val` that has a value"));
            }
            let function = self.function(def, args.to_vec());
            self.program[ctor].members.push(function);
            let mut between = ancestors
                .iter()
                .skip(1)
                .take_while(|&&ancestor| Some(ancestor) != member.class)
                .chain(&member.class);
            if singleton
                && member.class != Some(class)
                && between.any(|&ancestor| declarations[ancestor].ast.kind == ClassKind::Class)
            {
                self.before_singletons.push((ctor, function));
            }
        }
        let constructor = &mut self.program[ctor];
        (constructor.name, constructor.singleton, constructor.public) =
            (declarations.constructor_name(class), singleton, declarations[class].public);
        if is_plain_class(ast) {
            constructor.name = if declarations.is_library_class(class) {
                format!("{}.from", constructor.name)
            } else {
                format!("new {}", constructor.name)
            };
        }
        Ok(())
    }

    /// `==` on a class that is no case class is identity, and on a `Vector` it looks into the array.
    pub(super) fn refuse_compared_instances(&mut self) {
        let declarations = self.declarations;
        let is_plain = |root: ClassId| {
            declarations[root].constructors.iter().any(|&it| is_plain_class(declarations[it].ast))
        };
        let plain: Vec<DataId> =
            self.data.iter().filter(|((root, _), _)| root.is_some_and(is_plain)).map(|it| *it.1).collect();
        for id in self.program.function_ids().filter(|_| !plain.is_empty()) {
            let (program, mut found) = (&self.program, None);
            let may_hold = |side: &Expr| {
                let is_bare = matches!(&side.kind, ExprKind::Op(Op::Construct(ctor), fields) if fields.is_empty() && !program[*ctor].name.starts_with("new "));
                !is_bare && program.data_within(&side.ty).iter().any(|data| plain.contains(data))
            };
            for root in program[id].exprs() {
                root.walk(&mut |expr| {
                    let compares = matches!(&expr.kind, ExprKind::Op(Op::Compare(_), sides) if sides.iter().all(may_hold));
                    found = found.or(compares.then_some(expr.span));
                });
            }
            if let Some(span) = found {
                let error = Error::unsupported(
                    span,
                    "`==` on values that hold a `Vector`, or a class that is no case class,",
                );
                crate::initialisation::refuse(&mut self.program, id, error);
            }
        }
    }

    /// Equal objects have `val` members of their own, so if those can have an identity, their owners do.
    pub(super) fn spread_identities(&mut self) {
        let program = &mut self.program;
        while program.constructors.iter().any(|constructor| constructor.has_identity) {
            let has_identity = |ty: &Type| {
                let within = program.data_within(ty);
                let is_closure = |ty: &Type| matches!(ty, Type::Function(_));
                is_closure(ty)
                    || within.iter().any(|&data| {
                        program.field_types(data).any(is_closure)
                            || program[data].constructors.iter().any(|&ctor| program[ctor].has_identity)
                    })
            };
            let gains = |constructor: &Constructor| {
                !constructor.has_identity
                    && constructor.members.iter().any(|&member| has_identity(program[member].result_type()))
            };
            let Some(index) = program.constructors.iter().position(gains) else { return };
            program.constructors[index].has_identity = true;
        }
    }

    /// Data is finite if all its fields are, so peel off what is known to be finite.
    pub(super) fn mark_recursive_data(&mut self) {
        let ids = (0..self.program.data.len() as u32).map(DataId);
        let mut holders = vec![vec![]; ids.len()];
        let mut undecided_fields = vec![0; ids.len()];
        for id in ids.clone() {
            for ty in self.program.field_types(id) {
                if let Type::Data(held) = ty {
                    holders[held.index()].push(id);
                    undecided_fields[id.index()] += 1;
                }
            }
        }
        let mut finite: Vec<DataId> = ids.filter(|id| undecided_fields[id.index()] == 0).collect();
        while let Some(id) = finite.pop() {
            for &holder in &holders[id.index()] {
                undecided_fields[holder.index()] -= 1;
                finite.extend((undecided_fields[holder.index()] == 0).then_some(holder));
            }
        }
        self.program.data.iter_mut().zip(undecided_fields).for_each(|(data, left)| data.recursive = left > 0);
    }

    fn flaw_within(&self, ty: &Type, seen: &mut rustc_hash::FxHashSet<Type>) -> Option<Diagnostic> {
        match ty {
            _ if !seen.insert(ty.clone()) => None,
            Type::Data(id) => self
                .flawed_data
                .get(id)
                .cloned()
                .or_else(|| self.program.field_types(*id).find_map(|ty| self.flaw_within(ty, seen))),
            Type::Function(signature) => {
                signature.params.iter().chain([&signature.result]).find_map(|ty| self.flaw_within(ty, seen))
            }
            Type::Array(element) => self.flaw_within(element, seen),
            _ => None,
        }
    }

    pub(super) fn spoil_users_of_flawed_data(&mut self) {
        for id in self.program.function_ids() {
            let function = &self.program[id];
            let mut types: Vec<&Type> = function.variables.iter().map(|variable| &variable.ty).collect();
            function.exprs().for_each(|expr| expr.walk(&mut |expr| types.push(&expr.ty)));
            let mut seen = Default::default();
            if let Some(flaw) = types.into_iter().find_map(|ty| self.flaw_within(ty, &mut seen)) {
                let function = &mut self.program[id];
                (function.body, function.requires, function.ensures, function.decreases) =
                    (None, vec![], vec![], vec![]);
                function.unsupported = Some(flaw);
            }
        }
    }
}
