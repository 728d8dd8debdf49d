//! Grouped horizontal bars, as a small SVG file.

const COLOURS: [&str; 7] =
    ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#999999"];
const WIDTH: usize = 720;
const LABELS: usize = 190;
const LONGEST_BAR: f64 = 470.0;
const ROW: usize = 17;

/// A chart with one scale. Bars in the same place of each group share a colour.
pub struct BarChart {
    title: String,
    groups: Vec<(String, Vec<(String, f64)>)>,
}

impl BarChart {
    /// The title should name the unit.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), groups: Vec::new() }
    }

    /// Adds a heading with named values beneath it.
    pub fn group(&mut self, heading: &str, bars: impl IntoIterator<Item = (String, f64)>) {
        self.groups.push((heading.to_owned(), bars.into_iter().collect()));
    }

    /// Writes `docs/NAME.svg`, if the argument `chart` asks for it.
    pub fn redraw(&self, name: &str) {
        if crate::asked_for("chart") {
            let path = format!("{}/../docs/{name}.svg", env!("CARGO_MANIFEST_DIR"));
            std::fs::write(&path, self.to_svg()).expect(&path);
        }
    }

    /// The text of the SVG file.
    pub fn to_svg(&self) -> String {
        let values = self.groups.iter().flat_map(|(_, bars)| bars).map(|&(_, value)| value);
        let scale = LONGEST_BAR / values.fold(f64::MIN_POSITIVE, f64::max);
        let mut y = 22;
        let mut body = text(10, y, r#" font-size="14" font-weight="bold""#, &self.title);
        for (heading, bars) in &self.groups {
            y += ROW + 10;
            body += &text(10, y, r#" font-weight="bold""#, heading);
            for ((name, value), colour) in bars.iter().zip(COLOURS.iter().cycle()) {
                y += ROW;
                let (top, length) = (y - 11, (value * scale).round() as usize);
                body += &text(LABELS - 6, y, r#" text-anchor="end""#, name);
                body += &format!(
                    r#"<rect x="{LABELS}" y="{top}" width="{length}" height="13" fill="{colour}"/>"#
                );
                body += &text(LABELS + length + 5, y, "", &format!("{value:.2}"));
            }
        }
        let height = y + 14;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             font-family=\"sans-serif\" font-size=\"12\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
        )
    }
}

fn text(x: usize, y: usize, attributes: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<text x=\"{x}\" y=\"{y}\"{attributes}>{words}</text>\n")
}
