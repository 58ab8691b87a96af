//! A small vocabulary for writing kernels in CubeCL's intermediate form.
//!
//! The formula is only known at run time, so kernels are built at run time too. Nothing here is
//! generic over the runtime or the float type, which also keeps users' builds short.

use cubecl::ir::{
    Arithmetic, AtomicOp, BinaryOperator, Bitwise, Branch, Builtin, Comparison, ConstantValue,
    ElemType, FloatKind, FmaOperator, If, IndexAssignOperator, IndexOperator, Instruction, IntKind,
    ManagedVariable, Operation, Operator, RangeLoop, Scope, Select, StorageType, Synchronization,
    Type, UIntKind, UnaryOperator, Variable, VectorInitOperator,
};
use cubecl::prelude::{AddressType, CubeDim, KernelBuilder, KernelDefinition, KernelSettings};

use crate::Precision;

/// Threads in a group.
pub(super) const GROUP: u32 = 128;
/// The widest load.
pub(super) const VECTOR_BYTES: usize = 16;
pub(super) const WORD: ElemType = ElemType::UInt(UIntKind::U32);
pub(super) const SIGNED: ElemType = ElemType::Int(IntKind::I32);

fn float_type(precision: Precision) -> ElemType {
    ElemType::Float(if precision == Precision::F64 { FloatKind::F64 } else { FloatKind::F32 })
}

/// An operand: a variable, or a `u32` constant.
pub(super) trait Operand {
    fn variable(self) -> Variable;
}

impl Operand for Variable {
    fn variable(self) -> Variable {
        self
    }
}

impl Operand for u32 {
    fn variable(self) -> Variable {
        Variable::constant(ConstantValue::UInt(self.into()), Type::scalar(WORD))
    }
}

pub(super) struct Code {
    builder: KernelBuilder,
    /// The blocks that are open, innermost last.
    blocks: Vec<Scope>,
    /// A mutable variable is handed out again once it is dropped.
    kept: Vec<ManagedVariable>,
    pub float: ElemType,
}

macro_rules! binary {
    ($($name:ident $operation:path => $result:expr;)*) => {
        $(pub(super) fn $name(&mut self, lhs: impl Operand, rhs: impl Operand) -> Variable {
            let (lhs, rhs) = (lhs.variable(), rhs.variable());
            let result: Option<ElemType> = $result;
            self.value($operation(BinaryOperator { lhs, rhs }), result.unwrap_or(lhs.elem_type()))
        })*
    };
}

impl Code {
    pub(super) fn new(precision: Precision) -> Self {
        let mut builder = KernelBuilder::default();
        AddressType::U32.register(&mut builder.scope);
        Self { builder, blocks: Vec::new(), kept: Vec::new(), float: float_type(precision) }
    }

    pub(super) fn finish(self, name: &str) -> KernelDefinition {
        let settings = KernelSettings::default().cube_dim(CubeDim::new_1d(GROUP));
        self.builder.build(settings.address_type(AddressType::U32).kernel_name(name))
    }

    fn scope(&mut self) -> &mut Scope {
        self.blocks.last_mut().unwrap_or(&mut self.builder.scope)
    }

    pub(super) fn input(&mut self, element: ElemType) -> Variable {
        *self.builder.input_array(Type::scalar(element))
    }

    pub(super) fn output(&mut self, element: ElemType) -> Variable {
        *self.builder.output_array(Type::scalar(element))
    }

    /// An array of vectors of four numbers, each of which loads at once.
    pub(super) fn quadruples(&mut self) -> Variable {
        *self.builder.output_array(Type::scalar(self.float).with_vector_size(4))
    }

    /// An array of runs of this many words, each of which loads at once.
    pub(super) fn runs_of_words(&mut self, length: usize) -> Variable {
        *self.builder.output_array(Type::scalar(WORD).with_vector_size(length))
    }

    /// An array of words that many threads add to.
    pub(super) fn counters(&mut self) -> Variable {
        *self.builder.output_array(Type::new(StorageType::Atomic(WORD)))
    }

    /// Adds to one of some [`counters`](Self::counters), and gives what it held.
    pub(super) fn count(
        &mut self,
        counters: Variable,
        index: Variable,
        amount: Variable,
    ) -> Variable {
        let counter = self.load(counters, index);
        self.value(AtomicOp::Add(BinaryOperator { lhs: counter, rhs: amount }), WORD)
    }

    /// The next scalar arguments of one type.
    pub(super) fn scalars(&mut self, element: ElemType, count: usize) -> Vec<Variable> {
        (0..count).map(|_| *self.builder.scalar(StorageType::Scalar(element))).collect()
    }

    pub(super) fn words<const N: usize>(&mut self) -> [Variable; N] {
        std::array::from_fn(|_| self.scalars(WORD, 1)[0])
    }

    /// Shared memory for `length` vectors of this many `lanes`.
    pub(super) fn shared(&mut self, length: u32, lanes: usize) -> Variable {
        let vector = Type::scalar(self.float).with_vector_size(lanes);
        *self.builder.scope.create_shared_array(vector, length as usize, Some(VECTOR_BYTES))
    }

    /// The vector of these `lanes`; of one, the number itself.
    pub(super) fn vector(&mut self, lanes: Vec<Variable>) -> Variable {
        if let [only] = lanes[..] {
            return only;
        }
        let vector = Type::scalar(self.float).with_vector_size(lanes.len());
        self.typed(Operator::InitVector(VectorInitOperator { inputs: lanes }), vector)
    }

    /// One lane of what [`vector`](Self::vector) made.
    pub(super) fn lane(&mut self, vector: Variable, lane: usize) -> Variable {
        if vector.ty.vector_size() == 1 {
            return vector;
        }
        let index = (lane as u32).variable();
        let operands = IndexOperator { list: vector, index, vector_size: 0, unroll_factor: 1 };
        self.value(Operator::UncheckedIndex(operands), self.float)
    }

    /// The group's place in the launch, and the thread's in its group.
    pub(super) fn position(&self) -> [Variable; 2] {
        [Builtin::CubePosX, Builtin::UnitPosX]
            .map(|builtin| Variable::builtin(builtin, StorageType::Scalar(WORD)))
    }

    pub(super) fn number(&self, value: f64) -> Variable {
        Variable::constant(ConstantValue::Float(value), Type::scalar(self.float))
    }

    pub(super) fn value(&mut self, operation: impl Into<Operation>, element: ElemType) -> Variable {
        self.typed(operation, Type::scalar(element))
    }

    fn typed(&mut self, operation: impl Into<Operation>, result: Type) -> Variable {
        let result = *self.scope().create_local(result);
        self.scope().register(Instruction::new(operation, result));
        result
    }

    /// A variable that can be [`set`](Self::set).
    pub(super) fn cell(&mut self, first: impl Operand) -> Variable {
        let first = first.variable();
        let cell = self.scope().create_local_mut(first.ty);
        let variable = *cell;
        self.kept.push(cell);
        self.set(variable, first);
        variable
    }

    pub(super) fn set(&mut self, cell: Variable, value: impl Operand) {
        self.scope().register(Instruction::new(Operation::Copy(value.variable()), cell));
    }

    pub(super) fn increase(&mut self, cell: Variable, amount: impl Operand) {
        let sum = self.add(cell, amount);
        self.set(cell, sum);
    }

    binary! {
        add Arithmetic::Add => None;
        sub Arithmetic::Sub => None;
        mul Arithmetic::Mul => None;
        div Arithmetic::Div => None;
        rem Arithmetic::Modulo => None;
        min Arithmetic::Min => None;
        max Arithmetic::Max => None;
        mul_high Arithmetic::MulHi => None;
        both Bitwise::BitwiseAnd => None;
        xor Bitwise::BitwiseXor => None;
        shift_left Bitwise::ShiftLeft => None;
        shift_right Bitwise::ShiftRight => None;
        lower Comparison::Lower => Some(ElemType::Bool);
        lower_equal Comparison::LowerEqual => Some(ElemType::Bool);
        equal Comparison::Equal => Some(ElemType::Bool);
        not_equal Comparison::NotEqual => Some(ElemType::Bool);
        and Operator::And => None;
        or Operator::Or => None;
    }

    pub(super) fn unary<T: Into<Operation>>(
        &mut self,
        operation: fn(UnaryOperator) -> T,
        input: Variable,
    ) -> Variable {
        self.value(operation(UnaryOperator { input }), input.elem_type())
    }

    pub(super) fn not(&mut self, mask: Variable) -> Variable {
        self.unary(Operator::Not, mask)
    }

    pub(super) fn cast(&mut self, input: Variable, to: ElemType) -> Variable {
        self.value(Operator::Cast(UnaryOperator { input }), to)
    }

    pub(super) fn reinterpret(&mut self, input: Variable, to: ElemType) -> Variable {
        self.value(Operator::Reinterpret(UnaryOperator { input }), to)
    }

    /// `a * b + c`: fused for floats, and the usual index arithmetic for words.
    pub(super) fn mul_add(
        &mut self,
        a: impl Operand,
        b: impl Operand,
        c: impl Operand,
    ) -> Variable {
        let (a, b, c) = (a.variable(), b.variable(), c.variable());
        if a.elem_type() == self.float {
            return self.value(Arithmetic::Fma(FmaOperator { a, b, c }), self.float);
        }
        let product = self.mul(a, b);
        self.add(product, c)
    }

    pub(super) fn select(
        &mut self,
        cond: Variable,
        then: impl Operand,
        or_else: impl Operand,
    ) -> Variable {
        let (then, or_else) = (then.variable(), or_else.variable());
        self.value(Operator::Select(Select { cond, then, or_else }), then.elem_type())
    }

    /// Whether `x` is not NaN. Drivers may assume that floats never are, so f32 is judged by its bits.
    pub(super) fn is_number(&mut self, x: Variable, infinity: Variable) -> Variable {
        if self.float.size() == 8 {
            return self.lower_equal(x, infinity);
        }
        let bits = self.reinterpret(x, WORD);
        let unsigned = self.shift_left(bits, 1);
        self.lower_equal(unsigned, f32::INFINITY.to_bits() << 1)
    }

    /// The whole part of `index` as a word up to `last`. NaN gives 0.
    pub(super) fn place(&mut self, index: Variable, last: Variable) -> Variable {
        let positive = self.lower(self.number(0.0), index);
        let index = self.select(positive, index, self.number(0.0));
        let index = self.min(index, self.number(2f64.powi(31)));
        let word = self.cast(index, WORD);
        self.min(word, last)
    }

    pub(super) fn load(&mut self, list: Variable, index: impl Operand) -> Variable {
        let operands =
            IndexOperator { list, index: index.variable(), vector_size: 0, unroll_factor: 1 };
        self.typed(Operator::UncheckedIndex(operands), list.ty)
    }

    pub(super) fn store(&mut self, list: Variable, index: impl Operand, value: impl Operand) {
        let operands = IndexAssignOperator {
            index: index.variable(),
            value: value.variable(),
            vector_size: 0,
            unroll_factor: 1,
        };
        self.scope().register(Instruction::new(Operator::UncheckedIndexAssign(operands), list));
    }

    pub(super) fn barrier(&mut self) {
        self.scope().register(Synchronization::SyncCube);
    }

    /// Opens a block, to be closed by [`close_loop`](Self::close_loop), and gives its counter.
    pub(super) fn open_loop(&mut self) -> Variable {
        let mut block = self.scope().child();
        let counter = *block.create_local_restricted(Type::scalar(WORD));
        self.blocks.push(block);
        counter
    }

    pub(super) fn close_loop(&mut self, i: Variable, start: impl Operand, end: impl Operand) {
        let scope = self.blocks.pop().expect("a block is open");
        let range = RangeLoop {
            i,
            start: start.variable(),
            end: end.variable(),
            step: None,
            inclusive: false,
            scope,
        };
        self.scope().register(Branch::RangeLoop(Box::new(range)));
    }

    pub(super) fn repeat(
        &mut self,
        start: impl Operand,
        end: impl Operand,
        body: impl FnOnce(&mut Self, Variable),
    ) {
        let counter = self.open_loop();
        body(self, counter);
        self.close_loop(counter, start, end);
    }

    /// Leaves the innermost loop.
    pub(super) fn leave(&mut self) {
        self.scope().register(Branch::Break);
    }

    pub(super) fn when(&mut self, cond: Variable, body: impl FnOnce(&mut Self)) {
        let block = self.scope().child();
        self.blocks.push(block);
        body(self);
        let scope = self.blocks.pop().expect("it was opened above");
        self.scope().register(Branch::If(Box::new(If { cond, scope })));
    }
}
