//! Makes a lifted program look like a lowered one: its floats get their decimals, a switch becomes branches, and its
//! tests are observed and its rounds counted if that is asked for.

use quod_cfg::{
    Arithmetic, BlockId, Builder, Comparison, Constant, Function, FunctionId, Instruction, IntType, Literal,
    Liveness, Op, Operand, Operation, Program, SlotId, Type, Way,
};

use super::decimals::find_decimal;
use super::{Author, Native, library, printing};
use crate::discrete::Layout;
use crate::{Options, Scheduler};

pub struct Prepared {
    pub program: Program,
    /// Has no parameters, and gives `unit`.
    pub entry: FunctionId,
    pub is_real: bool,
    pub chooses: bool,
    pub flips: bool,
}

pub fn prepare(native: &Native, options: &Options) -> Prepared {
    let mut program = native.program.clone();
    let calls =
        |name: &str| program.functions.iter().any(|function| function.is_external && function.name == name);
    let (chooses, flips) = (calls("quod_nondet"), calls("quod_flip") || calls("quod_chance"));
    let (is_real, idle) =
        (library::is_real(&program), Vec::from_iter(program.functions.iter().map(library::is_idle)));
    program.functions.iter_mut().flat_map(|function| &mut function.constants).for_each(find_decimal);
    library::link(&mut program, native, is_real);
    for (index, function) in program.functions.iter_mut().enumerate() {
        let author = native.authors.get(index).filter(|_| !function.is_external).unwrap_or(&Author::Quod);
        let rewriter = Rewriter {
            builder: Builder::new(Function { blocks: vec![], ..function.clone() }),
            observes: chooses && options.scheduler == Scheduler::Tree && *author == Author::User,
            loops: vec![],
        };
        *function =
            rewriter.finish(function, options.unroll.is_some() && *author == Author::User, &idle, native);
        if *author != Author::User {
            function.blocks.iter_mut().flat_map(|block| &mut block.code).for_each(|it| it.span = native.span);
        }
    }
    let (span, component) = (native.span, usize::MAX);
    let mut builder =
        Builder::new(Function { span, component, results: vec![Type::Unit], ..Function::default() });
    let unit = builder.constant(Constant::Literal(Type::Unit, Literal::Unit));
    builder.act(Operation::BeginBody);
    builder.act(Op::Call(native.start).into());
    builder.emit(None, Operation::Return, [unit]);
    program.functions.push(builder.finish());
    Prepared { entry: FunctionId(program.functions.len() as u32 - 1), program, is_real, chooses, flips }
}

struct Rewriter {
    builder: Builder,
    observes: bool,
    /// Those whose rounds are counted: the blocks, with the head first, and the count of its jumps back.
    loops: Vec<(Vec<BlockId>, SlotId)>,
}

impl Rewriter {
    /// `idle` tells by function whether its result is unknown.
    fn finish(
        mut self,
        function: &Function,
        counts_rounds: bool,
        idle: &[bool],
        native: &Native,
    ) -> Function {
        function.blocks[1..].iter().for_each(|_| _ = self.builder.block());
        if counts_rounds {
            let Layout { order, loops } = Layout::of(function);
            let with_count = |blocks| (Vec::from(&order[blocks]), self.builder.slot("", Type::bits(64)));
            self.loops = loops.into_iter().map(with_count).collect();
        }
        let mut liveness = None;
        for block in function.block_ids() {
            self.builder.switch_to(block);
            for (index, instruction) in (1..).zip(&function[block].code) {
                self.builder.span = instruction.span;
                self.add(block, instruction.clone());
                if instruction.callee().is_some_and(|callee| idle.get(callee.index()) == Some(&true)) {
                    printing::add_reads(&mut self.builder, instruction, native);
                    let after = quod_cfg::Position { block, index };
                    let live =
                        liveness.get_or_insert_with(|| Liveness::new(function)).before(function, after);
                    if instruction.results.iter().any(|slot| live.contains(slot)) {
                        self.builder.act(Operation::Opaque("the result of writing to a stream".into()));
                    }
                }
            }
        }
        self.builder.finish()
    }

    fn add(&mut self, block: BlockId, instruction: Instruction) {
        match instruction.operation {
            Operation::Jump(to) | Operation::Landing([to, _]) => return self.cross(block, to, None),
            Operation::Branch(both) => {
                let sides = [0, 1].map(|side| (both[side], Way::If(side == 0)));
                return self.branch(block, instruction.operands[0], sides[0], sides[1]);
            }
            // clang makes no branch of a `?:` between constants, and calls its value `cond`.
            Operation::Select
                if self.observes
                    && instruction
                        .results
                        .iter()
                        .any(|it| self.builder.function[it].name.starts_with("cond")) =>
            {
                let [yes, no, after] = [(); 3].map(|()| self.builder.block());
                self.builder.emit(None, Operation::Branch([yes, no]), [instruction.operands[0]]);
                for side in [yes, no] {
                    self.builder.switch_to(side);
                    self.builder.act(Operation::Observe(Way::If(side == yes)));
                    self.builder.act(Operation::Jump(after));
                }
                self.builder.switch_to(after);
            }
            Operation::Switch(ref targets) => {
                for (case, (&to, &value)) in targets.iter().zip(&instruction.operands).enumerate().skip(1) {
                    let (is_it, [yes, no]) =
                        (self.builder.slot("", Type::Bool), [(); 2].map(|()| self.builder.block()));
                    self.builder.emit(
                        is_it,
                        Op::Compare(Comparison::Equal),
                        [instruction.operands[0], value],
                    );
                    self.builder.emit(None, Operation::Branch([yes, no]), [is_it.into()]);
                    self.builder.switch_to(yes);
                    // Values that share a block are one case.
                    let first = targets.iter().position(|&other| other == to).unwrap_or(case);
                    self.cross(block, to, Some(Way::Case(first.checked_sub(1).unwrap_or(targets.len() - 1))));
                    self.builder.switch_to(no);
                }
                return self.cross(block, targets[0], Some(Way::Case(targets.len() - 1)));
            }
            _ => {}
        }
        *self.builder.act(Operation::Pay) = instruction;
    }

    fn branch(&mut self, from: BlockId, condition: Operand, yes: (BlockId, Way), no: (BlockId, Way)) {
        let has_work = self.observes || !self.loops.is_empty();
        let blocks = [yes, no].map(|side| if has_work { self.builder.block() } else { side.0 });
        self.builder.emit(None, Operation::Branch(blocks), [condition]);
        for (block, (to, way)) in blocks.into_iter().zip([yes, no]).filter(|_| has_work) {
            self.builder.switch_to(block);
            self.cross(from, to, Some(way));
        }
    }

    fn cross(&mut self, from: BlockId, to: BlockId, way: Option<Way>) {
        if let Some(way) = way.filter(|_| self.observes) {
            self.builder.act(Operation::Observe(way));
        }
        for (blocks, rounds) in self.loops.iter().filter(|it| it.0.contains(&to)) {
            let number = self.builder.constant(Constant::int(IntType::I64, blocks.contains(&from)));
            if !blocks.contains(&from) {
                self.builder.emit(*rounds, Operation::Copy, [number]);
            } else if blocks[0] == to {
                self.builder.emit(*rounds, Op::Arithmetic(Arithmetic::Add), [(*rounds).into(), number]);
                self.builder.emit(None, Operation::Observe(Way::While(true)), [(*rounds).into()]);
            }
        }
        self.builder.act(Operation::Jump(to));
    }
}
