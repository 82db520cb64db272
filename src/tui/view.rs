//! The frame around every screen.
//!
//! ```text
//!  1 Configs  2 Target  3 Edit  4 Run  5 Results  6 Problems      sgemm.yaml · gfx1100
//! ╭ the screen ───────────────────────────────────────────────────────────────────────╮
//! ╰───────────────────────────────────────────────────────────────────────────────────╯
//!  enter open  / filter                                                  ? help  q quit
//! ```

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::Clear;

use super::app::App;
use super::keys::Binding;
use super::screens::{Tab, problems};
use super::widgets::{self, Canvas, Hit, Layout};
use super::{format, theme};

const SMALLEST: (u16, u16) = (50, 14);

pub fn draw(app: &App, frame: &mut Frame) -> Layout {
    let area = frame.area();
    let mut canvas = Canvas { buffer: frame.buffer_mut(), layout: Layout::default(), cursor: None };
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        canvas.placeholder(area, &format!("tensile needs a window of at least {}×{}", SMALLEST.0, SMALLEST.1));
    } else {
        draw_frame(app, &mut canvas, area);
    }
    let Canvas { layout, cursor, buffer } = canvas;
    if app.monochrome {
        theme::remove_colour(buffer);
    }
    if let Some(cursor) = cursor {
        frame.set_cursor_position(cursor);
    }
    layout
}

fn draw_frame(app: &App, canvas: &mut Canvas, area: Rect) {
    let [top, body, bottom] = widgets::rows(area, [Length(1), Fill(1), Length(1)]);
    draw_tabs(app, canvas, top);
    (app.tab.screen().view)(app, canvas, body);
    if let Some(popup) = &app.popup {
        canvas.layout.hits.clear();
        canvas.cursor = None;
        theme::fade(canvas.buffer, body);
        popup.draw(canvas, body);
    }
    draw_keys(app, canvas, bottom);
    if let Some(status) = &app.status {
        let lines = widgets::text::wrap(status.clone(), usize::from(area.width) - 4);
        let width = lines.iter().map(Line::width).max().unwrap_or(0) as u16 + 4;
        let [_, rows] = widgets::rows(body, [Fill(1), Length(lines.len() as u16 + 2)]);
        let toast = Rect { x: area.width.saturating_sub(width), width, ..rows };
        canvas.widget(toast, Clear);
        let inner = canvas.framed(toast, "", status.spans[0].style);
        canvas.lines(inner, lines);
    }
}

fn draw_tabs(app: &App, canvas: &mut Canvas, area: Rect) {
    let numbered = canvas.is_wide();
    let tab = |(index, tab): (usize, &Tab)| {
        let number = if numbered { format!(" {} ", index + 1) } else { " ".into() };
        let badge = match tab {
            Tab::Run => app.run.badge(),
            Tab::Problems => problems::badge(app),
            _ => Span::default(),
        };
        let mut spans = vec![Span::styled(number, theme::ACCENT), tab.screen().title.into(), badge, " ".into()];
        if *tab == app.tab {
            spans.iter_mut().for_each(|span| span.style = theme::SELECTED.patch(theme::STRONG));
        }
        (Line::from(spans), Hit::Call(|app, index| app.go(Tab::ALL[index]), index))
    };
    let rest = canvas.buttons(area, Tab::ALL.iter().enumerate().map(tab));
    let target = app.target.placement.as_ref().map_or("", |placement| &placement.target.name);
    let mut context = Line::default();
    if let Some(buffer) = &app.edit.buffer {
        let name = Line::raw(format::file_name(&buffer.path));
        context = widgets::text::fit(name, usize::from(rest.width).saturating_sub(target.len() + 6));
        context.push_span(Span::styled(if buffer.is_dirty() { "*" } else { "" }, theme::WARNING));
        context.push_span(Span::styled(" · ", theme::MUTED));
    }
    context.push_span(Span::styled(format!("{target} "), theme::ACCENT));
    canvas.line(rest, context.right_aligned());
}

/// Help and quit keep their place on the right, whatever else has to give way.
fn draw_keys(app: &App, canvas: &mut Canvas, area: Rect) {
    let bindings = app.bindings();
    let labelled = bindings.iter().filter(|binding| !binding.label.is_empty());
    let (fixed, others): (Vec<_>, Vec<_>) = labelled.partition(|binding| ["?", "q"].contains(&binding.first_key()));
    let fixed: Vec<_> = fixed.into_iter().map(key_hint).collect();
    let width: usize = fixed.iter().map(|hint| hint.0.width()).sum();
    let [left, right] = widgets::columns(area, [Fill(1), Length(width as u16)]);
    canvas.buttons(left, others.into_iter().map(key_hint));
    canvas.buttons(right, fixed);
}

pub fn key_hint(binding: &Binding) -> (Line<'static>, Hit) {
    let (key, label) =
        if binding.obstacle.is_some() { (theme::BORDER, theme::BORDER) } else { (theme::KEY, theme::TEXT) };
    let spans = vec![
        Span::styled(format!(" {}", binding.first_key()), key),
        Span::styled(format!(" {} ", binding.label), label),
    ];
    (spans.into(), Hit::Key(binding.first_key()))
}
