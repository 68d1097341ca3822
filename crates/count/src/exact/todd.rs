//! Adds up the constant terms of unimodular cones' generating functions, modulo enough primes to fix the count.
//!
//! With slopes `b` and heights `h`, a cone gives `[t^d] exp((h . b) t) * prod(todd(b_i t)) / prod(b_i)`, where
//! `todd(x) = x / (1 - exp(-x))`. The product is the exponential of a series in the power sums of `b`.

use std::sync::Mutex;

use quod_math::{Int, Integer};

use crate::{Budget, Stop};

pub(super) struct ToddSum {
    residues: Vec<Residue>,
    scratch: Vec<u64>,
}

struct Residue {
    field: Field,
    /// `k` times the coefficient of `x^k` in `ln todd(x)`.
    logarithm: Vec<u64>,
    inverses: Vec<u64>,
    /// The sum so far as a fraction, which saves an inversion for each cone.
    numerator: u64,
    denominator: u64,
}

impl ToddSum {
    pub fn new(dimension: usize, most: &Int, budget: &mut Budget) -> Result<ToddSum, Stop> {
        // The spare bits make a wrong sum fall outside the range of counts.
        let residues = (0..(most.bits() + 20).div_ceil(61)).map(|index| {
            budget.watch(100 + dimension * dimension).map(|()| Residue::new(prime(index), dimension))
        });
        Ok(ToddSum { residues: residues.collect::<Result<_, _>>()?, scratch: vec![0; 2 * (dimension + 1)] })
    }

    pub fn steps_for_a_cone(&self) -> usize {
        self.residues.len() * self.scratch.len().pow(2) / 12 + self.scratch.len()
    }

    pub fn add(
        &mut self,
        negative: bool,
        slopes: &[Int],
        heights: &[Int],
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        let d = slopes.len();
        for residue in &mut self.residues {
            budget.watch(d * d)?;
            let f = residue.field;
            self.scratch.fill(0);
            let (exponent, series) = self.scratch.split_at_mut(d + 1);
            let (mut product, mut apex) = (f.one, 0);
            for (slope, height) in slopes.iter().zip(heights) {
                let slope = f.embed(slope);
                product = f.mul(product, slope);
                apex = f.add(apex, f.mul(slope, f.embed(height)));
                exponent[1] = f.add(exponent[1], slope);
                // Past the first, the logarithm has only even terms.
                let (square, mut power) = (f.mul(slope, slope), f.one);
                for k in (2..=d).step_by(2) {
                    power = f.mul(power, square);
                    exponent[k] = f.add(exponent[k], power);
                }
            }
            exponent.iter_mut().zip(&residue.logarithm).for_each(|(a, &b)| *a = f.mul(*a, b));
            exponent[1] = f.add(exponent[1], apex);
            series[0] = f.one;
            for n in 1..=d {
                let terms =
                    [1].into_iter().chain((2..=n).step_by(2)).map(|k| f.mul(exponent[k], series[n - k]));
                series[n] = f.mul(terms.fold(0, |a, b| f.add(a, b)), residue.inverses[n]);
            }
            let term = if negative { f.neg(series[d]) } else { series[d] };
            residue.numerator = f.add(f.mul(residue.numerator, product), f.mul(term, residue.denominator));
            residue.denominator = f.mul(residue.denominator, product);
        }
        Ok(())
    }

    /// By the Chinese remainder theorem. `None` if some slope was zero.
    pub fn total(&self, budget: &mut Budget) -> Result<Option<Int>, Stop> {
        let (mut total, mut modulus) = (Int::ZERO, Int::ONE);
        for Residue { field: f, numerator, denominator, .. } in &self.residues {
            if *denominator == 0 {
                return Ok(None);
            }
            budget.watch(modulus.bits() / 16)?;
            let missing = f.add(f.mul(*numerator, f.inverse(*denominator)), f.neg(f.embed(&total)));
            let digit = f.mul(f.mul(missing, f.inverse(f.embed(&modulus))), 1);
            total += &modulus * digit as i64;
            modulus = modulus * f.prime as i64;
        }
        Ok(Some(total))
    }
}

impl Residue {
    fn new(prime: u64, d: usize) -> Residue {
        let f = Field::new(prime);
        let number = |n: usize| f.embed(&Int::from(n as i64));
        let mut inverses = vec![0, f.one];
        for n in 2..=d + 1 {
            let (times, rest) = (prime as usize / n, prime as usize % n);
            inverses.push(f.neg(f.mul(number(times), inverses[rest])));
        }
        // The series of `1 / todd(x)`, whose logarithm is the negative of the one we want.
        let mut series = vec![f.one];
        let mut logarithm = vec![0];
        for n in 1..=d {
            series.push(f.neg(f.mul(series[n - 1], inverses[n + 1])));
            let terms = (1..n).map(|k| f.mul(logarithm[k], series[n - k]));
            logarithm.push(f.neg(terms.fold(f.mul(number(n), series[n]), |a, b| f.add(a, b))));
        }
        Residue { field: f, logarithm, inverses, numerator: 0, denominator: f.one }
    }
}

/// Montgomery's arithmetic modulo an odd number below 2^62.
#[derive(Clone, Copy)]
struct Field {
    prime: u64,
    negated_inverse: u64,
    one: u64,
    radix: u64,
}

impl Field {
    fn new(prime: u64) -> Field {
        let inverse = (0..6).fold(1u64, |x, _| x.wrapping_mul(2u64.wrapping_sub(prime.wrapping_mul(x))));
        let one = (1u128 << 64) % u128::from(prime);
        let radix = (one * one % u128::from(prime)) as u64;
        Field { prime, negated_inverse: inverse.wrapping_neg(), one: one as u64, radix }
    }

    #[inline]
    fn reduced(self, a: u64) -> u64 {
        a.min(a.wrapping_sub(self.prime))
    }

    #[inline]
    fn add(self, a: u64, b: u64) -> u64 {
        self.reduced(a.wrapping_add(b))
    }

    fn neg(self, a: u64) -> u64 {
        self.reduced(self.prime - a)
    }

    #[inline]
    fn mul(self, a: u64, b: u64) -> u64 {
        let wide = u128::from(a) * u128::from(b);
        let multiple = u128::from((wide as u64).wrapping_mul(self.negated_inverse)) * u128::from(self.prime);
        self.reduced((wide.wrapping_add(multiple) >> 64) as u64)
    }

    fn embed(self, value: &Int) -> u64 {
        let remainder =
            || i64::try_from(value.big() % Integer::from(self.prime)).expect("it is below the prime");
        let small = value.small().unwrap_or_else(remainder);
        let magnitude = self.mul(small.unsigned_abs(), self.radix);
        if small < 0 { self.neg(magnitude) } else { magnitude }
    }

    fn pow(self, base: u64, exponent: u64) -> u64 {
        (0..62).rev().fold(self.one, |power, bit| {
            let square = self.mul(power, power);
            if exponent >> bit & 1 == 1 { self.mul(square, base) } else { square }
        })
    }

    fn inverse(self, a: u64) -> u64 {
        self.pow(a, self.prime - 2)
    }
}

/// The primes below 2^62 that are 3 modulo 4, from the largest down.
fn prime(index: usize) -> u64 {
    static FOUND: Mutex<Vec<u64>> = Mutex::new(vec![]);
    // Miller and Rabin's test, which these bases make exact below 2^64.
    let is_prime = |&n: &u64| {
        let f = Field::new(n);
        let passes = |base: i64| [f.one, f.neg(f.one)].contains(&f.pow(f.embed(&base.into()), n / 2));
        [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37].into_iter().all(passes)
    };
    let mut found = FOUND.lock().expect("the search does not panic");
    let (start, missing) =
        (found.last().map_or((1 << 62) - 1, |last| last - 4), (index + 1).saturating_sub(found.len()));
    found.extend((0..).map(|step| start - 4 * step).filter(is_prime).take(missing));
    found[index]
}
