//! Motion along any conic section, by Kepler's equation in a universal variable.
//!
//! Lengths are in units of the first distance, and times in units of the step, so no number has a
//! dimension that could overflow. The unknown y is the integral of dt / r, and Gₙ = yⁿ cₙ(β y²),
//! where the cₙ are Stumpff's functions. The equation is then y + a G₂ + b G₃ = 1.

use std::f64::consts::TAU;

use super::{Triple, dot, plus, times};
use crate::real::Real;

/// The most rounds of the careful search. Each halves its interval or its step at the least.
const ROUNDS: u32 = 120;
/// How often the argument of Stumpff's functions is quartered there. That reaches a hyperbolic
/// anomaly of 1,000, past which f64 overflows.
const QUARTERINGS: i32 = 10;

/// 1 / n! for every second n from `first` on, with alternating signs.
const fn series(first: u32) -> [f64; 9] {
    let (mut terms, mut factorial, mut n) = ([0.0; 9], 1.0, 1);
    while n < first + 17 {
        factorial *= n as f64;
        if n >= first && (n - first).is_multiple_of(2) {
            let at = (n - first) as usize / 2;
            terms[at] = if at.is_multiple_of(2) { 1.0 } else { -1.0 } / factorial;
        }
        n += 1;
    }
    terms
}

/// By Estrin's scheme, because a lone system waits on the longest chain of operations.
#[inline(always)]
fn polynomial<R: Real>(z: R, terms: [f64; 9]) -> R {
    macro_rules! pair {
        ($at:literal) => {
            z.mul_add(R::literal(terms[$at + 1]), R::literal(terms[$at]))
        };
    }
    let z2 = z * z;
    let (low, high) = (pair!(3).mul_add(z2, pair!(1)), pair!(7).mul_add(z2, pair!(5)));
    high.mul_add(z2 * z2, low).mul_add(z, R::literal(terms[0]))
}

/// c₂ and c₃, for an argument from −1 to 1.
#[inline(always)]
fn stumpff<R: Real>(z: R) -> [R; 2] {
    [polynomial(z, const { series(2) }), polynomial(z, const { series(3) })]
}

/// The same for any argument, by the formulas for a double angle.
#[inline(always)]
fn wide_stumpff<R: Real>(z: R) -> [R; 2] {
    let (one, mut z) = (R::literal(1.0), z * R::literal(0.25_f64.powi(QUARTERINGS)));
    let [mut c2, mut c3] = stumpff(z);
    for _ in 0..QUARTERINGS {
        let (c0, c1) = ((-z).mul_add(c2, one), (-z).mul_add(c3, one));
        (c2, c3) = (c1 * c1 * R::literal(0.5), c0.mul_add(c3, c2) * R::literal(0.25));
        z *= R::literal(4.0);
    }
    [c2, c3]
}

/// Kepler's equation, with `time` on its right side.
#[derive(Clone, Copy)]
struct Equation<R> {
    /// The radial velocity.
    a: R,
    /// The squared speed less the central mass.
    b: R,
    /// Minus twice the energy.
    beta: R,
    time: R,
    double: bool,
}

/// What one evaluation of an [`Equation`] tells.
struct Trial<R: Real> {
    /// By how much the left side is too large, and the sum of the sizes of its terms.
    excess: [R; 2],
    /// Newton's step, and one of fourth order.
    steps: [R; 2],
    /// The square of Newton's step, over that of the length on which the equation bends.
    boldness: R,
    /// G₁ and G₂ where it was evaluated, and after the better step.
    here: [R; 2],
    there: [R; 2],
}

impl<R: Real> Equation<R> {
    /// The root's power series in the time, up to the fifth power.
    #[inline(always)]
    fn guess(self) -> R {
        let c = R::literal;
        let (a, b) = (self.a * c(0.5), self.b * c(1.0 / 6.0));
        let (third, fourth) = (a * self.beta * c(-1.0 / 12.0), b * self.beta * c(-0.05));
        let a2 = a * a;
        let even = a2.mul_add(a2.mul_add(c(14.0), b.mul_add(c(-21.0), c(2.0))), c(1.0));
        let odd = third.mul_add(c(6.0), (b - a2).mul_add(c(5.0), c(-1.0)));
        a.mul_add(odd, even) + (b.mul_add(b.mul_add(c(3.0), c(-1.0)), -third) - fourth)
    }

    #[inline(always)]
    fn evaluate(self, y: R, [c2, c3]: [R; 2]) -> Trial<R> {
        let (Self { a, b, beta, time, .. }, c) = (self, R::literal);
        let y2 = y * y;
        let (g2, g3) = (y2 * c2, y2 * y * c3);
        let (g0, g1) = ((-beta).mul_add(g2, c(1.0)), (-beta).mul_add(g3, y));
        let excess = b.mul_add(g3, a.mul_add(g2, y - time));
        let inverse = b.mul_add(g2, a.mul_add(g1, c(1.0))).recip();
        // The second and third terms of the left side's series, over the first.
        let second = b.mul_add(g1, a * g0) * c(0.5) * inverse;
        let third = b.mul_add(g0, -a * beta * g1) * c(1.0 / 6.0) * inverse;
        let newton = -excess * inverse;
        let inner = newton.mul_add((second * second).mul_add(c(2.0), -third), -second);
        let step = (newton * newton).mul_add(inner, newton);
        let bend = second.mul_add(second, beta.abs().mul_add(c(0.25), third.abs()));
        let sixth = step * c(1.0 / 6.0);
        let rates = [
            (-beta * step).mul_add(sixth.mul_add(g0, g1 * c(0.5)), g0),
            step.mul_add(sixth.mul_add(-beta * g1, g0 * c(0.5)), g1),
        ];
        Trial {
            excess: [excess, y + (a * g2).abs() + (b * g3).abs()],
            steps: [newton, step],
            boldness: newton * newton * bend.mul_add(c(8.0), y2.recip()),
            here: [g1, g2],
            there: [step.mul_add(rates[0], g1), step.mul_add(rates[1], g2)],
        }
    }

    /// Whether the step of `trial` ends within round-off of the root. Its error goes with the
    /// square of its boldness.
    #[inline(always)]
    fn settles(self, trial: &Trial<R>) -> R::Mask {
        trial.boldness.lower(R::literal(if self.double { 1e-8 } else { 1e-4 }))
    }

    /// G₁ and G₂ for any orbit and step, in the rows that are `wanted`, or NaN if no root is found.
    /// The search starts from `guess` where that is `promising`.
    #[inline(always)]
    fn search(self, wanted: R::Mask, (promising, guess): (R::Mask, R)) -> [R; 2] {
        let (Self { a, b, beta, double, .. }, c) = (self, R::literal);
        let (zero, one, mass) = (c(0.0), c(1.0), b + beta);
        let bound = beta.greater(zero);
        let root = R::select(bound, beta, one).sqrt();
        // Whole turns are taken out of the time. What is left may be negative, and is then mirrored.
        let period = R::select(bound, mass, one) * c(TAU) / (root * root * root);
        let turns = R::select(bound, period.recip().round_ties_even(), zero);
        let time = R::select(turns.equal(zero), one, (-turns).mul_add(period, one));
        let sign = R::select(time.lower(zero), -one, one);
        let equation = Self { a: a * sign, time: time.abs(), ..self };

        let safe = equation.time.clamp_max((b + mass + mass.abs() + one).rsqrt());
        let first = R::select(promising & turns.equal(zero), guess, safe);
        let high = R::select(bound, c(TAU) / root, c(1e30));
        let going = R::select(wanted & equation.time.greater(zero), one, zero);
        let round_off = c(4.0 * if double { f64::EPSILON } else { f32::EPSILON.into() });
        let [going, .., g1, g2] = R::repeat_while(
            ROUNDS,
            [going, first, zero, high, high, zero, zero],
            #[inline(always)]
            |[going, ..]: [R; 7]| going.greater(zero),
            #[inline(always)]
            |_, [_, y, low, high, last, ..]| {
                let trial = equation.evaluate(y, wide_stumpff(beta * y * y));
                let [excess, size] = trial.excess;
                // An excess that has overflowed into NaN counts as positive.
                let short = excess.lower(zero);
                let (low, high) = (R::select(short, y, low), R::select(short, high, y));
                let step = R::select(trial.boldness.lower(one), trial.steps[1], trial.steps[0]);
                // Beyond the root of a hyperbola the steps are short, so y may only double.
                let limit = high.clamp_max(y + y);
                let gains = (y + step).greater(low)
                    & (y + step).lower(limit)
                    & step.abs().lower(last * c(0.5));
                let next = R::select(gains, y + step, ((low + high) * c(0.5)).clamp_max(y + y));
                let settled = equation.settles(&trial);
                let blurred =
                    excess.abs().lower(size * round_off) | (high - low).lower(y * round_off);
                [
                    R::select(settled | blurred, zero, one),
                    next,
                    low,
                    high,
                    (next - y).abs(),
                    R::select(settled, trial.there[0], trial.here[0]),
                    R::select(settled, trial.there[1], trial.here[1]),
                ]
            },
        );
        [R::select(going.greater(zero), R::constant(f64::NAN), g1 * sign), g2]
    }
}

/// One over the distance from a centre of mass parameter `mu`, or 0 if that is 0.
#[inline(always)]
fn nearness<R: Real>(position: Triple<R>, mu: R) -> R {
    let (zero, free) = (R::literal(0.0), mu.equal(R::literal(0.0)));
    R::select(free, zero, R::select(free, R::literal(1.0), dot(position, position)).rsqrt())
}

/// The position and the velocity after a time `dt` around a centre whose mass times G is `mu`.
/// `double` says whether the numbers are f64.
#[inline(always)]
pub fn drift<R: Real>([x, v]: [Triple<R>; 2], mu: R, dt: R, double: bool) -> [Triple<R>; 2] {
    let (one, inverse) = (R::literal(1.0), nearness(x, mu));
    let pace = dt * inverse;
    let pull = mu * inverse * pace;
    let (a, mass, speed2) = (dot(x, v) * inverse * pace, pull * pace, dot(v, v) * pace * pace);
    let b = speed2 - mass;
    let equation = Equation { a, b, beta: mass - b, time: one, double };

    // A step of up to about a sixteenth of an orbit is settled by this one evaluation.
    let y = equation.guess();
    let z = equation.beta * y * y;
    let trial = equation.evaluate(y, stumpff(z));
    let unsettled = !(equation.settles(&trial) & z.abs().lower(one));
    let [mut g1, mut g2] = trial.there;
    if R::holds_anywhere(unsettled) {
        let promising = trial.boldness.lower(one) & z.abs().lower(R::literal(4.0));
        let guess = y + trial.steps[1];
        let found = equation.search(unsettled, (promising & guess.greater(R::literal(0.0)), guess));
        (g1, g2) = (R::select(unsettled, found[0], g1), R::select(unsettled, found[1], g2));
    }

    // Gauss's f and g, less their values for no time at all. g is taken from y and not from the
    // time, so that an error in y leaves the body on its orbit.
    let (closeness, shrinking) = (b.mul_add(g2, a.mul_add(g1, one)).recip(), -mass * g2);
    let moved = plus(times(x, shrinking), v, a.mul_add(g2, g1) * dt);
    let turned = plus(times(v, shrinking), x, -pull * inverse * g1);
    [[x[0] + moved[0], x[1] + moved[1], x[2] + moved[2]], plus(v, turned, closeness)]
}

/// `acceleration` less the pull that [`drift`] has taken into account.
#[inline(always)]
pub fn without_central_pull<R: Real>(acceleration: Triple<R>, x: Triple<R>, mu: R) -> Triple<R> {
    let inverse = nearness(x, mu);
    plus(acceleration, times(x, inverse), mu * inverse * inverse)
}
