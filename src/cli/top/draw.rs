//! Drawing what has been laid out.

use ratatui::{
    Frame,
    style::{Color, Style},
    widgets::{List, ListState},
};

use super::layout::FrameLayout;

pub fn draw(frame: &mut Frame, layout: FrameLayout) {
    for (area, text) in layout.texts {
        frame.render_widget(text, area);
    }
    let list = List::new(layout.tree).highlight_style(Style::new().reversed());
    frame.render_stateful_widget(list, layout.tree_area, &mut ListState::default().with_selected(layout.selected));
    if !layout.has_colour {
        for cell in &mut frame.buffer_mut().content {
            cell.set_fg(Color::Reset).set_bg(Color::Reset);
        }
    }
}
