//! A comparison in words.

use super::comparison::{Caveat, Comparison, Decision, Noise};
use super::set_groups::Domain;
use crate::analysis::stats::{ALPHA, MIN_DIFFERING};
use crate::base::names::joined_names;

impl Comparison {
    /// The finding, and then any advice. `rows` is how many were corrected together. `names_domain` is for a run that also has rows of another domain.
    pub fn describe(&self, rows: usize, names_domain: bool) -> Vec<String> {
        let Self {
            arm_label: arm,
            baseline_label: baseline,
            contrast,
            ..
        } = self;
        let on = self.describe_questions(names_domain);
        let figures = format!(
            "{} points (95% interval {})",
            signed(contrast.difference),
            contrast.interval.map(signed).join(" to ")
        );
        let lead = match signed(contrast.difference).chars().next() {
            Some('+') => format!("{arm} scores higher"),
            Some('-') => format!("{arm} scores lower"),
            _ => "they are level".to_owned(),
        };
        let clear = |relation: &str| format!("{arm} is {relation} {baseline} on {on}: {figures}");
        let unclear = format!(
            "No clear difference between {arm} and {baseline} on {on}: {lead}, at {figures}"
        );
        let finding = match contrast.outcome {
            Decision::Better => clear("better than"),
            Decision::Worse => clear("worse than"),
            Decision::Ahead => clear("ahead of"),
            Decision::Behind => clear("behind"),
            Decision::Tie => {
                format!(
                    "{arm} ties with {baseline} on {on}: they get as many right on every passage, so {figures}"
                )
            }
            Decision::Unclear if contrast.p_uncorrected < ALPHA => {
                format!("{unclear}, but chance would often give that in one of {rows} comparisons")
            }
            Decision::Unclear => unclear,
        };
        let limit = contrast
            .caveat
            .map_or(String::new(), |caveat| format!("; {}", caveat.describe()));
        let mut sentences = vec![format!("{finding}{limit}.")];
        if let Some(difference) = self.without_collapsed {
            sentences.push(format!(
                "Without the collapsed trials it is {} points.",
                signed(difference)
            ));
        }
        if contrast.outcome == Decision::Unclear {
            sentences.extend(self.advice());
        }
        sentences
    }

    pub fn describe_questions(&self, names_domain: bool) -> String {
        let domain = match self.trained_by {
            Some(Domain::Both) if names_domain => " (in-domain)".to_owned(),
            Some(Domain::Both) | None => String::new(),
            Some(Domain::Neither) => " (out-of-domain)".to_owned(),
            Some(Domain::Arm) => format!(" (in-domain for {} alone)", self.arm_label),
            Some(Domain::Baseline) => format!(" (in-domain for {} alone)", self.baseline_label),
            Some(Domain::Mixed) => " (in-domain and out-of-domain together)".to_owned(),
        };
        let seeds = if self.confirmed {
            ", with the confirmation seeds"
        } else {
            ""
        };
        let tag = self.tag.as_ref().map_or(String::new(), |own| {
            format!(" where {} is {}", own.tag, own.value)
        });
        format!(
            "{} {}{tag}{domain}{seeds}",
            joined_names(&self.sets),
            self.split
        )
        .trim_start()
        .to_owned()
    }

    /// What an unclear verdict could have found.
    pub fn describe_power(&self) -> Option<String> {
        let points = 100.0 * self.contrast.detectable;
        if self.contrast.outcome != Decision::Unclear {
            None
        } else if points >= 100.0 {
            Some("This study would not reliably detect any difference.".to_owned())
        } else {
            (self.contrast.p_uncorrected >= ALPHA).then(|| {
                format!("The smallest difference that this study would reliably detect is {points:.1} points.")
            })
        }
    }

    /// How to get a clear answer.
    fn advice(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        if self.differing_passages < MIN_DIFFERING {
            let Self {
                differing_passages,
                passages,
                ..
            } = self;
            sentences.push(format!(
                "They differ on {differing_passages} of {passages} passages, and a verdict takes {MIN_DIFFERING}."
            ));
        }
        sentences.extend(self.describe_power());
        let seeds = self.arm_accuracy.seeds.max(self.baseline_accuracy.seeds);
        sentences.extend(self.noise.as_ref().map(|noise| noise.describe(seeds)));
        sentences
    }
}

impl Caveat {
    pub fn describe(self) -> &'static str {
        match self {
            Self::ChosenOnDev => {
                "dev also chose checkpoints or arms, so it flatters whichever had more choices"
            }
            Self::FailedSeeds => "the seeds that failed could turn that",
            Self::Unconfirmed => {
                "no confirmation seed has finished, and a sweep flatters its winner"
            }
            Self::OneSeed => "with one seed, that is about these models, and not about the methods",
        }
    }
}

impl Noise {
    fn describe(&self, seeds_now: usize) -> String {
        let from_seeds = (100.0 * self.seeds).round();
        let forecast = |(seeds, detectable): (&String, &f64)| {
            let points = 100.0 * detectable;
            match seeds.parse::<usize>() {
                Ok(seeds) => (seeds > seeds_now).then(|| format!("{points:.1} with {seeds} seeds")),
                Err(_) => Some(format!("{points:.1} with any number of seeds")),
            }
        };
        // There is always one for any number of seeds.
        let forecasts: Vec<_> = self.detectable.iter().filter_map(forecast).collect();
        format!(
            "The noise is {from_seeds:.0}% seeds and {:.0}% passages, so it would detect about {}.",
            100.0 - from_seeds,
            forecasts.join(", ")
        )
    }
}

/// In points, with a sign unless it rounds to zero.
pub(crate) fn signed(share: f64) -> String {
    let points = (1000.0 * share).round() / 10.0;
    if points == 0.0 {
        "0.0".to_owned()
    } else {
        format!("{points:+.1}")
    }
}
