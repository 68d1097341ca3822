//! Calls: expanded, or left as a step to another relation.

use quod_ir::{
    Charge, Comparison, Expr, ExprKind, FunctionId, FunctionKind, LIBRARY_MODULE, Literal, Op, Type,
};
use quod_its::Poly;
use quod_math::Int;
use quod_report::Span;

use super::values::{Maker, Value};
use super::{Explored, Explorer, Outcomes, State, unsupported};
use crate::Unknown;
use crate::claims::Claim;
use crate::relation::{Call, Change, Code, KeyPart, Shape, Step};

const DEEPEST_EXPANSION: usize = 40;

impl<'p> Explorer<'_, 'p> {
    pub(super) fn function_relation(&mut self, mut state: State, shapes: &[Shape]) -> Explored<()> {
        let function = self.function();
        let args = self.parameters(&mut state, shapes);
        if function.kind == FunctionKind::Memoized {
            let part = |(arg, &param): (&Value, _)| match arg {
                Value::Int { exact, .. } => {
                    KeyPart::Number(exact.as_variable().map_or(0, |var| var.index() as usize))
                }
                // No proper part of it has its type.
                Value::Sealed(sealed) if !self.program[sealed.data].recursive => KeyPart::Data(Poly::ONE),
                Value::Sealed(_) => KeyPart::Data(self.nodes(&mut state, arg, &function[param].ty)),
                _ => KeyPart::Other,
            };
            self.relation.key = Some(args.iter().zip(&function.params).map(part).collect());
        }
        self.declare_outputs(&state, &[function.result_type()]);
        for (mut state, value) in self.body(state, args)? {
            let mut outputs = vec![];
            self.flatten(&mut state, &value, function.result_type(), &Shape::Any, 0, &mut outputs);
            self.finish(&state, Some(outputs));
        }
        Ok(())
    }

    pub(super) fn entry_relation(
        &mut self,
        mut state: State,
        shapes: &[Shape],
        clause: Option<usize>,
    ) -> Explored<()> {
        let (function, id) = (self.function(), self.stack[0].0);
        let args = self.parameters(&mut state, shapes);
        function
            .params
            .iter()
            .zip(&args)
            .for_each(|(param, arg)| state.variables[param.index()] = arg.clone());
        let claim = clause.and_then(|index| Claim::read(self.program, function, &function.ensures[index]));
        let mut states = vec![];
        for mut state in self.contract(state, &function.requires)? {
            state.push(Step::Admitted);
            states.push((state, vec![]));
        }
        self.is_free = true;
        for term in claim.iter().flat_map(|claim| &claim.terms) {
            for (state, earlier) in std::mem::take(&mut states) {
                for (mut state, value) in self.evaluate(state, term.expr)? {
                    let value = self.settle(&mut state, &value, &term.expr.ty, term.expr.span);
                    states.push((state, earlier.iter().cloned().chain([value]).collect()));
                }
            }
        }
        self.is_free = false;
        for (mut state, terms) in states {
            state.push(Step::Terms(terms));
            let types: Vec<&Type> = function.params.iter().map(|&param| &function[param].ty).collect();
            self.emit(
                &mut state,
                Code::Function(id),
                &args,
                &types,
                &[function.result_type()],
                function.span,
            );
            self.finish(&state, Some(vec![]));
        }
        Ok(())
    }

    fn parameters(&mut self, state: &mut State, shapes: &[Shape]) -> Vec<Value> {
        let function = self.function();
        let each = function.params.iter().zip(shapes).enumerate().map(|(position, (&param, shape))| {
            // Captured variables come first, and what is declared later may hide them.
            let own = &function[param].name;
            let hiders =
                function.params[position + 1..].iter().filter(|&&later| function[later].name == *own);
            let name = hiders.fold(own.clone(), |name, _| format!("outer({name})"));
            self.parameter(state, position, &name, &function[param].ty, shape)
        });
        each.collect()
    }

    /// Gives how many each type has.
    pub(super) fn declare_outputs(&mut self, state: &State, types: &[&Type]) -> Vec<usize> {
        let each = types.iter().map(|ty| {
            let mut maker = Maker::default();
            self.make(&mut state.clone(), ty, &Shape::Any, "", 0, &mut maker);
            self.relation.outputs.extend(maker.made.iter().map(|made| made.1.clone()));
            maker.made.len()
        });
        each.collect()
    }

    /// Runs the innermost function.
    fn body(&mut self, mut state: State, args: Vec<Value>) -> Explored<Outcomes> {
        let function = self.function();
        if let Some(why) = &function.unsupported {
            return Err(Unknown::Unsupported(why.clone()));
        }
        state.variables = vec![Value::Unknown; function.variables.len()];
        function.params.iter().zip(args).for_each(|(param, arg)| state.variables[param.index()] = arg);
        let (outer, mut outcomes) = (std::mem::take(&mut self.returns), vec![]);
        for state in self.contract(state, &function.requires)? {
            outcomes.extend(match &function.body {
                Some(body) => self.evaluate(state, body)?,
                None => self.external(state)?,
            });
        }
        outcomes.extend(std::mem::replace(&mut self.returns, outer));
        if self.engine.variant.is_strict && function.module != LIBRARY_MODULE {
            for clause in function
                .ensures
                .iter()
                .filter(|clause| clause.resources().is_empty() && clause.holes().is_empty())
            {
                for (mut state, value) in std::mem::take(&mut outcomes) {
                    state.variables[function.result.index()] = value.clone();
                    let passed = self.contract(state, std::slice::from_ref(clause))?;
                    outcomes.extend(passed.into_iter().map(|state| (state, value.clone())));
                }
            }
        }
        Ok(outcomes)
    }

    /// It costs what its contract says, if that is a plain number.
    fn external(&mut self, mut state: State) -> Explored<Outcomes> {
        let function = self.function();
        let limit = function.ensures.iter().find_map(|clause| match &clause.kind {
            ExprKind::Op(Op::Compare(Comparison::LessOrEqual), sides) => {
                match (&sides[0].kind, &sides[1].kind) {
                    (ExprKind::Resource(resource), ExprKind::Literal(Literal::Int(limit)))
                        if *resource == self.engine.resource =>
                    {
                        Some(Int::from(limit.clone()).max(0.into()))
                    }
                    _ => None,
                }
            }
            _ => None,
        });
        let Some(limit) = limit else {
            return unsupported(function.span, "an external function whose cost is not a stated number");
        };
        if !self.is_free {
            state.cost = &state.cost + &limit.into();
        }
        Ok(self.any(state, function.result_type()).into_iter().collect())
    }

    fn is_expanded(&self, callee: FunctionId) -> bool {
        let (inlining, open) = (&self.engine.inlining, self.stack.iter().filter(|it| it.0 == callee).count());
        let is_own = self.relation.code == Code::Function(callee);
        let is_unrolled = self.engine.variant.unrolls
            && inlining.is_head[callee.index()]
            && self.program[callee].kind != FunctionKind::Memoized
            && self.program[callee].module != LIBRARY_MODULE
            && open <= usize::from(is_own);
        self.stack.len() < DEEPEST_EXPANSION
            && (is_unrolled || open == 0 && inlining.is_expanded[callee.index()])
    }

    /// `written` are the arguments, if the call is a plain one.
    pub(super) fn call(
        &mut self,
        mut state: State,
        id: FunctionId,
        args: Vec<Value>,
        written: Option<&[Expr]>,
        span: Span,
    ) -> Explored<Outcomes> {
        let (callee, engine) = (&self.program[id], self.engine);
        if callee.kind == FunctionKind::Memoized {
            let dearer = [Charge::CacheHit, Charge::CacheMiss]
                .into_iter()
                .max_by_key(|&it| engine.costs.amount(engine.resource, it));
            dearer.into_iter().for_each(|charge| self.pay(&mut state, charge));
        }
        if self.is_expanded(id) {
            let variables = std::mem::take(&mut state.variables);
            self.stack.push((id, span));
            let mut outcomes = self.body(state, args)?;
            self.stack.pop();
            outcomes.iter_mut().for_each(|outcome| outcome.0.variables = variables.clone());
            return Ok(outcomes);
        }
        // Only the sizes in a contract tell anything.
        let is_idle = !matches!(callee.result_type(), Type::Int(_))
            && !matches!(self.relation.code, Code::Entry(_, Some(_)));
        if self.is_free && is_idle && !engine.variant.is_strict {
            return Ok(self.any(state, callee.result_type()).into_iter().collect());
        }
        let types: Vec<&Type> = callee.params.iter().map(|&param| &callee[param].ty).collect();
        let result =
            self.emit(&mut state, Code::Function(id), &args, &types, &[callee.result_type()], span).remove(0);
        if self.relation.key.is_some() && self.relation.code == Code::Function(id) {
            let change =
                |(position, arg): (usize, &Value)| match (arg, written.map(|all| &all[position].kind)) {
                    (_, Some(ExprKind::Var(var)))
                        if self.stack.len() == 1 && *var == callee.params[position] =>
                    {
                        Change::Same
                    }
                    (Value::Sealed(sealed), _) if sealed.origin == Some(position) => Change::Part,
                    _ => Change::Other,
                };
            if let Some(Step::Call(call)) = state.steps.last_mut().map(std::rc::Rc::make_mut) {
                call.changes = args.iter().enumerate().map(change).collect();
            }
        }
        Ok(vec![(state, result)])
    }

    /// Adds a call as the last step, and gives its results.
    pub(super) fn emit(
        &mut self,
        state: &mut State,
        code: Code,
        args: &[Value],
        types: &[&Type],
        results: &[&Type],
        span: Span,
    ) -> Vec<Value> {
        let (shapes, mut flat): (Vec<Shape>, _) = (args.iter().map(|arg| arg.shape(0)).collect(), vec![]);
        for ((arg, ty), shape) in args.iter().zip(types).zip(&shapes) {
            self.flatten(state, arg, ty, shape, 0, &mut flat);
        }
        let mut maker = Maker::default();
        let values = results.iter().map(|ty| self.make(state, ty, &Shape::Any, "", 0, &mut maker)).collect();
        let named = if let Code::Function(id) = code { Some(id) } else { None };
        let places = self.stack[1..].iter().map(|&(id, span)| (Some(id), span)).chain([(named, span)]);
        let is_users =
            |(caller, _): &(&(FunctionId, Span), _)| self.program[caller.0].module != LIBRARY_MODULE;
        let (named, span) =
            self.stack.iter().zip(places).filter(is_users).last().map_or((named, span), |it| it.1);
        state.push(Step::Call(Call {
            callee: self.engine.relation_id(code, shapes),
            args: flat,
            results: maker.made.into_iter().map(|made| made.0).collect(),
            spent: state.cost.clone(),
            is_free: self.is_free,
            changes: vec![],
            span,
            named,
        }));
        values
    }

    /// A closure that is not known is any of its type, with any captured values, or else one from outside.
    pub(super) fn apply(
        &mut self,
        state: State,
        mut args: Vec<Value>,
        ty: &Type,
        expr: &Expr,
    ) -> Explored<Outcomes> {
        let (program, mut outcomes) = (self.program, vec![]);
        match args.remove(0) {
            Value::Closure(lambda, captured) => {
                return self.call(state, lambda, [&captured, &args[..]].concat(), None, expr.span);
            }
            Value::Supplied => {}
            _ => {
                for &lambda in self.engine.graph.targets(ty) {
                    let (function, mut state) = (&program[lambda], state.clone());
                    let captured = function.params[..function.captured()]
                        .iter()
                        .map(|&it| self.fresh(&mut state, &function[it].ty));
                    let all = captured.chain(args.iter().cloned()).collect();
                    outcomes.extend(self.call(state, lambda, all, None, expr.span)?);
                }
            }
        }
        self.relation.calls_supplied |= !self.is_free;
        outcomes.extend(self.any(state, &expr.ty));
        Ok(outcomes)
    }
}

impl Value {
    /// The number, if it has been settled.
    pub(super) fn number(&self) -> &Poly {
        match self {
            Value::Int { exact, may_wrap: false } => exact,
            _ => unreachable!("it is settled"),
        }
    }
}
