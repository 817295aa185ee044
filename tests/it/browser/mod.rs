//! The web page in headless Chromium. `.ci/run` runs these.

/// Makes a test of a function that takes a `&Browser`.
macro_rules! at_width {
    ($test:ident, $name:ident, $width:ident) => {
        #[test]
        #[ignore = "needs Chromium and chromedriver"]
        fn $name() {
            use crate::browser::harness::{Browser, $width};
            Browser::new($width).run(super::$test);
        }
    };
}

macro_rules! on_a_phone {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            at_width!($test, phone, PHONE);
        }
    )*};
}

/// Runs a test at both widths, for behaviour that depends on the layout.
macro_rules! at_both_widths {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            at_width!($test, phone, PHONE);
            at_width!($test, desktop, DESKTOP);
        }
    )*};
}

mod calls;
#[cfg(unix)]
mod checkout;
mod contact;
mod conversation;
mod first_tab;
pub mod harness;
mod list;
mod older_safari;
#[cfg(unix)]
pub mod phone;
mod search;
mod sign_in;
mod tabs;
mod terminal;
mod text;
mod transcript;
