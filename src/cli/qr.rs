//! A link that a phone can scan off the terminal.

use std::io::IsTerminal;

use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};

use super::output::Output;

pub fn link_with_qr_code(output: Output, link: &str) -> String {
    let code = qr_code(output, link);
    // A pipe gets the link first. A terminal gets it last, since the QR code could scroll it off a short screen.
    if std::io::stdout().is_terminal() { format!("{code}\n{link}\n") } else { format!("{link}\n\n{code}") }
}

fn qr_code(output: Output, link: &str) -> String {
    let Ok(code) = QrCode::with_error_correction_level(link, EcLevel::L) else { return String::new() };
    // The light squares are drawn, which suits a dark terminal. With colour, any theme gets white on black.
    let picture = code.render::<Dense1x2>().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    let style = clap::builder::styling::AnsiColor::BrightWhite.on(clap::builder::styling::AnsiColor::Black);
    picture.lines().map(|line| output.paint(style, line) + "\n").collect()
}
