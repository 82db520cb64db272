//! The keys that mean the same on every screen, the help, and quitting.

use ratatui::text::{Line, Span};

use super::{Tab, edit, run};
use crate::tui::app::App;
use crate::tui::keys::{Binding, bind};
use crate::tui::popup::Popup;
use crate::tui::widgets::text;
use crate::tui::{format, theme};

pub fn bindings(app: &App) -> Vec<Binding> {
    let turn = |by: usize| move |app: &mut App| app.go(Tab::ALL[(app.tab as usize + by) % Tab::ALL.len()]);
    let filtered = (app.tab.screen().list)(app).is_filtered();
    let mut bindings = vec![
        bind("esc", if filtered { "clear filter" } else { "" }, "clear the filter, or go back", back),
        bind("r", "", "set up a run", run::set_up),
        bind("tab", "", "next screen (1 to 6 go straight to one)", turn(1)),
        bind("shift-tab", "", "previous screen", turn(Tab::ALL.len() - 1)),
        bind("? f1", "help", "this help", help),
        bind("q", "quit", "quit", quit),
    ];
    let digits = ["1", "2", "3", "4", "5", "6"].into_iter().zip(Tab::ALL);
    bindings.extend(digits.map(|(digit, tab)| bind(digit, "", "", move |app| app.go(tab))));
    bindings
}

/// These work in popups as well.
pub fn movement() -> Vec<Binding> {
    vec![
        bind("↓ j", "", "down (or the wheel; a click selects, a second click opens)", |app| app.step(1)),
        bind("↑ k", "", "up", |app| app.step(-1)),
        bind("pgdn ctrl-d", "", "a page down", |app| app.step(app.page())),
        bind("pgup ctrl-u", "", "a page up", |app| app.step(-app.page())),
        bind("home g", "", "to the top", |app| app.step(isize::MIN)),
        bind("end G", "", "to the bottom", |app| app.step(isize::MAX)),
        bind("ctrl-c", "", "", quit),
    ]
}

/// For the screens whose list can be filtered.
pub fn search(label: &'static str, help: &'static str) -> Binding {
    bind("/", label, help, |app| set_typing(app, true))
}

pub fn filter_bindings() -> Vec<Binding> {
    vec![bind("enter tab", "done", "", |app| set_typing(app, false)), bind("esc", "clear", "", clear_filter)]
}

fn set_typing(app: &mut App, typing: bool) {
    app.list().into_iter().for_each(|list| list.typing = typing);
}

fn clear_filter(app: &mut App) {
    let Some(list) = app.list() else { return };
    let item = list.current();
    (list.typing, list.filter) = Default::default();
    app.filter_changed();
    if let (Some(list), Some(item)) = (app.list(), item) {
        list.select(item);
        app.step(0);
    }
}

fn back(app: &mut App) {
    match app.tab {
        tab if (tab.screen().list)(app).is_filtered() => clear_filter(app),
        Tab::Run if !app.run.is_active() => app.go(Tab::Target),
        Tab::Problems if app.edit.buffer.is_some() => app.go(Tab::Edit),
        Tab::Target | Tab::Edit => app.go(Tab::Configs),
        _ => {}
    }
}

fn help(app: &mut App) {
    let screen = app.tab.screen();
    let mut lines = vec![Line::raw(screen.purpose)];
    for (title, bindings) in
        [(screen.title, (screen.bindings)(app)), ("Everywhere", bindings(app)), ("In lists", movement())]
    {
        lines.extend([Line::default(), text::heading(title)]);
        lines.extend(bindings.iter().filter(|binding| !binding.help.is_empty()).map(|binding| {
            let obstacle = binding.obstacle.map_or(String::new(), |reason| format!(" ({reason})"));
            let keys = Span::styled(format!("{:>12}  ", binding.keys), theme::KEY);
            Line::from(vec![keys, binding.help.into(), Span::styled(obstacle, theme::MUTED)])
        }));
    }
    app.popup = Some(Popup::dialog("Help", lines, Vec::new()));
}

fn quit(app: &mut App) {
    let mut lines = Vec::new();
    let mut answers = vec![bind("y ctrl-c", "quit", "", |app| app.quit = true)];
    if app.run.is_active() {
        lines.push(Line::raw("A run is in progress. Quitting stops it and keeps what was measured."));
    }
    if let Some(buffer) = app.edit.buffer.as_ref().filter(|buffer| buffer.is_dirty()) {
        lines.push(Line::raw(format!("{} has unsaved edits, which will be lost.", format::file_name(&buffer.path))));
        answers.push(bind("s", "save first", "", edit::ask_to_save));
    }
    app.quit = lines.is_empty();
    app.popup = Some(Popup::dialog("Quit?", lines, answers));
}
