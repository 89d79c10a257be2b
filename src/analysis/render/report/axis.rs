//! A chart's axis: its range and its ticks.

use std::ops::Range;

use crate::analysis::render::text_width::text_width;

const MAX_TICKS: f64 = 7.0;
/// From this size on, a label has an exponent.
const LONG_NUMBER: f64 = 1e9;

pub(super) struct Axis {
    pub title: String,
    pub range: Range<f64>,
    /// Places and labels, in order.
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Just wide enough for the values that are finite.
    pub fn around(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        Self::bounded(title, values, f64::MIN..f64::MAX)
    }

    /// It ends at 0 and 100, whatever the values.
    pub fn percent(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let values = values.into_iter().map(|value| value.clamp(0.0, 100.0));
        Self::bounded(title, values, 0.0..100.0)
    }

    /// As [`Self::around`], but it passes a bound only if a value does.
    pub fn bounded(title: &str, values: impl IntoIterator<Item = f64>, bounds: Range<f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let (low, high) = finite.fold((f64::MAX, f64::MIN), |(low, high), value| {
            (low.min(value), high.max(value))
        });
        let (low, high) = if low > high { (0.0, 1.0) } else { (low, high) };
        // Closer values than this differ by rounding alone.
        let resolution = 1e-9 * high.abs().max(1.0);
        let margin = if high - low > resolution {
            0.05 * high - 0.05 * low
        } else {
            resolution.max(1.0)
        };
        let start = (low - margin).max(bounds.start.min(low));
        let end = (high + margin).min(bounds.end.max(high));
        Self::between(title, start..end)
    }

    /// Its ticks are the multiples of the smallest round step that gives few enough.
    pub fn between(title: &str, range: Range<f64>) -> Self {
        let multiples = |step: f64| {
            (range.start / step - 1e-9).ceil() as i64..=(range.end / step + 1e-9).floor() as i64
        };
        let exponent = (half_length(&range) / MAX_TICKS).log10().floor();
        let mut steps = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0]
            .map(|first| first * 10_f64.powf(exponent))
            .into_iter();
        let step = steps.find(|&step| multiples(step).nth(MAX_TICKS as usize).is_none());
        let Some(step) = step else {
            return Self {
                title: title.to_owned(),
                range,
                ticks: Vec::new(),
            };
        };

        let last_digit = (step.log10() + 1e-9).floor();
        let largest = range.start.abs().max(range.end.abs());
        let label = |place: f64| match largest < LONG_NUMBER {
            true => format!("{place:.*}", -last_digit as usize),
            false => format!(
                "{place:.*e}",
                (largest.log10().floor() - last_digit) as usize
            ),
        };
        let ticks = multiples(step)
            .map(|multiple| multiple as f64 * step)
            .map(|place| (place, label(place)))
            .collect();
        Self {
            title: title.to_owned(),
            range,
            ticks,
        }
    }

    /// With these places and labels in place of round numbers.
    pub fn with_ticks(self, ticks: Vec<(f64, String)>) -> Self {
        Self { ticks, ..self }
    }

    /// For values that are given as their decimal logarithms.
    pub fn logarithmic(title: &str, logarithms: impl IntoIterator<Item = f64>) -> Self {
        let axis = Self::around(&format!("{title} (log scale)"), logarithms);
        let firsts: &[f64] = if axis.range.end - axis.range.start > 2.5 {
            &[1.0]
        } else {
            &[1.0, 2.0, 5.0]
        };
        let label = |first: f64, power| match power {
            0..=4 => (first * 10_f64.powi(power)).to_string(),
            _ => format!("{first}e{power}"),
        };
        let stride = (half_length(&axis.range) / MAX_TICKS * 2.0) as usize + 1;
        let powers =
            (axis.range.start.floor() as i32..=axis.range.end.ceil() as i32).step_by(stride);
        let ticks = powers.flat_map(|power| {
            firsts
                .iter()
                .map(move |&first| (first.log10() + f64::from(power), label(first, power)))
        });
        let ticks = ticks
            .filter(|(place, _)| axis.range.contains(place))
            .collect();
        axis.with_ticks(ticks)
    }

    /// How far along a value lies: 0 at the start, and 1 at the end.
    pub fn share(&self, value: f64) -> f64 {
        half_length(&(self.range.start..value)) / half_length(&self.range)
    }

    /// Whether these ticks' labels stay apart on an axis of this length in ems.
    pub fn has_room_for<'a>(
        &self,
        ticks: impl Iterator<Item = &'a (f64, String)>,
        length: f64,
    ) -> bool {
        Vec::from_iter(ticks).windows(2).all(|pair| {
            let distance = length * (self.share(pair[1].0) - self.share(pair[0].0));
            distance > (text_width(&pair[0].1) + text_width(&pair[1].1)) / 2.0 + 0.3
        })
    }

    /// Every tick, every second one or fewer still, as there is room. Zero stays.
    pub fn spaced_ticks(&self, length: f64) -> Vec<&(f64, String)> {
        let zero = self.ticks.iter().position(|(place, _)| *place == 0.0);
        let every = |stride| {
            self.ticks
                .iter()
                .skip(zero.unwrap_or(0) % stride)
                .step_by(stride)
        };
        let spaced = (1..)
            .map(every)
            .find(|ticks| self.has_room_for(ticks.clone(), length));
        spaced.into_iter().flatten().collect()
    }
}

/// The whole length may be more than a float holds.
fn half_length(range: &Range<f64>) -> f64 {
    range.end / 2.0 - range.start / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> String {
        Vec::from_iter(axis.ticks.into_iter().map(|(_, label)| label)).join(" ")
    }

    #[test]
    fn percentages_stay_within_0_and_100() {
        assert_eq!(Axis::percent("", [90.0, 104.0]).range, 89.5..100.0);
        assert_eq!(Axis::percent("", [-3.0, 10.0]).range, 0.0..10.5);
        assert_eq!(Axis::percent("", [100.0]).range, 99.0..100.0);
        assert_eq!(
            Axis::bounded("", [-1.0, 9.0], 0.0..f64::MAX).range,
            -1.0..9.5
        );
    }

    #[test]
    fn labels_that_would_touch_are_thinned_out_around_zero() {
        let axis = Axis::between("", -10.0..50.0);
        let places = |length| Vec::from_iter(axis.spaced_ticks(length).iter().map(|tick| tick.0));
        assert_eq!(places(20.0).len(), 7);
        assert_eq!(places(6.0), [0.0, 20.0, 40.0]);
        assert_eq!(places(0.1), [0.0]);
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(
            labels(Axis::between("", 0.0..1.0)),
            "0.0 0.2 0.4 0.6 0.8 1.0"
        );
        assert_eq!(labels(Axis::between("", 0.0..102.0)), "0 20 40 60 80 100");
        assert_eq!(
            labels(Axis::around("", [-0.1, 0.1])),
            "-0.10 -0.05 0.00 0.05 0.10"
        );
        assert_eq!(
            labels(Axis::around("", [-1e308, 1e308])),
            "-1.0e308 -5.0e307 0.0e0 5.0e307 1.0e308"
        );
    }

    #[test]
    fn any_two_numbers_lie_on_an_axis_with_a_few_short_labels() {
        let sizes = [
            0.0,
            5e-324,
            1e-9,
            1.0,
            1.0 + 1e-8,
            1e9,
            1.7e18,
            1.7e18 + 300.0,
            1e308,
            f64::MAX,
            f64::INFINITY,
        ];
        let numbers = || {
            sizes
                .into_iter()
                .flat_map(|size| [size, -size])
                .chain([f64::NAN])
        };
        for values in numbers().flat_map(|a| numbers().map(move |b| [a, b])) {
            let axis = Axis::around("", values);
            let labels = axis.ticks.iter().map(|(_, label)| label);
            let labels: std::collections::HashSet<_> =
                labels.filter(|label| label.len() < 20).collect();
            assert!(
                labels.len() == axis.ticks.len() && (2..=7).contains(&labels.len()),
                "{values:?}: {labels:?}"
            );
            let mut finite = values.into_iter().filter(|value| value.is_finite());
            assert!(
                finite.all(|value| (0.0..=1.0).contains(&axis.share(value))),
                "{values:?}"
            );
        }
        assert!(Axis::logarithmic("", [-300.0, 300.0]).ticks.len() <= 7);
    }
}
