//! Functions with no branches or calls, which the compiler turns into vector instructions.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use crate::nn::Activation;

/// Partial sums kept side by side, since the compiler may not reorder one sum.
pub const LANES: usize = 16;

/// As [`dispatch`], for plain loops. The vectors reach only what is inlined into `work`.
#[inline(always)]
pub fn vectorized(work: impl FnMut()) {
    // pulp's own adapter for closures is not inlined.
    struct Work<F>(F);
    impl<F: FnMut()> pulp::WithSimd for Work<F> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(mut self, _: S) {
            (self.0)();
        }
    }
    dispatch(Work(work));
}

/// Runs `work` with the widest vectors that this processor has.
#[inline(always)]
pub fn dispatch(work: impl pulp::WithSimd<Output = ()>) {
    // As burn builds pulp, its `Arch` knows AVX-512 and not AVX2.
    #[cfg(target_arch = "x86_64")]
    if let (None, Some(avx2)) = (pulp::x86::V4::try_new(), pulp::x86::V3::try_new()) {
        return pulp::Simd::vectorize(avx2, work);
    }
    pulp::Arch::new().dispatch(work);
}

/// The sum of `term` over the pairs of values.
#[inline(always)]
pub fn sum_by(left: &[f32], right: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let (left, left_rest) = left.as_chunks::<LANES>();
    let (right, right_rest) = right.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..LANES {
            lanes[lane] += term(left[lane], right[lane]);
        }
    }
    left_rest
        .iter()
        .zip(right_rest)
        .fold(join(lanes, |a, b| a + b), |sum, (&a, &b)| sum + term(a, b))
}

#[inline(always)]
pub fn largest(values: &[f32]) -> f32 {
    let larger = |a: f32, b: f32| if a > b { a } else { b };
    let (whole, rest) = values.as_chunks::<LANES>();
    let mut lanes = [f32::NEG_INFINITY; LANES];
    for values in whole {
        for lane in 0..LANES {
            lanes[lane] = larger(lanes[lane], values[lane]);
        }
    }
    rest.iter().copied().fold(join(lanes, larger), larger)
}

#[inline(always)]
fn join(lanes: [f32; LANES], both: impl Fn(f32, f32) -> f32) -> f32 {
    // Kept from the optimiser, which would otherwise narrow the loop before this to match the halving.
    let mut lanes = std::hint::black_box(lanes);
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = both(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

/// eˣ for x up to 88, within two units in the last place. Under -50 it is 0, since subnormal products are slow.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this rounds to a whole number, which then lies in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    const LN_2_PARTS: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    let twos = shifted - ROUNDER;
    let rest = twos.mul_add(-LN_2_PARTS[1], twos.mul_add(-LN_2_PARTS[0], x));
    let series = polynomial(
        rest,
        [
            1.0 / 5040.0,
            1.0 / 720.0,
            1.0 / 120.0,
            1.0 / 24.0,
            1.0 / 6.0,
            0.5,
            1.0,
            1.0,
        ],
    );
    let power = f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    if x < -50.0 { 0.0 } else { series * power }
}

/// The highest power's coefficient comes first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, *coefficient);
    }
    sum
}

/// Hands `keep` each of the `places` with the activation's value and slope at its input.
#[inline(always)]
pub fn activate<P>(
    activation: Activation,
    inputs: &[f32],
    places: impl Iterator<Item = P>,
    keep: impl Fn(P, [f32; 2]) + Copy,
) {
    // One loop for each, since a choice inside the loop would keep it scalar.
    macro_rules! with_gate {
        ($gate:ident) => {
            for (place, &x) in places.zip(inputs) {
                let [gate, slope] = $gate(x);
                keep(place, [x * gate, x.mul_add(slope, gate)]);
            }
        };
    }
    match activation {
        Activation::Gelu => with_gate!(normal_gate),
        Activation::GeluNew => with_gate!(logistic_gate),
        Activation::Relu => with_gate!(step_gate),
        Activation::Silu => with_gate!(sigmoid_gate),
    }
}

/// Each activation is `x` times a gate, given here with its slope. This is Abramowitz and Stegun's 7.1.26.
#[inline(always)]
fn normal_gate(x: f32) -> [f32; 2] {
    let t = 1.0 / x.abs().mul_add(0.327_591_1 * FRAC_1_SQRT_2, 1.0);
    let bell = exp(-0.5 * x * x);
    let tail = 0.5
        * t
        * bell
        * polynomial(
            t,
            [
                1.061_405_4,
                -1.453_152_1,
                1.421_413_8,
                -0.284_496_72,
                0.254_829_6,
            ],
        );
    [if x < 0.0 { tail } else { 1.0 - tail }, 0.398_942_3 * bell]
}

#[inline(always)]
fn logistic_gate(x: f32) -> [f32; 2] {
    let linear = 1.595_769_2;
    let cubic = 0.071_354_814 * x * x;
    let small = exp(-(x * (linear + cubic)).abs());
    let large = 1.0 / (1.0 + small);
    [
        if x < 0.0 { small * large } else { large },
        small * large * large * cubic.mul_add(3.0, linear),
    ]
}

#[inline(always)]
fn sigmoid_gate(x: f32) -> [f32; 2] {
    let small = exp(-x.abs());
    let large = 1.0 / (1.0 + small);
    [
        if x < 0.0 { small * large } else { large },
        small * large * large,
    ]
}

#[inline(always)]
fn step_gate(x: f32) -> [f32; 2] {
    [if x > 0.0 { 1.0 } else { 0.0 }, 0.0]
}

#[cfg(test)]
mod tests {
    use statrs::function::erf::erf;

    use super::*;

    #[test]
    fn exp_and_gelu_are_as_exact_as_f32() {
        for x in (-5000..5000).map(|step| step as f32 / 100.3) {
            let exact = f64::from(x);
            assert!(
                (f64::from(exp(x)) / exact.exp() - 1.0).abs() < 2.4e-7,
                "{x}"
            );
            let gelu = exact * (1.0 + erf(exact / 2_f64.sqrt())) / 2.0;
            assert!(
                (f64::from(x * normal_gate(x)[0]) - gelu).abs() <= 4e-7 * exact.abs(),
                "{x}"
            );
        }
        assert!(exp(f32::NEG_INFINITY) == 0.0 && exp(f32::NAN).is_nan());
    }
}
