//! Making a caller's name for a file safe to use in a path and in a prompt.

use super::media_type::format_named_by;
use crate::model::ImageFormat;

/// Every file system takes this, with an extension added.
const MAX_NAME_BYTES: usize = 100;
/// Windows opens a device for a file with one of these stems.
const DEVICE_NAMES: [&str; 6] = ["con", "prn", "aux", "nul", "com", "lpt"];

/// Agents go by the extension, so the name ends in an image's exactly if the bytes are an image of that format.
pub fn safe_name(given: &str, format: Option<ImageFormat>) -> String {
    let last_part = given.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '.' | '-' | '_');
    let plain: String = last_part.chars().map(|c| if is_plain(c) { c } else { '_' }).collect();
    // The end is kept, because it has the extension.
    let end = &plain[plain.ceil_char_boundary(plain.len().saturating_sub(MAX_NAME_BYTES))..];
    let mut name = end.trim_start_matches(['.', '-']).trim_end_matches('.').to_owned();
    if name.is_empty() {
        name.push_str(if format.is_some() { "image" } else { "file" });
    }
    let stem = name.split('.').next().unwrap_or_default().trim_end_matches(char::is_numeric).to_lowercase();
    if DEVICE_NAMES.contains(&stem.as_str()) {
        name.insert(0, '_');
    }
    if format_named_by(&name) == format {
        return name;
    }
    format!("{name}.{}", format.map_or("bin", ImageFormat::extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_plain_word_whose_extension_fits_the_bytes() {
        let long = format!("{}.txt", "é".repeat(200));
        for (given, format, expected) in [
            ("../../.ssh/authorized_keys", None, "authorized_keys"),
            (r"C:\x\..", None, "file"),
            ("a\nb\u{1b}[2J\u{202e} @c].txt", None, "a_b__2J___c_.txt"),
            ("-rf", None, "rf"),
            ("COM1.txt", None, "_COM1.txt"),
            ("Bild.JPEG", Some(ImageFormat::Jpeg), "Bild.JPEG"),
            ("photo.png", Some(ImageFormat::Jpeg), "photo.png.jpg"),
            ("text.png", None, "text.png.bin"),
            ("", Some(ImageFormat::Png), "image.png"),
            (&long, None, &long[long.len() - 100..]),
        ] {
            assert_eq!(safe_name(given, format), expected);
        }
    }
}
