//! Telling what a file is from its bytes. An image's header and end are checked, but its pixels are not decoded.

use memchr::memmem;

use crate::model::ImageFormat;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image {
    pub format: ImageFormat,
    pub longer_side: u32,
}

pub fn format_named_by(name: &str) -> Option<ImageFormat> {
    match name.rsplit_once('.')?.1.to_lowercase().as_str() {
        "png" => Some(ImageFormat::Png),
        "jpg" | "jpeg" => Some(ImageFormat::Jpeg),
        "gif" => Some(ImageFormat::Gif),
        "webp" => Some(ImageFormat::WebP),
        _ => None,
    }
}

/// Returns `None` for an image that was cut off, which a model's provider would reject in every later turn.
pub fn find_image(bytes: &[u8]) -> Option<Image> {
    let format = ImageFormat::of_bytes(bytes)?;
    let (width, height) = match format {
        ImageFormat::Png => png_size(bytes),
        ImageFormat::Jpeg => jpeg_size(bytes),
        ImageFormat::Gif => gif_size(bytes),
        ImageFormat::WebP => webp_size(bytes),
    }?;
    (width > 0 && height > 0).then_some(Image { format, longer_side: width.max(height) })
}

/// The media type of a file that is not one of the images above.
pub fn of_other_file(bytes: &[u8]) -> &'static str {
    if bytes.starts_with(b"%PDF-") {
        "application/pdf"
    } else if matches!(bytes.get(4..12), Some(b"ftypheic" | b"ftypheix" | b"ftypmif1")) {
        "image/heic"
    } else if !bytes.contains(&0) && str::from_utf8(bytes).is_ok() {
        "text/plain"
    } else {
        "application/octet-stream"
    }
}

fn big_endian(bytes: &[u8], at: usize, length: usize) -> Option<u32> {
    Some(bytes.get(at..at + length)?.iter().fold(0, |number, byte| number << 8 | u32::from(*byte)))
}

fn little_endian(bytes: &[u8], at: usize, length: usize) -> Option<u32> {
    Some(bytes.get(at..at + length)?.iter().rfold(0, |number, byte| number << 8 | u32::from(*byte)))
}

fn png_size(bytes: &[u8]) -> Option<(u32, u32)> {
    memmem::rfind(bytes, b"\0\0\0\0IEND")?;
    (bytes.get(12..16)? == b"IHDR").then_some((big_endian(bytes, 16, 4)?, big_endian(bytes, 20, 4)?))
}

fn jpeg_size(bytes: &[u8]) -> Option<(u32, u32)> {
    let mut at = 2;
    loop {
        match *bytes.get(at..at + 2)? {
            [0xff, 0xff] => at += 1,
            // These three are the frames that common decoders read: baseline, extended and progressive.
            [0xff, 0xc0..=0xc2] => break,
            [0xff, _] => at += 2 + big_endian(bytes, at + 2, 2)? as usize,
            _ => return None,
        }
    }
    memmem::rfind(&bytes[at..], &[0xff, 0xd9])?;
    Some((big_endian(bytes, at + 7, 2)?, big_endian(bytes, at + 5, 2)?))
}

fn gif_size(bytes: &[u8]) -> Option<(u32, u32)> {
    bytes.ends_with(b"\0;").then_some((little_endian(bytes, 6, 2)?, little_endian(bytes, 8, 2)?))
}

fn webp_size(bytes: &[u8]) -> Option<(u32, u32)> {
    const FOURTEEN_BITS: u32 = 0x3fff;
    if little_endian(bytes, 4, 4)? as usize > bytes.len() - 8 {
        return None;
    }
    match bytes.get(12..16)? {
        b"VP8 " => Some((little_endian(bytes, 26, 2)? & FOURTEEN_BITS, little_endian(bytes, 28, 2)? & FOURTEEN_BITS)),
        b"VP8L" => {
            let bits = little_endian(bytes, 21, 4)?;
            Some(((bits & FOURTEEN_BITS) + 1, (bits >> 14 & FOURTEEN_BITS) + 1))
        }
        b"VP8X" => Some((little_endian(bytes, 24, 3)? + 1, little_endian(bytes, 27, 3)? + 1)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_is_known_with_its_size_and_not_once_it_is_cut_off() {
        let samples: [(&[u8], _, _); 4] = [
            (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x04\x92\0\0\x09\xe4\0\0\0\0IEND", ImageFormat::Png, 2532),
            (b"\xff\xd8\xff\xe1\0\x04\xff\xd9\xff\xc2\0\x11\x08\0\x10\x01\0\xff\xd9", ImageFormat::Jpeg, 256),
            (b"GIF89a\x01\x01\x02\0\0;", ImageFormat::Gif, 257),
            (b"RIFF\x16\0\0\0WEBPVP8X\x0a\0\0\0\0\0\0\0\x09\0\0\x63\0\0", ImageFormat::WebP, 100),
        ];
        for (bytes, format, longer_side) in samples {
            assert_eq!(find_image(bytes), Some(Image { format, longer_side }));
            for length in 0..bytes.len() {
                assert_eq!(find_image(&bytes[..length]), None, "{format:?} cut to {length}");
            }
        }
        let heic = b"\0\0\0\x18ftypheic\0\0\0\0";
        assert_eq!((find_image(heic), of_other_file(heic)), (None, "image/heic"));
    }
}
