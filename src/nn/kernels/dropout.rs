//! Dropout masks as a function of a value's index, so that they are never stored and need no generator.

/// `cuda/common.cu` has the same layout and the same hash.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Dropout {
    pub seed: u64,
    /// A value whose hash is lower is dropped.
    threshold: u32,
    scale: f32,
}

impl Dropout {
    pub const OFF: Self = Self {
        seed: 0,
        threshold: 0,
        scale: 1.0,
    };

    pub fn new(rate: f64, seed: u64) -> Self {
        Self {
            seed,
            threshold: (rate * f64::from(u32::MAX)) as u32,
            scale: (1.0 / (1.0 - rate)) as f32,
        }
    }

    pub fn rate(self) -> f64 {
        f64::from(self.threshold) / f64::from(u32::MAX)
    }

    /// Masks `values`, the first of which has the index `first`.
    #[inline(always)]
    pub fn apply(self, first: usize, values: &mut [f32]) {
        if self.threshold == 0 {
            return;
        }
        for (offset, value) in values.iter_mut().enumerate() {
            let index = (first as u32).wrapping_add(offset as u32);
            let hash = index
                .wrapping_mul(0x9e37_79b1)
                .wrapping_add(self.seed as u32);
            let hash = (hash ^ (hash >> 16)).wrapping_mul(0x21f0_aaad) ^ (self.seed >> 32) as u32;
            let hash = (hash ^ (hash >> 15)).wrapping_mul(0x735a_2d97);
            *value *= if hash < self.threshold {
                0.0
            } else {
                self.scale
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Seed;

    const COUNT: usize = 200_000;

    fn mask(seed: usize, first: usize) -> Vec<f32> {
        let mut mask = vec![1.0; COUNT];
        Dropout::new(0.2, Seed::new(1).nth(seed).value()).apply(first, &mut mask);
        mask
    }

    #[test]
    fn a_mask_drops_its_rate_and_keeps_the_mean() {
        assert!(mask(0, 0).iter().all(|factor| [0.0, 1.25].contains(factor)));
        assert!((mask(0, 0).iter().sum::<f32>() / COUNT as f32 - 1.0).abs() < 0.005);
        assert_eq!(mask(0, 0)[77..], mask(0, 77)[..COUNT - 77]);
    }

    #[test]
    fn neighbours_rows_and_seeds_drop_independently() {
        for other in [
            mask(0, 1),
            mask(0, 2),
            mask(0, 128),
            mask(0, 768),
            mask(0, 1 << 16),
            mask(1, 0),
        ] {
            let both = mask(0, 0)
                .iter()
                .zip(other)
                .filter(|&(a, b)| a + b == 0.0)
                .count();
            assert!((both as f64 / COUNT as f64 - 0.04).abs() < 0.002, "{both}");
        }
    }
}
