//! The mean and standard deviation over seeds.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Spread {
    pub mean: f64,
    /// The sample standard deviation. None with one seed.
    pub sd: Option<f64>,
    pub seeds: usize,
}

impl Spread {
    pub fn from_values(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values: Vec<_> = values.into_iter().collect();
        let seeds = values.len();
        let mean = values.iter().sum::<f64>() / seeds as f64;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        (seeds > 0).then(|| Self {
            mean,
            sd: (seeds > 1).then(|| (squares / (seeds - 1) as f64).sqrt()),
            seeds,
        })
    }
}

/// In percent.
impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1}", 100.0 * self.mean)?;
        self.sd
            .map_or(Ok(()), |sd| write!(f, " ± {:.1}", 100.0 * sd))
    }
}
