//! Tables that fit one column of a two-column page. They need booktabs, and no other package.

use super::text_width::{text_width, wrap};

/// ACL's column of 7.7 cm, the narrowest that is common, in ems of its `\footnotesize`.
const COLUMN_WIDTH: f64 = 23.6;
/// The gap between two columns.
const GAP: f64 = 0.6;
/// The names get at least the first of these widths, and up to the second before any figure gets a column.
const NAME_WIDTHS: [f64; 2] = [5.0, 7.5];
/// An interval is set in smaller type, and `text_width` overestimates digits.
const INTERVAL_SCALE: f64 = 0.83;
const MIN_CELL_WIDTH: f64 = 3.4;

pub(super) struct PaperTable {
    pub blocks: Vec<Block>,
    /// Sentences that say what the figures and marks mean.
    pub note: Vec<String>,
}

/// Rows under one header. Columns that don't fit go on in another block below.
#[derive(Clone)]
pub(super) struct Block {
    pub corner: String,
    pub header: Vec<String>,
    pub rows: Vec<Row>,
    /// Chance and the shortcuts, under a rule.
    pub references: Vec<Row>,
}

pub(super) type Row = (String, Vec<Cell>);

#[derive(Clone, Default)]
pub(super) struct Cell {
    pub figure: String,
    pub interval: String,
    pub is_bold: bool,
    /// Set as a superscript.
    pub mark: String,
}

impl Cell {
    pub fn plain(figure: String) -> Self {
        Self {
            figure,
            ..Self::default()
        }
    }

    pub fn missing() -> Self {
        Self::plain("–".to_owned())
    }

    fn width(&self) -> f64 {
        // A mark hangs to the right of a centred figure, so it needs room on both sides.
        let marked = text_width(&self.figure) + text_width(&self.mark);
        marked.max(INTERVAL_SCALE * text_width(&self.interval))
    }

    fn latex(&self) -> String {
        let mut figure = escaped(&self.figure);
        if self.is_bold {
            figure = format!("\\textbf{{{figure}}}");
        }
        if !self.mark.is_empty() {
            figure += &format!("\\rlap{{\\textsuperscript{{{}}}}}", escaped(&self.mark));
        }
        if self.interval.is_empty() {
            figure
        } else {
            format!("\\score{{{figure}}}{{{}}}", escaped(&self.interval))
        }
    }
}

impl Block {
    fn columns(&self, start: usize, count: usize) -> Self {
        let range = start..self.header.len().min(start + count);
        let cut = |rows: &[Row]| {
            rows.iter()
                .map(|(name, cells)| (name.clone(), cells[range.clone()].into()))
                .collect()
        };
        Self {
            corner: self.corner.clone(),
            header: self.header[range.clone()].into(),
            rows: cut(&self.rows),
            references: cut(&self.references),
        }
    }

    fn latex(&self, name_width: f64, widths: &[f64]) -> String {
        let line = |name: &str, cells: Vec<String>| {
            format!(
                "\\raggedright {} & {} \\\\\n",
                breakable(name, name_width),
                cells.join(" & ")
            )
        };
        let lines = |rows: &[Row]| -> String {
            rows.iter()
                .map(|(name, cells)| line(name, cells.iter().map(Cell::latex).collect()))
                .collect()
        };
        let head = |(title, &width): (&String, &f64)| {
            format!("\\head{{{width:.2}}}{{{}}}", breakable(title, width))
        };
        let header = self.header.iter().zip(widths).map(head);
        let parts = [
            line(&self.corner, header.collect()),
            lines(&self.rows),
            lines(&self.references),
        ];
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\\midrule\n")
    }
}

impl PaperTable {
    /// No float and no caption, so that it can be `\input` into the paper's own.
    pub fn latex(&self) -> String {
        let widths = self.column_widths();
        let columns = widths.len();
        let figures_width = with_gaps(&widths);
        let in_parts = |block: &Block| -> Vec<_> {
            (0..block.header.len())
                .step_by(columns)
                .map(|start| block.columns(start, columns))
                .collect()
        };
        let blocks = self.blocks.iter().flat_map(in_parts);
        let body: Vec<_> = blocks
            .map(|block| block.latex(COLUMN_WIDTH - figures_width, &widths))
            .collect();
        let lines = [
            r"% Needs \usepackage{booktabs}.".to_owned(),
            format!(r"\noindent\begingroup\footnotesize\setlength{{\tabcolsep}}{{{}em}}%", GAP / 2.0),
            r"\edef\tablewidth{\the\dimexpr\ifdim\linewidth>9cm 9cm\else\linewidth\fi-0.1pt\relax}%".to_owned(),
            r"\def\head#1#2{\parbox[t]{#1em}{\centering\strut#2\strut}}%".to_owned(),
            r"\def\score#1#2{\begin{tabular}[t]{@{}c@{}}#1\\[-0.4ex]\scriptsize#2\end{tabular}}%".to_owned(),
            format!(
                r"\begin{{tabular}}{{@{{}}p{{\dimexpr\tablewidth-{:.2}em\relax}}{}@{{}}}}",
                figures_width + 0.05,
                "c".repeat(columns)
            ),
            format!("\\toprule\n{}\\bottomrule", body.join("\\midrule[\\heavyrulewidth]\n")),
            format!(
                r"\multicolumn{{{}}}{{@{{}}p{{\tablewidth}}@{{}}}}{{\scriptsize\raggedright {}}}",
                columns + 1,
                breakable(&self.note.join(" "), COLUMN_WIDTH)
            ),
            r"\end{tabular}\endgroup".to_owned(),
        ];
        lines.join("\n") + "\n"
    }

    /// Of the figures' columns, in the fewest parts that fit beside the names.
    fn column_widths(&self) -> Vec<f64> {
        let rows = || self.blocks.iter().flat_map(|block| &block.rows);
        let longest_name = rows().map(|(name, _)| text_width(name)).fold(0.0, f64::max);
        let room = COLUMN_WIDTH - longest_name.clamp(NAME_WIDTHS[0], NAME_WIDTHS[1]);
        let widest = self
            .blocks
            .iter()
            .map(|block| block.header.len())
            .max()
            .unwrap_or(0)
            .max(1);
        let in_parts = |parts: usize| {
            let columns = widest.div_ceil(parts);
            let mut widths = vec![MIN_CELL_WIDTH; columns];
            for (index, cell) in rows().flat_map(|(_, cells)| cells.iter().enumerate()) {
                widths[index % columns] = cell.width().max(widths[index % columns]);
            }
            widths
        };
        let widths = (1..widest)
            .map(in_parts)
            .find(|widths| with_gaps(widths) <= room);
        let widths = widths.unwrap_or_else(|| in_parts(widest));
        // Room that the names don't need goes to the headers.
        let spare = (COLUMN_WIDTH - longest_name.max(NAME_WIDTHS[1]) - with_gaps(&widths))
            / widths.len() as f64;
        widths
            .iter()
            .map(|width| width.max((width + spare).min(NAME_WIDTHS[1])))
            .collect()
    }
}

fn with_gaps(widths: &[f64]) -> f64 {
    widths.iter().map(|width| width + GAP).sum()
}

/// TeX would let a word that is wider than its cell stick out.
fn breakable(text: &str, width: f64) -> String {
    let word = |word| {
        wrap(word, width)
            .into_iter()
            .map(escaped)
            .collect::<Vec<_>>()
            .join("\\allowbreak{}")
    };
    text.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

pub(super) fn escaped(text: &str) -> String {
    let escaped = |c: char| {
        let command = match c {
            '\\' => r"\textbackslash{}",
            '~' => r"\textasciitilde{}",
            '^' => r"\textasciicircum{}",
            '<' => r"\textless{}",
            '>' => r"\textgreater{}",
            '|' => r"\textbar{}",
            '±' => r"$\pm$",
            '−' => "$-$",
            '↑' => r"$\uparrow$",
            '↓' => r"$\downarrow$",
            '→' => r"$\rightarrow$",
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => return format!(r"\{c}"),
            // After a command or a row's end, these would be read as its options.
            '[' | ']' | '*' => return format!("{{{c}}}"),
            _ if c.is_control() => " ",
            _ => return c.to_string(),
        };
        command.to_owned()
    };
    let text = text.chars().map(escaped).collect::<String>();
    // TeX would break `5e-4` at its hyphen.
    regex::regex!(r"([0-9]e)-([0-9])")
        .replace_all(&text, r"${1}\mbox{-}${2}")
        .replace("--", "-{}-")
        .replace('–', "--")
}
