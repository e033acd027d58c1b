//! Panels of lines and marks, drawn as SVG.

mod axis;
mod band;

pub use axis::Axis;
pub use band::Band;
use plotters::{
    coord::{Shift, ranged1d::Ranged},
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

pub type Point = (f64, f64);
type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// In pixels.
pub const WIDTH: u32 = 1000;
const LEFT: i32 = 64;
/// The mean width of a letter in a legend; no font is at hand to measure with.
const LETTER: i32 = 7;

pub mod colour {
    use plotters::style::RGBColor;

    pub const INK: RGBColor = RGBColor(31, 41, 55);
    pub const GREY: RGBColor = RGBColor(156, 163, 175);
    pub const GRID: RGBColor = RGBColor(233, 236, 240);
    pub const BLUE: RGBColor = RGBColor(0, 114, 178);
    pub const ORANGE: RGBColor = RGBColor(230, 159, 0);
    pub const GREEN: RGBColor = RGBColor(0, 158, 115);
    pub const RED: RGBColor = RGBColor(213, 62, 40);
    pub const PURPLE: RGBColor = RGBColor(136, 84, 208);
    /// The most distinct come first.
    pub const SERIES: [RGBColor; 14] = [
        BLUE,
        ORANGE,
        GREEN,
        RED,
        PURPLE,
        RGBColor(86, 180, 233),
        RGBColor(140, 86, 75),
        RGBColor(227, 119, 194),
        RGBColor(150, 160, 30),
        RGBColor(20, 60, 120),
        RGBColor(110, 205, 160),
        RGBColor(120, 30, 90),
        RGBColor(250, 180, 150),
        RGBColor(110, 118, 130),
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
    /// A vertical rule with a dot in the given row from the top, so that equal picks all show.
    Pick(f64, usize),
    /// Short strokes along the bottom edge.
    Rug(Vec<f64>),
}

#[derive(Debug, Clone)]
pub struct Panel {
    title: String,
    x: Axis,
    y_label: &'static str,
    y: Option<Axis>,
    /// A mark without a name is left out of the legend.
    marks: Vec<(String, RGBColor, Mark)>,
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
        Self {
            y: Some(y.clone()),
            ..Self::new(title, x, y.label)
        }
    }

    pub fn with(mut self, name: impl Into<String>, colour: RGBColor, mark: Mark) -> Self {
        self.marks.push((name.into(), colour, mark));
        self
    }

    fn y_axis(&self) -> Axis {
        let lines = self.marks.iter().flat_map(|(_, _, mark)| match mark {
            Mark::Trace(points) | Mark::Line(points) | Mark::Dotted(points) => &points[..],
            _ => &[],
        });
        let (low, high) = lines.fold((0.0, 0.0), |(low, high), (_, y)| (y.min(low), y.max(high)));
        let room = 0.08 * (high - low);
        let fitted = || {
            Axis::linear(
                self.y_label,
                if low < 0.0 { low - room } else { 0.0 }..high + room,
            )
        };
        self.y.clone().unwrap_or_else(fitted)
    }

    fn draw(&self, area: &Area) -> Drawn {
        let title = font(17).style(FontStyle::Bold).color(&colour::INK);
        area.draw_text(
            &self.title.replace(char::is_control, " "),
            &left(title),
            (LEFT, 14),
        )?;
        let top = self.legend(area)?;
        let (x, y) = (self.x.clone(), self.y_axis());
        let mut chart = ChartBuilder::on(area)
            .margin_top(top)
            .margin_right(20)
            .x_label_area_size(40)
            .y_label_area_size(LEFT)
            .build_cartesian_2d(x.clone(), y.clone())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .light_line_style(TRANSPARENT)
            .bold_line_style(colour::GRID)
            .axis_style(colour::GREY)
            .label_style(font(15).color(&colour::INK))
            .x_labels(area.dim_in_pixel().0 as usize / 60)
            .y_labels((area.dim_in_pixel().1 as usize / 36).clamp(4, 10))
            .x_label_formatter(&Axis::text)
            .y_label_formatter(&Axis::text)
            .x_desc(x.label)
            .y_desc(y.label)
            .draw()?;
        self.marks
            .iter()
            .try_for_each(|(_, colour, mark)| mark.draw(&mut chart, *colour, &x, &y))
    }

    /// Draws the names in rows under the title, and says where they end.
    fn legend(&self, area: &Area) -> Result<i32, DrawingAreaErrorKind<std::io::Error>> {
        let (mut x, mut y, mut end) = (LEFT, 34, 30);
        for (name, colour, mark) in self.marks.iter().filter(|mark| !mark.0.is_empty()) {
            let width = 34 + LETTER * name.chars().count() as i32;
            if x > LEFT && x + width > area.dim_in_pixel().0 as i32 {
                (x, y) = (LEFT, y + 18);
            }
            match mark {
                Mark::Spot(_) | Mark::Pick(..) => {
                    area.draw(&Circle::new((x + 7, y), 5, colour.filled()))?
                }
                Mark::Ring(_) => area.draw(&Circle::new((x + 7, y), 6, colour.stroke_width(2)))?,
                _ => area.draw(&Rectangle::new(
                    [(x, y - 2), (x + 14, y + 2)],
                    colour.filled(),
                ))?,
            }
            area.draw_text(name, &left(font(15).color(&colour::INK)), (x + 19, y))?;
            (x, end) = (x + width, y + 14);
        }
        Ok(end)
    }
}

impl Mark {
    fn draw(&self, chart: &mut Chart, colour: RGBColor, x: &Axis, y: &Axis) -> Drawn {
        let area = chart.plotting_area();
        let (across, up) = (x.range(), y.range());
        let is_inside = |point: &Point| x.holds(point.0) && y.holds(point.1);
        let line = |points: &[Point], width| {
            area.draw(&PathElement::new(
                points.to_vec(),
                colour.stroke_width(width),
            ))
        };
        let dashed = |ends: [Point; 2]| {
            let style = colour.stroke_width(2);
            area.draw(&plotters::element::DashedPathElement::new(
                ends, 6, 5, style,
            ))
        };
        match self {
            Self::Trace(points) => line(points, 1),
            Self::Line(points) => line(points, 2),
            Self::Dotted(points) => {
                let shown: Vec<_> = points.iter().copied().filter(is_inside).collect();
                line(&shown, 1)?;
                shown
                    .iter()
                    .try_for_each(|at| area.draw(&Circle::new(*at, 2, colour.filled())))
            }
            Self::Dashed(ends) => dashed(*ends),
            Self::Spot(at) if is_inside(at) => area.draw(&Circle::new(*at, 5, colour.filled())),
            Self::Ring(at) if is_inside(at) => {
                area.draw(&Circle::new(*at, 7, colour.stroke_width(2)))
            }
            Self::Level(at) => line(&[(across.start, *at), (across.end, *at)], 1),
            Self::Moment(at) if x.holds(*at) => dashed([(*at, up.start), (*at, up.end)]),
            Self::Pick(at, row) if x.holds(*at) => {
                line(&[(*at, up.start), (*at, up.end)], 1)?;
                let dot = Circle::new((0, 7 + 12 * *row as i32), 5, colour.filled());
                area.draw(&(EmptyElement::at((*at, up.end)) + dot))
            }
            Self::Rug(places) => places.iter().try_for_each(|at| {
                let stroke = Rectangle::new([(0, -9), (2, 0)], colour.filled());
                area.draw(&(EmptyElement::at((*at, up.start)) + stroke))
            }),
            Self::Spot(_) | Self::Ring(_) | Self::Moment(_) | Self::Pick(..) => Ok(()),
        }
    }
}

fn font(size: u32) -> FontDesc<'static> {
    ("sans-serif", size).into_font()
}

fn left(style: TextStyle) -> TextStyle {
    style.pos(Pos::new(HPos::Left, VPos::Center))
}

/// Panels one above the other, each with its height.
pub fn stack(panels: &[(Panel, u32)]) -> String {
    stack_within(WIDTH, panels)
}

/// As [`stack`], with lines of text below.
#[cfg(feature = "full")]
pub fn captioned(panels: &[(Panel, u32)], caption: &[String]) -> String {
    draw(WIDTH, panels, caption)
}

pub fn stack_within(width: u32, panels: &[(Panel, u32)]) -> String {
    draw(width, panels, &[])
}

fn draw(width: u32, panels: &[(Panel, u32)], caption: &[String]) -> String {
    let mut svg = String::new();
    let height = panels.iter().map(|(_, height)| height).sum::<u32>() + 20 * caption.len() as u32;
    let draw = |mut rest: Area| -> Drawn {
        rest.fill(&WHITE)?;
        for (panel, height) in panels {
            let (area, below) = rest.split_vertically(*height);
            panel.draw(&area)?;
            rest = below;
        }
        for (line, text) in (0..).zip(caption) {
            let text = text.replace(char::is_control, " ");
            rest.draw(&Text::new(text, (16, 20 * line), ("sans-serif", 14)))?;
        }
        rest.present()
    };
    let root = SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area();
    draw(root).expect("drawing into a string cannot fail");
    svg
}
