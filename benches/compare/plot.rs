//! A dot plot of each contender's cost as a multiple of Spindle's, on a logarithmic axis.

use crate::contender::Contender;
use crate::report::Standing;

const WIDTH: f64 = 880.0;
const LEFT: f64 = 270.0;
const RIGHT: f64 = WIDTH - 30.0;
const TOP: f64 = 100.0;
const ROW: f64 = 30.0;
const TICKS: [f64; 10] = [0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0];
/// By contender, from Okabe and Ito's palette for colour-blind readers.
const COLOURS: [&str; 6] = ["#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#777777"];

/// What lies beyond the axis is drawn at its end.
fn x_of(multiple: f64) -> f64 {
    let (least, most) = (TICKS[0], TICKS[TICKS.len() - 1]);
    (LEFT + (RIGHT - LEFT) * (multiple.clamp(least, most) / least).log(most / least)).round()
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x}" y="{}" text-anchor="{anchor}">{words}</text>"#, y + 4.0)
}

fn line([x1, y1, x2, y2]: [f64; 4], colour: &str) -> String {
    format!(r#"<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" stroke="{colour}"/>"#)
}

fn dot(x: f64, y: f64, colour: &str, is_filled: bool) -> String {
    let fill = if is_filled { colour } else { "white" };
    format!(r#"<circle cx="{x}" cy="{y}" r="3.5" stroke="{colour}" stroke-width="1.5" fill="{fill}"/>"#)
}

pub fn svg(cases: &[(String, Vec<Standing>)]) -> String {
    let bottom = TOP + ROW * cases.len() as f64;
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" font-family="sans-serif" font-size="12">"#,
            bottom + 30.0
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        r#"<text x="12" y="24" font-size="15" font-weight="bold">Time per message, as a multiple of Spindle's</text>"#
            .into(),
    ];
    let peers = Contender::ALL[1..].iter().map(|peer| (peer.name(), COLOURS[*peer as usize], true));
    for (index, (name, colour, is_filled)) in
        peers.chain([("at its best", "black", true), ("on defaults", "black", false)]).enumerate()
    {
        let x = 18.0 + 115.0 * index as f64;
        parts.extend([dot(x, 48.0, colour, is_filled), text(x + 10.0, 48.0, "start", name)]);
    }
    parts.push(text(x_of(1.0) - 10.0, TOP - 14.0, "end", "← faster than Spindle"));
    parts.push(text(x_of(1.0) + 10.0, TOP - 14.0, "start", "slower than Spindle →"));
    for (index, (case, _)) in cases.iter().enumerate() {
        let y = TOP + ROW * index as f64;
        if index % 2 == 0 {
            parts.push(format!(r##"<rect y="{y}" width="{WIDTH}" height="{ROW}" fill="#f4f4f4"/>"##));
        }
        parts.push(text(12.0, y + ROW / 2.0, "start", &case.replace("per second", "throughput")));
    }
    for tick in TICKS {
        parts.push(line([x_of(tick), TOP, x_of(tick), bottom], if tick == 1.0 { "black" } else { "#d8d8d8" }));
        parts.push(text(x_of(tick), bottom + 14.0, "middle", &format!("{tick}×")));
    }
    for (index, (_, standings)) in cases.iter().enumerate() {
        for &Standing { contender, on_defaults, at_best } in standings {
            let y = TOP + ROW * index as f64 + 5.0 * f64::from(contender as u8);
            let (colour, from, to) = (COLOURS[contender as usize], x_of(on_defaults), x_of(at_best));
            parts.extend([line([from, y, to, y], colour), dot(from, y, colour, false), dot(to, y, colour, true)]);
        }
    }
    parts.join("\n") + "\n</svg>\n"
}
