//! The six screens. Each has a `State`, and a `SCREEN` through which the rest of the UI reaches it.

pub mod assessment;
pub mod configs;
pub mod edit;
pub mod global;
pub mod problems;
pub mod results;
pub mod run;
pub mod sensors;
pub mod target;

use ratatui::layout::Rect;

use super::app::App;
use super::keys::Binding;
use super::list::List;
use super::widgets::Canvas;

pub struct Screen {
    pub title: &'static str,
    /// Opens its help.
    pub purpose: &'static str,
    pub view: fn(&App, &mut Canvas, Rect),
    pub bindings: fn(&App) -> Vec<Binding>,
    /// The list that the arrows, the wheel and the filter act on.
    pub list: fn(&App) -> &List,
    pub list_mut: fn(&mut App) -> &mut List,
    /// Called when the screen comes into view, when the filter changes, and when the selection moves.
    pub entered: fn(&mut App),
    pub refilter: fn(&mut App),
    pub moved: fn(&mut App),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Configs,
    Target,
    Edit,
    Run,
    Results,
    Problems,
}

impl Tab {
    pub const ALL: [Self; 6] = [Self::Configs, Self::Target, Self::Edit, Self::Run, Self::Results, Self::Problems];

    pub fn screen(self) -> &'static Screen {
        match self {
            Self::Configs => &configs::SCREEN,
            Self::Target => &target::SCREEN,
            Self::Edit => &edit::SCREEN,
            Self::Run => &run::SCREEN,
            Self::Results => &results::SCREEN,
            Self::Problems => &problems::SCREEN,
        }
    }
}
