//! Attaching photos, screenshots and files to a prompt.

use std::path::{Path, PathBuf};

use super::paired_browser::*;

on_a_phone!(
    a_photo_is_shrunk_turned_upright_and_loses_its_location,
    a_prompt_waits_for_each_upload_and_goes_once,
    a_file_that_cannot_go_says_why_and_holds_the_prompt_back,
    a_refused_prompt_gets_its_attachments_back,
);

const FIELD: &str = ".composer textarea";
const ITEMS: &str = ".attachments li";
/// In the page, `picture(width, height, type)` gives noise, which no format can compress.
const PICTURE: &str = "window.picture = (width, height, type) => {
    const canvas = new OffscreenCanvas(width, height);
    const image = new ImageData(width, height);
    let seed = 1;
    image.data.forEach((_, at) => (image.data[at] = at % 4 === 3 ? 255 : (seed = (seed * 48271) % 2147483647) % 256));
    canvas.getContext('2d').putImageData(image, 0, 0);
    return canvas.convertToBlob({ type });
}";
const LOCATION: &str = "52.5163N 13.3777E";

fn opened<'a>(browser: &'a Browser, lab: &Lab) -> PairedBrowser<'a> {
    let phone = PairedBrowser::pair(browser, lab, CONTROL);
    phone.open(lab.row(NATIVE, json!({}))["id"].as_str().unwrap());
    phone
}

impl Browser {
    /// Chooses these files, as a person would in the system's dialog.
    pub fn choose_files(&self, paths: &[&Path]) {
        self.click("[aria-label=Attach]");
        let paths: Vec<_> = paths.iter().map(|path| path.to_str().unwrap()).collect();
        self.press(".attachments input.files", &paths.join("\n"));
    }
}

/// Pastes the file that the JavaScript `file` gives a promise of.
fn paste(phone: &Browser, file: &str) {
    phone.eval(&format!(
        "({file}).then((file) => {{
            const clipboardData = new DataTransfer();
            clipboardData.items.add(file);
            $('{FIELD}').dispatchEvent(new ClipboardEvent('paste', {{ clipboardData, cancelable: true }}));
        }})"
    ));
}

fn file_with(lab: &Lab, name: &str, content: &[u8]) -> PathBuf {
    let path = lab.home.join(name);
    write(&path, content);
    path
}

/// The bytes of each stored upload that has this name.
fn stored(lab: &Lab, name: &str) -> Vec<Vec<u8>> {
    let uploads = files_in(&lab.state.join("uploads")).into_iter();
    uploads.filter(|(path, _)| path.ends_with(name)).map(|(_, (bytes, _))| bytes).collect()
}

fn size_of_preview(phone: &Browser, number: usize) -> Value {
    let image = format!("$('{ITEMS}:nth-child({number}).done img')");
    until(|| phone.eval(&format!("[{image}?.naturalWidth ?? 0, {image}?.naturalHeight]")), |size| size[0] != 0)
}

fn a_photo_is_shrunk_turned_upright_and_loses_its_location(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = opened(browser, &lab);
    phone.eval(&format!("void ({PICTURE})"));
    paste(&phone, "picture(8, 8, 'image/png').then((png) => new File([png], 'small.png'))");
    phone.sees(ITEMS, "An image would not reach this agent's model");
    phone.click(".attachments [aria-label=Remove]");
    bridge.state(json!({ "settings": { "actions": ["attach_image"] } }));
    phone.click("[aria-label=Attach]");
    phone.sees_only(".attachments .choices button", &["Camera", "Clipboard", "Files"]);

    // This Exif block says that the camera was held upright, and the place follows it.
    let exif =
        [b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0", LOCATION.as_bytes()].concat();
    let segment = json!([&[0xff, 0xd8, 0xff, 0xe1, 0, exif.len() as u8 + 2][..], &exif].concat());
    let with_exif = format!("(jpeg) => new File([new Uint8Array({segment}), jpeg.slice(2)], 'IMG_1.JPG')");
    paste(&phone, &format!("picture(2400, 1200, 'image/jpeg').then({with_exif})"));
    assert_eq!(size_of_preview(&phone, 1), json!([1000, 2000]));
    let [photo] = &stored(&lab, "IMG_1.jpg")[..] else { panic!("one upload was expected") };
    assert!(!String::from_utf8_lossy(photo).contains(LOCATION));

    let as_file = "(png) => new File([png], 'screen.png', { type: 'image/png' })";
    paste(&phone, &format!("picture(1170, 2532, 'image/png').then({as_file})"));
    assert_eq!(size_of_preview(&phone, 2), json!([924, 2000]));
    let [screenshot] = &stored(&lab, "screen.jpg")[..] else { panic!("one upload was expected") };
    assert!(screenshot.len() < 3_500_000, "{} bytes", screenshot.len());
    phone.assert_fits();
}

fn a_prompt_waits_for_each_upload_and_goes_once(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = opened(browser, &lab);
    phone.proxy.intercept("POST /v1/uploads?name=b.txt", 502, "");
    let files = ["a.txt", "b.txt", "c.txt"].map(|name| file_with(&lab, name, name.as_bytes()));
    phone.choose_files(&[&files[0], &files[1], &files[2]]);
    phone.press(FIELD, "Read these");
    phone.sees(".attachments .failed", "Not uploaded");
    phone.sees_only(".attachments .done", &["a.txt", "c.txt"]);
    phone.wait("$('.send').disabled", true);
    phone.assert_fits();

    phone.proxy.stop_intercepting();
    phone.click(".attachments .retry");
    phone.sees_only(".attachments .done", &["a.txt", "b.txt", "c.txt"]);
    phone.reload();
    phone.sees_only(".attachments .done", &["a.txt", "b.txt", "c.txt"]);
    phone.tap_through_disconnects(".send", "prompt.send", || {
        let call = bridge.apply(json!({})).to_string();
        assert!(["Read these", "a.txt", "b.txt", "c.txt"].iter().all(|part| call.contains(part)), "{call}");
    });
    phone.sees_only(ITEMS, &[]);
    bridge.assert_nothing_was_sent(&lab);
}

fn a_file_that_cannot_go_says_why_and_holds_the_prompt_back(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = opened(browser, &lab);
    let photo = file_with(&lab, "IMG_2", b"\0\0\0\x18ftypheic");
    let archive = file_with(&lab, "all.zip", &vec![0; 21 << 20]);
    phone.choose_files(&[&photo, &archive]);
    phone.sees(ITEMS, "cannot drop its location");
    phone.sees(ITEMS, "larger than 20 MB");
    assert!(!phone.proxy.take_requests().iter().any(|request| request.contains("uploads")));
    phone.press(FIELD, "Look");
    phone.wait("$('.send').disabled", true);

    phone.click(".attachments [aria-label=Remove]");
    phone.reload();
    phone.sees(ITEMS, "Remove it, and attach it again");
    phone.wait("$('.send').disabled", true);
    phone.click(".attachments [aria-label=Remove]");
    phone.click(".send:enabled");
    assert_eq!(bridge.apply(json!({}))["args"]["text"], "Look");
}

fn a_refused_prompt_gets_its_attachments_back(browser: &Browser) {
    let (lab, _sidecar, mut bridge) = bridged_lab("");
    let phone = opened(browser, &lab);
    phone.choose_files(&[&file_with(&lab, "<b>log.txt", b"error")]);
    phone.click(".send:enabled");
    let call = bridge.next_call();
    bridge.reply(&call, "working");
    phone.sees(".outgoing .attached", "log.txt");
    phone.click(".edit");
    phone.sees(".attachments .done", "log.txt");

    bridge.state(json!({ "turn": "t1" }));
    phone.click(".queue");
    phone.sees(".outgoing:has(.cancel) .attached", "log.txt");
    bridge.state(json!({}));
    assert!(bridge.apply(json!({ "turn": "t2" })).to_string().contains("log.txt"));
}
