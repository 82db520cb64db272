//! The panel of clocks, temperature, power and load.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::monitor::Reading;
use crate::tui::theme;
use crate::tui::widgets::{Canvas, sparkline};

pub const HEIGHT: u16 = 7;
const KEPT: usize = 200;

/// A label, a unit, and where the value is.
type Sensor = (&'static str, &'static str, fn(&Reading) -> Option<f64>);

const SENSORS: [Sensor; 5] = [
    ("core", "MHz", |reading| reading.core_mhz),
    ("mem", "MHz", |reading| reading.memory_mhz),
    ("temp", "°C", |reading| reading.celsius),
    ("power", "W", |reading| reading.watts),
    ("load", "%", |reading| reading.busy_percent),
];

#[derive(Default)]
pub struct History {
    readings: Vec<Reading>,
}

impl History {
    pub fn record(&mut self, reading: Reading) {
        if self.readings.len() == KEPT {
            self.readings.remove(0);
        }
        self.readings.push(reading);
    }

    pub fn has_readings(&self) -> bool {
        !self.readings.is_empty()
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, device: &str, pinned: bool) {
        let inner = canvas.panel(area, device);
        for (row, (label, unit, value)) in inner.rows().zip(SENSORS) {
            let history: Vec<_> = self.readings.iter().map(value).collect();
            let now = match history.last().copied().flatten() {
                Some(now) => Span::raw(format!("{now:>5.0} {unit:<4} ")),
                None => Span::styled("no reading ", theme::MUTED),
            };
            let trace = sparkline(&history, usize::from(inner.width).saturating_sub(17));
            let label = Span::styled(format!("{label:<6}"), theme::MUTED);
            canvas.line(row, vec![label, now, Span::styled(trace, theme::ACCENT)]);
        }
        let throttled = self.readings.last().is_some_and(|reading| reading.throttled == Some(true));
        let marks = [(pinned, " pinned ", theme::GOOD), (throttled, " ▲ throttled ", theme::BAD)];
        let marks: Line = marks.into_iter().filter(|mark| mark.0).map(|mark| Span::styled(mark.1, mark.2)).collect();
        canvas.line(Rect { y: inner.bottom(), height: 1, ..inner }, marks.right_aligned());
    }
}
