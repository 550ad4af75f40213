//! Sections as Markdown tables, and their way into docs/performance.md.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::contender::Contender;
use crate::plot;

#[derive(Default, Serialize, Deserialize)]
pub struct Section {
    markdown: String,
    /// Each case that has a goal, and whether it was met.
    verdicts: Vec<(String, bool)>,
    /// The cases to plot.
    pub standings: Vec<(String, Vec<Standing>)>,
}

/// A contender's cost as a multiple of Spindle's.
#[derive(Serialize, Deserialize)]
pub struct Standing {
    pub contender: Contender,
    pub on_defaults: f64,
    pub at_best: f64,
}

pub struct Goal {
    pub bound: String,
    pub is_met: bool,
    pub is_at_limit: bool,
}

impl Goal {
    pub fn at_most(bound: f64, figure: f64) -> Self {
        let scale = if bound < 0.1 { 1e4 } else { 1e2 };
        let shown = (bound * scale).round() / scale;
        Self { bound: format!("≤ {shown}"), is_met: figure <= bound, is_at_limit: false }
    }
}

impl Section {
    pub fn new<'a>(head: impl IntoIterator<Item = &'a str>) -> Self {
        let (head, mut section) = (Vec::from_iter(head), Self::default());
        section.line(format!("| {} |", head.join(" | ")));
        section.line("|---".repeat(head.len()) + "|");
        section
    }

    /// Adds a row, whose first cell names its case and whose last is the verdict.
    pub fn row(&mut self, cells: Vec<String>, goal: Option<Goal>) {
        let verdict = match &goal {
            Some(Goal { bound, is_met: true, .. }) => format!("{bound}: met"),
            Some(Goal { bound, is_at_limit: true, .. }) => format!("{bound}: met, at the limit"),
            Some(Goal { bound, .. }) => format!("{bound}: **missed**"),
            None => String::new(),
        };
        self.line(format!("| {} | {verdict} |", cells.join(" | ")));
        self.verdicts.extend(goal.map(|goal| (cells[0].clone(), goal.is_met || goal.is_at_limit)));
    }

    fn line(&mut self, line: String) {
        println!("{line}");
        self.markdown += &(line + "\n");
    }

    /// Keeps it for [`write_manual`], so that sections can be measured one by one.
    pub fn save(&self, name: &str) {
        fs::write(saved(name), serde_json::to_string(self).unwrap()).unwrap();
    }
}

fn saved(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("compare-{name}.json"))
}

/// Puts the latest whole run of each section between its markers in the manual, and draws the plot.
pub fn write_manual(names: &[&str]) {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let mut manual = fs::read_to_string(docs.join("performance.md")).unwrap();
    let mut replace = |name: &str, text: &str| {
        let marker = format!("<!-- compare: {name} -->\n");
        let start = manual.find(&marker).unwrap_or_else(|| panic!("the manual lacks {marker}")) + marker.len();
        let len = manual[start..].find("<!-- end -->").unwrap();
        manual.replace_range(start..start + len, &format!("\n{text}\n"));
    };
    let (mut summary, mut standings) = (String::from("| Section | Goals met |\n|---|---|\n"), Vec::new());
    for name in names {
        let json = fs::read_to_string(saved(name)).unwrap_or_else(|_| panic!("run the section {name} first"));
        let section: Section = serde_json::from_str(&json).unwrap();
        replace(name, &section.markdown);
        standings.extend(section.standings);
        let (met, all) = (section.verdicts.iter().filter(|(_, is_met)| *is_met).count(), section.verdicts.len());
        if all > 0 {
            summary += &format!("| [{name}](#{name}) | {met} of {all} |\n");
        }
    }
    replace("summary", &summary);
    fs::write(docs.join("performance.md"), manual).unwrap();
    fs::write(docs.join("performance.svg"), plot::svg(&standings)).unwrap();
}

/// Three significant digits, or fewer for a whole number.
pub fn show(figure: f64) -> String {
    match figure {
        f64::INFINITY => "stalls".into(),
        1e6.. => show(figure / 1e6) + " M",
        1e5.. => show(figure / 1e3) + " k",
        1e3.. => {
            let rounded: u32 = format!("{figure:.2e}").parse::<f64>().unwrap() as u32;
            format!("{},{:03}", rounded / 1000, rounded % 1000)
        }
        _ if figure >= 100.0 || figure.fract() == 0.0 => format!("{figure:.0}"),
        10.0.. => format!("{figure:.1}"),
        0.1.. => format!("{figure:.2}"),
        _ => format!("{figure:.3}"),
    }
    .replace(' ', "\u{a0}")
}
