//! The Taylor series of a program, as another program.

use super::{Binary, Input, Op, Side, Trace, Traced, TracedMask, Unary, input, trace};
use crate::real::Real;

/// Loops are written out, so their rounds are limited.
const MAX_ROUNDS: u64 = 1000;

/// The coefficients up to the last that is not known to be 0. There is always the first.
type Series = Vec<Traced>;

/// The arithmetic of series that are cut off after this many coefficients.
#[derive(Clone, Copy)]
struct Cut(usize);

fn total(products: impl Iterator<Item = (Traced, Traced)>) -> Traced {
    let add = |sum: Option<Traced>, (a, b): (Traced, Traced)| {
        Some(sum.map_or_else(|| a * b, |sum| a.mul_add(b, sum)))
    };
    products.fold(None, add).unwrap_or_else(|| Traced::literal(0.0))
}

fn ratio(above: usize, below: usize) -> Traced {
    Traced::literal(above as f64 / below as f64)
}

fn add(a: &[Traced], b: &[Traced]) -> Series {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    (0..long.len()).map(|k| short.get(k).map_or(long[k], |&other| long[k] + other)).collect()
}

fn times(a: &[Traced], factor: f64) -> Series {
    a.iter().map(|&a| a * Traced::literal(factor)).collect()
}

fn select(mask: TracedMask, a: &[Traced], b: &[Traced]) -> Series {
    let get = |series: &[Traced], k| series.get(k).copied().unwrap_or_else(|| Traced::literal(0.0));
    (0..a.len().max(b.len())).map(|k| Traced::select(mask, get(a, k), get(b, k))).collect()
}

/// Coefficient `k` of a product.
fn product(a: &[Traced], b: &[Traced], k: usize) -> Traced {
    total((0..=k).filter_map(|j| Some((*a.get(j)?, *b.get(k - j)?))))
}

/// Coefficient `k` of a function of `u`, given the series of its `slope` up to the one before.
fn integral(u: &[Traced], slope: &[Traced], k: usize) -> Traced {
    total((1..=k).filter_map(|j| Some((*u.get(j)? * ratio(j, k), *slope.get(k - j)?))))
}

impl Cut {
    fn mul(self, a: &[Traced], b: &[Traced]) -> Series {
        (0..self.0.min(a.len() + b.len() - 1)).map(|k| product(a, b, k)).collect()
    }

    /// The series that starts with `first`, in which `next` makes each coefficient from those before.
    fn grow(self, first: Traced, mut next: impl FnMut(&[Traced], usize) -> Traced) -> Series {
        let mut series = vec![first];
        for k in 1..self.0 {
            series.push(next(&series, k));
        }
        series
    }

    fn div(self, a: &[Traced], b: &[Traced]) -> Series {
        let inverse = Traced::literal(1.0) / b[0];
        if b.len() == 1 {
            return self.mul(a, &[inverse]);
        }
        self.grow(a[0] * inverse, |before, k| {
            let known = product(b, before, k);
            a.get(k).map_or_else(|| -known, |&a| a - known) * inverse
        })
    }

    /// `u` to a power, whose value is `first`. `factor` gives the power plus 1, times a ratio, less 1.
    fn power(self, u: &[Traced], first: Traced, factor: impl Fn(f64) -> Traced) -> Series {
        let scaled = self.div(u, &u[..1]);
        self.grow(first, |before, k| {
            let part = |j: usize| (scaled[j] * factor(j as f64 / k as f64), before[k - j]);
            total((1..u.len().min(k + 1)).map(part))
        })
    }

    fn fixed_power(self, u: &[Traced], first: Traced, power: f64) -> Series {
        self.power(u, first, |ratio| Traced::literal((power + 1.0) * ratio - 1.0))
    }

    fn exp(self, u: &[Traced], first: Traced) -> Series {
        self.grow(first, |before, k| integral(u, before, k))
    }

    fn unary(self, op: Unary, u: &[Traced]) -> Series {
        let (first, one) = (op.apply(u[0]), [Traced::literal(1.0)]);
        let by_slope = |slope: Series| self.grow(first, |_, k| integral(u, &slope, k));
        let square = |sign: f64| times(&self.mul(u, u), sign);
        let arc = |sign| times(&self.unary(Unary::Rsqrt, &add(&one, &square(-1.0))), sign);
        let bell = |sign: f64| {
            times(&self.unary(Unary::Exp, &square(-1.0)), sign * std::f64::consts::FRAC_2_SQRT_PI)
        };
        match op {
            _ if u.len() == 1 => vec![first],
            Unary::Floor | Unary::Round => vec![first],
            Unary::Copy => u.to_vec(),
            Unary::Neg => times(u, -1.0),
            Unary::Abs => select(u[0].lower(Traced::literal(0.0)), &times(u, -1.0), u),
            Unary::Sqrt => self.fixed_power(u, first, 0.5),
            Unary::Rsqrt => self.fixed_power(u, first, -0.5),
            Unary::RsqrtCubed => self.fixed_power(u, first, -1.5),
            Unary::Cbrt => self.fixed_power(u, first, 1.0 / 3.0),
            Unary::Exp => self.exp(u, first),
            Unary::ExpM1 => by_slope(self.unary(Unary::Exp, u)),
            Unary::Ln => by_slope(self.div(&one, u)),
            Unary::Ln1p => by_slope(self.div(&one, &add(&one, u))),
            Unary::Atan => by_slope(self.div(&one, &add(&one, &square(1.0)))),
            Unary::Asin => by_slope(arc(1.0)),
            Unary::Acos => by_slope(arc(-1.0)),
            Unary::Erf => by_slope(bell(1.0)),
            Unary::Erfc => by_slope(bell(-1.0)),
            Unary::Sin | Unary::Cos => {
                let mut slope = vec![if op == Unary::Sin { u[0].cos() } else { -u[0].sin() }];
                self.grow(first, |before, k| {
                    slope.push(-integral(u, before, k));
                    integral(u, &slope, k)
                })
            }
            Unary::Tan | Unary::Tanh => {
                let (sign, mut slope) = (if op == Unary::Tan { 1.0 } else { -1.0 }, Vec::new());
                self.grow(first, |before, k| {
                    let square = product(before, before, k - 1) * Traced::literal(sign);
                    slope.push(if k == 1 { square + one[0] } else { square });
                    integral(u, &slope, k)
                })
            }
        }
    }

    fn binary(self, op: Binary, a: &[Traced], b: &[Traced]) -> Series {
        let (first, one) = (op.apply(a[0], b[0]), Traced::literal(1.0));
        let squares = || add(&self.mul(a, a), &self.mul(b, b));
        match op {
            _ if a.len() + b.len() == 2 => vec![first],
            Binary::Add => add(a, b),
            Binary::Sub => add(a, &times(b, -1.0)),
            Binary::Mul => self.mul(a, b),
            Binary::Div => self.div(a, b),
            Binary::Pow if b.len() == 1 => {
                self.power(a, first, |ratio| (b[0] + one).mul_add(Traced::literal(ratio), -one))
            }
            Binary::Pow => self.exp(&self.mul(b, &self.unary(Unary::Ln, a)), first),
            Binary::Hypot => self.fixed_power(&squares(), first, 0.5),
            Binary::Atan2 => {
                let squares = squares();
                let [by_a, by_b] = [b, a].map(|other| self.div(other, &squares));
                self.grow(first, |_, k| integral(a, &by_a, k) - integral(b, &by_b, k))
            }
        }
    }
}

impl Trace {
    /// The first `count` coefficients in t of this function of r², at r² = s + h t. They are the
    /// outputs, s and h are columns 0 and 1, and the parameters stay as they are.
    pub(crate) fn taylor(&self, count: usize) -> Result<Self, String> {
        let too_long = || "it is too long to expand in a series".to_owned();
        if self.rounds() > MAX_ROUNDS {
            return Err(too_long());
        }
        trace(|| self.expand(Cut(count))).map_err(|_| too_long())
    }

    fn expand(&self, cut: Cut) {
        let (ops, spans) = (self.program.ops(), self.program.spans());
        // A mask is kept as a series of one, and words are worked out here.
        let (mut all, mut words) = (vec![Series::new(); ops.len()], vec![0; ops.len()]);
        let constants: Vec<_> = self.constants.iter().map(|&x| Traced::constant(x)).collect();
        let mut at = 0;
        while let Some(&op) = ops.get(at) {
            let (of, word) = (|id: u32| &all[id as usize], |id: u32| words[id as usize]);
            let mask = |id: u32| TracedMask(of(id)[0]);
            match op {
                Op::Input(Input::Distance2) => {
                    all[at] = (0..cut.0.min(2)).map(|column| input(Input::Column(column))).collect()
                }
                Op::Input(other) => all[at] = vec![input(other)],
                Op::Constant(slot) => all[at] = vec![constants[slot as usize]],
                Op::Literal(bits) => all[at] = vec![Traced::literal(f64::from_bits(bits))],
                Op::Word(slot) => words[at] = self.words[slot as usize],
                Op::WordLiteral(word) => words[at] = word,
                Op::Integer(op, a, b) => words[at] = op.apply(word(a), word(b)),
                Op::Float(a) => all[at] = vec![Traced::literal(word(a).into())],
                Op::Unary(op, a) => all[at] = cut.unary(op, of(a)),
                Op::Binary(op, a, b) => all[at] = cut.binary(op, of(a), of(b)),
                Op::MulAdd(a, b, c) => all[at] = add(&cut.mul(of(a), of(b)), of(c)),
                Op::Compare(op, a, b) => all[at] = vec![op.apply(of(a)[0], of(b)[0]).0],
                Op::And(a, b) => all[at] = vec![(mask(a) & mask(b)).0],
                Op::Or(a, b) => all[at] = vec![(mask(a) | mask(b)).0],
                Op::Not(a) => all[at] = vec![(!mask(a)).0],
                Op::Select(by, a, b) => all[at] = select(mask(by), of(a), of(b)),
                Op::Carry(a) => all[at] = of(a).clone(),
                Op::Next(carry, a) => all[carry as usize] = of(a).clone(),
                Op::Exit(_) => {}
                Op::Loop(..) | Op::End => {
                    let span = spans.iter().find(|span| [span.start(), span.end()].contains(&at));
                    let span = span.expect("loops are balanced");
                    let Op::Loop(count, _) = ops[span.start()] else {
                        unreachable!("it starts so")
                    };
                    let round = if op == Op::End { words[span.start()] + 1 } else { 0 };
                    at = if round < word(count) { span.start() } else { span.end() };
                    words[span.start()] = round;
                }
                Op::Output(_, a, b) => {
                    let mut series = b.map_or_else(|| of(a).clone(), |b| cut.mul(of(a), of(b)));
                    series.resize_with(cut.0, || Traced::literal(0.0));
                    series.into_iter().for_each(|value| value.output(Side::Target, None));
                }
                Op::Draw(..) | Op::Lookup(..) | Op::Tally(..) => {
                    unreachable!("only a row formula has draws and tables")
                }
            }
            at += 1;
        }
    }
}
