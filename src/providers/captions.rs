//! Taking apart the titles that agents give their terminals.

use crate::observation::Caption;

/// `None` if the title is not in that agent's form.
pub fn caption(provider: &str, title: &str, cwd: Option<&str>) -> Option<Caption> {
    let named = |name: Option<&str>| Caption { name: name.map(str::to_owned), is_blocked: false };
    match provider {
        "codex" => Some(of_codex(title)),
        "pi" => {
            let rest = title.strip_prefix("π - ")?;
            // A folder's name may hold the separator.
            let folder = cwd.and_then(|cwd| cwd.rsplit(['/', '\\']).next()).filter(|folder| rest.ends_with(folder));
            let name = match folder {
                Some(folder) => rest.strip_suffix(folder)?.strip_suffix(" - "),
                None => rest.rsplit_once(" - ").map(|(name, _)| name),
            };
            Some(named(name))
        }
        "opencode" => Some(named(Some(title.strip_prefix("OC | ")?))),
        _ => None,
    }
}

/// `[ ! ] Action Required | <name> | <project>`, in which only the project is always there.
fn of_codex(title: &str) -> Caption {
    let title = title.trim_start_matches(|glyph| matches!(glyph, '⠀'..='⣿' | ' '));
    let unmarked =
        ["[ ! ]", "[ . ]"].iter().find_map(|mark| title.strip_prefix(mark)?.strip_prefix(" Action Required"));
    let rest = unmarked.map_or(title, |rest| rest.trim_start_matches(" | "));
    Caption { name: rest.rsplit_once(" | ").map(|(name, _)| name.to_owned()), is_blocked: unmarked.is_some() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_gives_the_name_without_its_decoration() {
        for (provider, title, name, is_blocked) in [
            ("codex", "demo", None, false),
            ("codex", "⠧ slow: 3 | demo", Some("slow: 3"), false),
            ("codex", "[ . ] Action Required | a | b | demo", Some("a | b"), true),
            ("codex", "[ ! ] Action Required | demo", None, true),
            ("pi", "π - my - work", None, false),
            ("pi", "π - one - two - my - work", Some("one - two"), false),
            ("opencode", "OC | Plums", Some("Plums"), false),
        ] {
            let expected = Caption { name: name.map(str::to_owned), is_blocked };
            assert_eq!(caption(provider, title, Some("/home/user/my - work")), Some(expected), "{title}");
        }
        assert_eq!(caption("pi", "vim notes.txt", None), None);
    }

    #[test]
    fn a_name_that_was_cut_or_respaced_still_fits() {
        let cut = of_codex("A long | name with two spaces 日本語 that ... | demo");
        assert!(cut.fits(Some("A long | name with  two spaces 日本語 that goes on")));
        assert!(!cut.fits(Some("A long | name")) && !cut.fits(None));
        assert!(!of_codex("one | demo").fits(Some("one more")));
    }
}
