//! Drawing what has been laid out.

use ratatui::{
    Frame,
    style::{Color, Style},
    widgets::{List, ListState},
};

use super::layout::Laid;

pub fn draw(frame: &mut Frame, laid: Laid) {
    for (area, text) in laid.texts {
        frame.render_widget(text, area);
    }
    let list = List::new(laid.tree).highlight_style(Style::new().reversed());
    frame.render_stateful_widget(list, laid.tree_area, &mut ListState::default().with_selected(laid.selected));
    if !laid.has_colour {
        for cell in &mut frame.buffer_mut().content {
            cell.set_fg(Color::Reset).set_bg(Color::Reset);
        }
    }
}
