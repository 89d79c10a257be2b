//! How a series looks. No two look alike without their colours.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Colour(pub u32);

impl fmt::Display for Colour {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "#{:06x}", self.0)
    }
}

// Within the report, these four give way to the page's variables of the same names.
pub(super) const INK: Colour = Colour(0x000000);
pub(super) const FAINT: Colour = Colour(0x555d66);
pub(super) const RULE: Colour = Colour(0xe2e2e2);
pub(super) const PAPER: Colour = Colour(0xffffff);

/// Okabe and Ito's hues, which stay apart for colour-blind readers. The light ones are darkened to show on white.
const PALETTE: [Colour; 8] = [
    Colour(0x0072b2),
    Colour(0xd55e00),
    Colour(0x009e73),
    Colour(0xc46d9d),
    Colour(0xc48500),
    Colour(0x3c9ad0),
    INK,
    Colour(0x8f8a14),
];
const CIRCLE: &str = "M-3.4 0a3.4 3.4 0 1 0 6.8 0a3.4 3.4 0 1 0-6.8 0z";
const UP: &str = "M0-4.4 4 2.8H-4z";
const DOWN: &str = "M0 4.4 4-2.8H-4z";
const DIAMOND: &str = "M0-4.4 4 0 0 4.4-4 0z";
/// Paths around the origin.
const MARKERS: [&str; 12] = [
    CIRCLE,
    "M-3-3H3V3H-3z",
    UP,
    DIAMOND,
    DOWN,
    "M-1.2-4.2H1.2V-1.2H4.2V1.2H1.2V4.2H-1.2V1.2H-4.2V-1.2H-1.2z",
    "M4.4 0-2.8 4V-4z",
    "M-4.4 0 2.8 4V-4z",
    "M0-5 1.3-1.7 4.8-1.5 2 .7 2.9 4 0 2.1-2.9 4-2 .7-4.8-1.5-1.3-1.7z",
    "M-3.5-3.8H3.5L-3.5 3.8H3.5z",
    "M-3.8-3.5V3.5L3.8-3.5V3.5z",
    "M-4.2 2.2a4.2 4.8 0 0 1 8.4 0z",
];
const DASHES: [&str; 5] = ["none", "7 3", "2 2.5", "8 2.5 2 2.5", "4 4"];
/// Each marker comes solid and hollow.
pub(super) const STYLES: usize = 2 * MARKERS.len();

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Style {
    pub colour: Colour,
    pub marker: &'static str,
    /// Of the marker.
    pub fill: Option<Colour>,
    pub dashes: &'static str,
}

impl Style {
    pub const GREY: Self = Self {
        fill: Some(PAPER),
        ..Self::plain(Colour(0x808080))
    };
    pub const BETTER: Self = Self {
        marker: UP,
        ..Self::plain(PALETTE[0])
    };
    pub const WORSE: Self = Self {
        marker: DOWN,
        ..Self::plain(PALETTE[1])
    };
    pub const LEAD: Self = Self {
        marker: DIAMOND,
        ..Self::plain(Self::GREY.colour)
    };
    /// A ring around another dot.
    pub const CHOSEN: Self = Self {
        marker: "M-8 0a8 8 0 1 0 16 0a8 8 0 1 0-16 0z",
        fill: None,
        ..Self::plain(INK)
    };

    pub fn nth(index: usize) -> Self {
        let colour = PALETTE[index % PALETTE.len()];
        // Neighbours differ in both shape and fill.
        let is_hollow = (index + index / MARKERS.len()) % 2 == 1;
        Self {
            colour,
            marker: MARKERS[index % MARKERS.len()],
            fill: Some(if is_hollow { PAPER } else { colour }),
            dashes: DASHES[index % DASHES.len()],
        }
    }

    pub const fn plain(colour: Colour) -> Self {
        Self {
            colour,
            marker: CIRCLE,
            fill: Some(colour),
            dashes: DASHES[0],
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_two_series_have_the_same_marker_in_black_and_white() {
        let styles = (0..STYLES).map(Style::nth);
        let markers: HashSet<_> = styles
            .map(|style| (style.marker, style.fill == Some(PAPER)))
            .collect();
        assert_eq!(markers.len(), STYLES);
    }

    /// By WCAG's measure, which asks 3 to 1 of graphics.
    #[test]
    fn every_colour_shows_on_white_and_on_near_black() {
        let luminance = |colour: u32| {
            let [_, channels @ ..] = colour.to_be_bytes();
            let [red, green, blue] =
                channels.map(|byte| ((f64::from(byte) / 255.0 + 0.055) / 1.055).powf(2.4));
            0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05
        };
        for colour in PALETTE.into_iter().filter(|&colour| colour != INK) {
            let own = luminance(colour.0);
            let contrasts = [luminance(0xffffff) / own, own / luminance(0x1a1a1a)];
            assert!(contrasts.iter().all(|&ratio| ratio >= 3.0), "{colour}");
        }
    }
}
