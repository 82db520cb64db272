//! Keys, and what they do.

use std::rc::Rc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::app::App;

/// One thing that the user can do now.
#[derive(Clone)]
pub struct Binding {
    /// Names as `name` gives them, separated by spaces. The key bar shows the first.
    pub keys: &'static str,
    /// For the key bar. A binding without one appears only in the help.
    pub label: &'static str,
    pub help: &'static str,
    /// Why it cannot be done at the moment.
    pub obstacle: Option<&'static str>,
    pub action: Rc<dyn Fn(&mut App)>,
}

pub fn bind(
    keys: &'static str,
    label: &'static str,
    help: &'static str,
    action: impl Fn(&mut App) + 'static,
) -> Binding {
    Binding { keys, label, help, obstacle: None, action: Rc::new(action) }
}

impl Binding {
    /// Keeps the binding on show but disabled while `blocked`. Pressing it then gives the reason.
    pub fn unless(mut self, blocked: bool, reason: &'static str) -> Self {
        self.obstacle = self.obstacle.or(blocked.then_some(reason));
        self
    }

    pub fn answers(&self, key: &str) -> bool {
        self.keys.split(' ').any(|own| own == key)
    }

    pub fn first_key(&self) -> &'static str {
        self.keys.split(' ').next().unwrap_or_default()
    }
}

pub fn name(key: KeyEvent) -> String {
    let plain = match key.code {
        KeyCode::Char(' ') => "space".into(),
        KeyCode::Char(character) => character.into(),
        KeyCode::Enter => "enter".into(),
        KeyCode::Backspace => "backspace".into(),
        KeyCode::Delete => "del".into(),
        KeyCode::BackTab => "shift-tab".into(),
        KeyCode::PageUp => "pgup".into(),
        KeyCode::PageDown => "pgdn".into(),
        KeyCode::Up => "↑".into(),
        KeyCode::Down => "↓".into(),
        KeyCode::Left => "←".into(),
        KeyCode::Right => "→".into(),
        other => other.to_string().to_lowercase(),
    };
    if key.modifiers.contains(KeyModifiers::CONTROL) { format!("ctrl-{plain}") } else { plain }
}
