//! Reads incidents from CSV.

use std::collections::HashMap;
use std::fmt;

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{Incident, Phase};

const COLUMNS: [&str; 8] =
    ["incident", "seconds", "rate", "workers", "mean_ms", "sigma", "deadline_ms", "scored"];
const YEAR_SECONDS: f64 = 365.0 * 86_400.0;
const DAY_MILLIS: f64 = 86_400_000.0;
/// Bounds the time and the memory that one incident takes to score.
const MOST_CALLS: f64 = 50e6;

/// Why a file of incidents cannot be used. It names the line and, where there is one, the column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    line: usize,
    column: Option<&'static str>,
    problem: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.column {
            Some(column) => write!(f, "line {}, column {column}: {}", self.line, self.problem),
            None => write!(f, "line {}: {}", self.line, self.problem),
        }
    }
}

impl std::error::Error for ParseError {}

/// Reads incidents from rows whose values are separated by commas, semicolons or tabs. Rows with the
/// same name, in any letter case, are the phases of one incident, in order.
///
/// The header names the columns `incident`, `seconds`, `rate`, `workers`, `mean_ms`, `sigma`,
/// `deadline_ms` and `scored`, in any order and letter case. Other columns are ignored.
///
/// # Errors
/// A column is missing, a value is out of range, or an incident has no scored traffic or has over
/// 50 million calls.
pub fn parse(text: &str) -> Result<Vec<Incident>, ParseError> {
    let mut rows = rows(text);
    let nothing = ParseError { line: 1, column: None, problem: "there are no incidents".into() };
    let header = rows.next().ok_or(nothing.clone())??;
    let places = header.places()?;

    let mut drafts = Vec::<Draft>::new();
    let mut by_name = HashMap::new();
    for row in rows {
        let row = row?;
        if row.cells.iter().skip(header.cells.len()).any(|cell| !cell.is_empty()) {
            let (values, columns) = (row.cells.len(), header.cells.len());
            let problem = format!("{values} values for {columns} columns; is there a comma in a number?");
            return Err(row.error(None, problem));
        }
        let cells = Cells { row: &row, places: &places };
        let (name, phase) = (cells.name()?, cells.phase()?);
        let index = *by_name.entry(name.to_lowercase()).or_insert_with(|| {
            let incident = Incident { name: name.to_owned(), phases: Vec::new() };
            drafts.push(Draft { incident, line: row.line, calls: 0.0, seconds: 0.0 });
            drafts.len() - 1
        });
        drafts[index].add(phase, &row)?;
    }
    if drafts.is_empty() {
        return Err(ParseError { line: header.line, ..nothing });
    }
    drafts.into_iter().map(Draft::finish).collect()
}

/// The rows that are not blank.
fn rows(text: &str) -> impl Iterator<Item = Result<Row, ParseError>> {
    // No column's name holds a separator, so the header's first is the file's.
    let separator = text.trim_start().bytes().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
    let mut settings = ReaderBuilder::new();
    let reader = settings
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    // The reader's own count of lines stops short of blank lines, and of the end of a CRLF.
    let (mut line, mut counted) = (1, 0);
    let numbered = reader.into_records().map(move |cells| {
        let cells = cells.map_err(|error| ParseError { line, column: None, problem: error.to_string() })?;
        let from = cells.position().map_or(counted, |position| position.byte() as usize);
        let start = from + text.as_bytes()[from..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        line += text.as_bytes()[counted..start].iter().filter(|&&byte| byte == b'\n').count();
        counted = start;
        Ok(Row { line, cells })
    });
    numbered.filter(|row| !row.as_ref().is_ok_and(|row| row.cells.iter().all(str::is_empty)))
}

struct Row {
    line: usize,
    cells: StringRecord,
}

impl Row {
    fn error(&self, column: Option<&'static str>, problem: impl Into<String>) -> ParseError {
        ParseError { line: self.line, column, problem: problem.into() }
    }

    /// Where each column is, if this is the header.
    fn places(&self) -> Result<HashMap<&'static str, usize>, ParseError> {
        let place = |column: &'static str| {
            let mut found =
                self.cells.iter().enumerate().filter(|(_, cell)| cell.eq_ignore_ascii_case(column));
            match (found.next(), found.next()) {
                (Some((place, _)), None) => Ok((column, place)),
                (Some(_), Some(_)) => Err(self.error(Some(column), "it is in the header twice")),
                (None, _) => {
                    let wanted = COLUMNS.join(",");
                    let problem = format!("missing; the first row must be a header, as in {wanted}");
                    Err(self.error(Some(column), problem))
                }
            }
        };
        COLUMNS.into_iter().map(place).collect()
    }
}

/// A row's values, by column name.
struct Cells<'a> {
    row: &'a Row,
    places: &'a HashMap<&'static str, usize>,
}

impl<'a> Cells<'a> {
    /// Converts a value, or says what was `wanted` of it.
    fn read<T>(
        &self,
        column: &'static str,
        wanted: impl fmt::Display,
        convert: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, ParseError> {
        let text = self.row.cells.get(self.places[column]).unwrap_or_default();
        convert(text).ok_or_else(|| {
            let shown: String = text.chars().take(40).collect();
            self.row.error(Some(column), format!("{shown:?} is not {wanted}"))
        })
    }

    fn name(&self) -> Result<&'a str, ParseError> {
        self.read("incident", "a name of 1 to 100 characters on one line", |name| {
            ((1..=100).contains(&name.chars().count()) && !name.contains(char::is_control)).then_some(name)
        })
    }

    fn number(&self, column: &'static str, least: f64, most: f64) -> Result<f64, ParseError> {
        self.read(column, format_args!("a number from {least} to {most}, written like 1234.5"), |text| {
            // `abs` makes -0 plain zero.
            text.parse().ok().filter(|number| (least..=most).contains(number)).map(f64::abs)
        })
    }

    fn phase(&self) -> Result<Phase, ParseError> {
        Ok(Phase {
            seconds: self.number("seconds", 0.001, YEAR_SECONDS)?,
            rate: self.number("rate", 0.0, 1e7)?,
            workers: self.read("workers", "a whole number from 1 to 1000000", |text| {
                let whole = |number: &f64| number.fract() == 0.0 && (1.0..=1e6).contains(number);
                text.parse().ok().filter(whole).map(|number| number as usize)
            })?,
            mean: self.number("mean_ms", 0.001, DAY_MILLIS)? / 1e3,
            sigma: self.number("sigma", 0.0, 5.0)?,
            deadline: self.number("deadline_ms", 0.001, DAY_MILLIS)? / 1e3,
            scored: self.read("scored", "1 or 0", |text| match text.to_ascii_lowercase().as_str() {
                "1" | "1.0" | "true" | "yes" => Some(true),
                "0" | "0.0" | "false" | "no" => Some(false),
                _ => None,
            })?,
        })
    }
}

/// An incident whose rows are still being read.
struct Draft {
    incident: Incident,
    line: usize,
    calls: f64,
    seconds: f64,
}

impl Draft {
    fn add(&mut self, phase: Phase, row: &Row) -> Result<(), ParseError> {
        self.calls += phase.rate * phase.seconds;
        self.seconds += phase.seconds;
        self.incident.phases.push(phase);
        let (name, calls) = (&self.incident.name, self.calls);
        if calls > MOST_CALLS {
            let problem = format!("{name:?} has {calls:.0} calls (rate × seconds); the most is {MOST_CALLS}");
            return Err(row.error(Some("rate"), problem));
        }
        if self.seconds > YEAR_SECONDS {
            return Err(row.error(Some("seconds"), format!("{name:?} lasts over 365 days")));
        }
        Ok(())
    }

    fn finish(self) -> Result<Incident, ParseError> {
        if self.incident.ideal_answers() > 0.0 {
            return Ok(self.incident);
        }
        let problem = format!("{:?} has no scored phase with any traffic", self.incident.name);
        Err(ParseError { line: self.line, column: Some("scored"), problem })
    }
}
