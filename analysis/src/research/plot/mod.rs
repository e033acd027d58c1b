//! Panels of lines and marks, written as SVG.

mod axis;

pub use axis::Axis;

pub type Point = (f64, f64);
pub type Colour = &'static str;

/// In pixels, as are all sizes here.
pub const WIDTH: u32 = 1000;
const LEFT: f64 = 64.0;
/// The mean width of a letter in a legend; no font is at hand to measure with.
const LETTER: f64 = 7.0;

pub mod colour {
    use super::Colour;

    pub const INK: Colour = "#1f2937";
    pub const GREY: Colour = "#9ca3af";
    pub const GRID: Colour = "#e9ecf0";
    pub const BLUE: Colour = "#0072b2";
    pub const ORANGE: Colour = "#e69f00";
    pub const GREEN: Colour = "#009e73";
    pub const RED: Colour = "#d53e28";
    pub const PURPLE: Colour = "#8854d0";
    /// The most distinct come first.
    pub const SERIES: [Colour; 14] = [
        BLUE, ORANGE, GREEN, RED, PURPLE, "#56b4e9", "#8c564b", "#e377c2", "#96a01e", "#143c78",
        "#6ecda0", "#781e5a", "#fab496", "#6e7682",
    ];
}

#[derive(Debug, Clone)]
pub enum Mark {
    /// A thin line, for a signal with much detail.
    Trace(Vec<Point>),
    Line(Vec<Point>),
    /// A line with a dot at each point.
    Dotted(Vec<Point>),
    Dashed([Point; 2]),
    /// One large dot.
    Spot(Point),
    /// A hollow dot.
    Ring(Point),
    /// A horizontal rule.
    Level(f64),
    /// A dashed vertical rule.
    Moment(f64),
    /// A vertical rule with a dot in the given row from the top, so that equal ones all show.
    Pin(f64, usize),
    /// Short strokes along the bottom edge.
    Rug(Vec<f64>),
}

#[derive(Debug, Clone)]
pub struct Panel {
    title: String,
    x: Axis,
    y_label: &'static str,
    /// `None` for one that fits the lines and zero.
    y: Option<Axis>,
    /// A mark without a name is left out of the legend.
    marks: Vec<(String, Colour, Mark)>,
}

impl Panel {
    /// A panel whose vertical axis fits its lines and zero.
    pub fn new(title: impl Into<String>, x: Axis, y_label: &'static str) -> Self {
        Self {
            title: title.into(),
            x,
            y_label,
            y: None,
            marks: Vec::new(),
        }
    }

    pub fn with_axes(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        let panel = Self::new(title, x, y.label);
        Self {
            y: Some(y),
            ..panel
        }
    }

    pub fn with(mut self, name: impl Into<String>, colour: Colour, mark: Mark) -> Self {
        self.marks.push((name.into(), colour, mark));
        self
    }

    fn fitted_y(&self) -> Axis {
        let lines = self.marks.iter().flat_map(|(_, _, mark)| match mark {
            Mark::Trace(points) | Mark::Line(points) | Mark::Dotted(points) => &points[..],
            _ => &[],
        });
        let (low, high) = lines.fold((0.0, 0.0), |(low, high), (_, y)| (y.min(low), y.max(high)));
        let room = 0.08 * (high - low);
        let low = if low < 0.0 { low - room } else { 0.0 };
        Axis::linear(self.y_label, low..high + room)
    }

    /// The names in rows under the title, and the height at which they end.
    fn legend(&self, width: f64) -> (String, f64) {
        let (mut svg, mut x, mut y, mut end) = (String::new(), LEFT, 34.0, 30.0);
        for (name, colour, mark) in self.marks.iter().filter(|mark| !mark.0.is_empty()) {
            let length = 34.0 + LETTER * name.chars().count() as f64;
            if x > LEFT && x + length > width {
                (x, y) = (LEFT, y + 18.0);
            }
            svg += &match mark {
                Mark::Spot(_) | Mark::Pin(..) => dot((x + 7.0, y), 5, colour),
                Mark::Ring(_) => ring((x + 7.0, y), colour),
                _ => line([(x, y), (x + 14.0, y)], 4, colour),
            };
            svg += &text((x + 19.0, y), "", name);
            (x, end) = (x + length, y + 14.0);
        }
        (svg, end)
    }

    fn draw(&self, width: f64, height: f64) -> String {
        let (mut svg, top) = self.legend(width);
        let bold = "font-size='14' font-weight='bold'";
        svg += &text((LEFT, 14.0), bold, &self.title);
        let (right, bottom) = (width - 20.0, height - 40.0);
        let (x, y) = (&self.x, self.y.clone().unwrap_or_else(|| self.fitted_y()));
        let to_x = |value| LEFT + (right - LEFT) * x.share(value);
        let to_y = |value| bottom - (bottom - top) * y.share(value);
        let vertical = |at| [(to_x(at), top), (to_x(at), bottom)];
        let horizontal = |at| [(LEFT, to_y(at)), (right, to_y(at))];

        let (centred, right_aligned) = ("text-anchor='middle'", "text-anchor='end'");
        for tick in x.ticks(width / 60.0) {
            svg += &line(vertical(tick), 1, colour::GRID);
            svg += &text((to_x(tick), bottom + 12.0), centred, &tick.to_string());
        }
        for tick in y.ticks((height / 36.0).clamp(4.0, 10.0)) {
            svg += &line(horizontal(tick), 1, colour::GRID);
            svg += &text((LEFT - 6.0, to_y(tick)), right_aligned, &tick.to_string());
        }
        let corner = [(LEFT, top), (LEFT, bottom), (right, bottom)];
        svg += &line(corner, 1, colour::GREY);
        svg += &text(((LEFT + right) / 2.0, height - 10.0), centred, x.label);
        let upward = format!("{centred} transform='rotate(-90)'");
        svg += &text((-(top + bottom) / 2.0, 10.0), &upward, y.label);

        let pixel = |point: &Point| (to_x(point.0), to_y(point.1));
        let is_inside = |point: &&Point| x.holds(point.0) && y.holds(point.1);
        for (_, colour, mark) in &self.marks {
            let dashed = |ends| format!("<g stroke-dasharray='6 5'>{}</g>", line(ends, 2, colour));
            svg += &match mark {
                Mark::Trace(points) => line(points.iter().map(pixel), 1, colour),
                Mark::Line(points) => line(points.iter().map(pixel), 2, colour),
                Mark::Dotted(points) => {
                    let shown = points.iter().filter(is_inside).map(pixel);
                    let dots: String = shown.clone().map(|at| dot(at, 2, colour)).collect();
                    line(shown, 1, colour) + &dots
                }
                Mark::Dashed(ends) => dashed(ends.each_ref().map(pixel)),
                Mark::Spot(at) if is_inside(&at) => dot(pixel(at), 5, colour),
                Mark::Ring(at) if is_inside(&at) => ring(pixel(at), colour),
                Mark::Level(at) => line(horizontal(*at), 1, colour),
                Mark::Moment(at) if x.holds(*at) => dashed(vertical(*at)),
                Mark::Pin(at, row) if x.holds(*at) => {
                    let head = (to_x(*at), top + 7.0 + 12.0 * *row as f64);
                    line(vertical(*at), 1, colour) + &dot(head, 5, colour)
                }
                Mark::Rug(times) => {
                    let stroke = |x| line([(x, bottom - 9.0), (x, bottom)], 2, colour);
                    times.iter().map(|at| stroke(to_x(*at))).collect()
                }
                Mark::Spot(_) | Mark::Ring(_) | Mark::Moment(_) | Mark::Pin(..) => continue,
            };
        }
        svg
    }
}

fn line(points: impl IntoIterator<Item = Point>, width: u32, colour: &str) -> String {
    let points = String::from_iter(points.into_iter().map(|(x, y)| format!("{x:.0},{y:.0} ")));
    format!("<polyline fill='none' stroke='{colour}' stroke-width='{width}' points='{points}'/>\n")
}

fn dot((x, y): Point, radius: u32, colour: &str) -> String {
    format!("<circle cx='{x:.0}' cy='{y:.0}' r='{radius}' fill='{colour}'/>\n")
}

fn ring((x, y): Point, colour: &str) -> String {
    let stroke = format!("stroke='{colour}' stroke-width='2'");
    format!("<circle cx='{x:.0}' cy='{y:.0}' r='7' fill='none' {stroke}/>\n")
}

/// `y` is the middle of the letters' height.
fn text((x, y): Point, attributes: &str, text: &str) -> String {
    let text = escape(&text.replace(char::is_control, " "));
    format!("<text x='{x:.0}' y='{y:.0}' dy='0.35em' {attributes}>{text}</text>\n")
}

/// For text between the tags of SVG or HTML; nothing of a user's goes into an attribute.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// Panels one above the other, each with its height.
pub fn stack(panels: &[(Panel, u32)]) -> String {
    draw(WIDTH, panels, &[])
}

/// As [`stack`], at any width and with lines of text below.
pub fn draw(width: u32, panels: &[(Panel, u32)], caption: &[String]) -> String {
    let (mut body, mut y) = (String::new(), 0);
    for (panel, height) in panels {
        let panel = panel.draw(width.into(), (*height).into());
        body += &format!("<g transform='translate(0 {y})'>\n{panel}</g>\n");
        y += height;
    }
    for line in caption {
        body += &text((16.0, f64::from(y + 8)), "", line);
        y += 20;
    }
    format!(
        "<svg width='{width}' height='{y}' viewBox='0 0 {width} {y}' \
         xmlns='http://www.w3.org/2000/svg' font-family='sans-serif' font-size='12' fill='{}'>\n\
         <rect width='100%' height='100%' fill='#fff'/>\n{body}</svg>\n",
        colour::INK
    )
}
